"""Everything that a decision rests on, at one moment."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from eks_spot.model.cluster import Cluster, Mark, Node
from eks_spot.model.groups import Group, Instance, Market
from eks_spot.model.pods import Owner, Pod
from eks_spot.model.pool_rooms import PoolRooms
from eks_spot.model.prices import Prices, SpotPool, Terms
from eks_spot.model.settings import Settings
from eks_spot.model.state import INTERRUPTION_SECONDS, Backoff, Loss, Shortage, State

# After this the autoscaler gives up on a node that it asked for.
_PROVISION_SECONDS = 900
_LIST_PRICE = Terms()


class Member(NamedTuple):
    group: Group
    instance: Instance


class Setback(NamedTuple):
    """Why a group ranks behind every healthy one."""

    depth: int
    """The greater, the further behind."""
    why: str


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    now: float
    cluster: Cluster
    groups: Sequence[Group]
    prices: Prices
    state: State = field(default_factory=State)
    name: str = ""
    """The cluster's, if a snapshot's header has it."""
    priorities: str | None = None
    """The text that the expander goes by, if its ConfigMap exists. Only a saved or live cluster's has it."""
    terms: Mapping[str, Terms] = field(default_factory=dict)
    """Of the groups whose nodes do not cost their list price."""
    doomed_pods_serve: bool = False
    """A move cannot count on them. Among themselves they must, or none could make way for its replacement."""

    def with_state(self, state: State) -> "Snapshot":
        """As `replace` would, but it keeps the indexes that no state bears on."""
        later = replace(self, state=state)
        vars(later).update(group_named=self.group_named, members=self.members)
        return later

    def as_paid(self, settings: Settings) -> "Snapshot":
        """With each pool's discount and cost for a node in price_of and launch_price. `prices` stays as listed."""
        terms = {}
        for group in self.groups:
            own = settings.with_pool_if_readable(group.settings)
            discount = own.on_demand_discount if group.market is Market.ON_DEMAND else 0
            if discount or own.node_usd_per_hour:
                terms[group.name] = Terms(discount, own.node_usd_per_hour)
        return self if terms == self.terms else replace(self, terms=terms)

    @cached_property
    def group_named(self) -> Mapping[str, Group]:
        return {group.name: group for group in self.groups}

    @cached_property
    def members(self) -> Mapping[str, Member]:
        """By instance id, those on their way out included."""
        return {instance.id: Member(group, instance) for group in self.groups for instance in group.instances}

    def price_of(self, instance_id: str) -> float | None:
        member = self.members.get(instance_id)
        return self._paid(member.group, self.prices.of_instance(member.instance, member.group)) if member else None

    def launch_price(self, group: Group) -> float | None:
        return self._paid(group, self.prices.of_launch(group, self.state.recent_types(group.name)))

    def cheapest_launch_price(self, group: Group) -> float | None:
        prices = (self.prices.of_type(name, zone, group.market) for name in group.types for zone in group.zones)
        return self._paid(group, min(filter(None, prices), default=None))

    def _paid(self, group: Group, price: float | None) -> float | None:
        return self.terms.get(group.name, _LIST_PRICE).applied_to(price)

    @cached_property
    def recent_interruptions(self) -> Counter[SpotPool]:
        """A rebalance hint counts as one, but not as well as the interruption that follows it."""
        of_instance = {each.instance_id: each for each in (*self.state.hints, *self.state.interruptions)}
        recent = (each for each in of_instance.values() if self.now - each.at < INTERRUPTION_SECONDS)
        return Counter((each.type, each.zone) for each in recent)

    def group_backoff(self, group: Group) -> Backoff | None:
        backoff = self.state.group_backoffs.get(group.name)
        return backoff if backoff and backoff.until > self.now else None

    def setback(self, group: Group) -> Setback | None:
        if failed := self.failed_launch(group):
            return Setback(2, failed.why)
        if group.market is Market.SPOT and (shortage := self.shortage(group)):
            return Setback(1, f"its pool is short of spot: {shortage.why}")
        backoff = self.group_backoff(group)
        return Setback(1, backoff.why) if backoff and backoff.last_resort else None

    def failed_launch(self, group: Group) -> Backoff | None:
        """One that only launched something too dear has that in its price by now."""
        backoff = self.group_backoff(group)
        return None if backoff and (backoff.for_price or backoff.last_resort) else backoff

    def shortage(self, group: Group) -> Shortage | None:
        shortage = self.state.shortages.get(group.kin)
        return shortage if shortage and shortage.until > self.now else None

    def trial_nodes(self, kin: str) -> list[Node]:
        """The spot nodes that have joined a pool since its shortage ran out."""
        spot = (group for group in self.groups if group.kin == kin and group.market is Market.SPOT)
        nodes = (self.cluster.node_of_instance.get(each.id) for group in spot for each in group.members)
        return [node for node in nodes if node and node.created_at >= self.state.shortages[kin].until]

    @cached_property
    def spot_launches_left(self) -> Mapping[str, int]:
        """For moves, in each pool that is short of spot or on trial."""
        shortages = self.state.shortages.items()
        return {kin: int(each.until <= self.now and not self.trial_nodes(kin)) for kin, each in shortages}

    @cached_property
    def doomed(self) -> Mapping[str, Loss]:
        """By instance id."""
        return {loss.instance_id: loss for loss in self.state.losses}

    def node_backoff(self, node: Node) -> Backoff | None:
        backoff = self.state.node_backoffs.get(node.name)
        return backoff if backoff and backoff.until > self.now else None

    def settings_on(self, node: str, settings: Settings) -> Settings:
        """With those of the node's pool. Raises BadInput if a tag of its group cannot be read."""
        member = self.members.get(self.cluster.node_named[node].instance_id)
        return settings.with_pool(member.group.settings) if member else settings

    def available_replicas(self, owner: Owner | None) -> Sequence[Pod]:
        """Counted from the pods, since an owner's status lags. A pod on a failing node looks ready until the end."""
        if (known := self._available.get(owner)) is not None:
            return known
        workload, nodes = self.cluster.workload_of.get(owner), self.cluster.node_named
        wait = workload.min_ready_seconds if workload else 0
        found = self._available[owner] = [
            pod
            for pod in self.cluster.replicas_of(owner)
            if pod.ready
            and (not wait or self.now - pod.changed_at >= wait)
            and pod.node in nodes
            and self._serves(nodes[pod.node])
        ]
        return found

    @cached_property
    def _available(self) -> dict[Owner | None, Sequence[Pod]]:
        return {}

    def nodes_taking_pods(self) -> list[str]:
        return [node.name for node in self.cluster.nodes if self.takes_pods(node)]

    def takes_pods(self, node: Node) -> bool:
        return self._will_last(node) and not node.cordoned and Mark.CLOSED not in node.marks

    def _serves(self, node: Node) -> bool:
        return self._will_last(node) or (self.doomed_pods_serve and node.ready and node.instance_id in self.doomed)

    def _will_last(self, node: Node) -> bool:
        member = self.members.get(node.instance_id)
        leaving = node.being_deleted or (member is not None and not member.instance.counts)
        return node.ready and not leaving and node.instance_id not in self.doomed

    def nodes_to_come(self, group: Group) -> int:
        """Those asked for that have yet to become Ready. A group that has just failed to launch delivers no more."""
        members = group.members
        nodes = (self.cluster.node_of_instance.get(each.id) for each in members if each.id not in self.doomed)
        booting = sum(
            not node or (not node.ready and self.now - node.created_at < _PROVISION_SECONDS) for node in nodes
        )
        return booting + (0 if self.failed_launch(group) else max(0, group.desired - len(members)))

    def nodes_of(self, group: Group) -> list[Node]:
        """Of those of its members that have joined."""
        return [node for each in group.members if (node := self.cluster.node_of_instance.get(each.id))]

    def expected_size(self, group: Group) -> int:
        """Its instances, and those that it has been asked for and may deliver."""
        return len(group.members) if self.failed_launch(group) else max(group.desired, len(group.members))

    @cached_property
    def pool_rooms(self) -> PoolRooms:
        return PoolRooms(self.groups, self.expected_size)

    def is_scaling_up(self, group: Group) -> bool:
        """Whether nodes that no move asked for have yet to join."""
        orders = self.state.move.orders if self.state.move else ()
        ordered = sum(order.count - len(order.arrived) for order in orders if order.group == group.name)
        known = sum(each.id in self.cluster.node_of_instance or each.id in self._own_launches for each in group.members)
        return group.desired > known + ordered

    def scaled_up_at(self, pool: str) -> float:
        """When it last got a node other than by a move, or now if one is on its way. Minus infinity if never."""
        return self._scale_ups.get(pool, -math.inf)

    @cached_property
    def _scale_ups(self) -> Mapping[str, float]:
        latest: dict[str, float] = {}
        for group in self.groups:
            others = (each.id for each in group.members if each.id not in self._own_launches)
            times = [node.created_at for node in filter(None, map(self.cluster.node_of_instance.get, others))]
            overdue = self.now - self.state.awaited.get(group.name, self.now) > _PROVISION_SECONDS
            if self.is_scaling_up(group) and not overdue:
                times.append(self.now)
            latest[group.pool] = max([latest.get(group.pool, -math.inf), *times])
        return latest

    @cached_property
    def _own_launches(self) -> frozenset[str]:
        return frozenset([*self.state.own_launches, *(self.state.move.newcomers if self.state.move else ())])
