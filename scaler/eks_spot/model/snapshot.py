"""Everything that a decision rests on, at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from eks_spot.model.cluster import Cluster, Mark, Node
from eks_spot.model.groups import Group, Instance
from eks_spot.model.pods import Owner, Pod
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Settings
from eks_spot.model.state import Backoff, State


class Member(NamedTuple):
    group: Group
    instance: Instance


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    now: float
    cluster: Cluster
    groups: Sequence[Group]
    prices: Prices
    state: State = field(default_factory=State)

    @cached_property
    def group_named(self) -> Mapping[str, Group]:
        return {group.name: group for group in self.groups}

    @cached_property
    def members(self) -> Mapping[str, Member]:
        """By instance id, those on their way out included."""
        return {instance.id: Member(group, instance) for group in self.groups for instance in group.instances}

    def price_of(self, instance_id: str) -> float | None:
        member = self.members.get(instance_id)
        return self.prices.of_instance(member.instance, member.group) if member else None

    def launch_price(self, group: Group) -> float | None:
        return self.prices.of_launch(group, self.state.recent_types(group.name))

    def group_backoff(self, group: Group) -> Backoff | None:
        backoff = self.state.group_backoffs.get(group.name)
        return backoff if backoff and backoff.until > self.now else None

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
            and self._will_last(nodes[pod.node])
        ]
        return found

    @cached_property
    def _available(self) -> dict[Owner | None, Sequence[Pod]]:
        return {}

    def takes_pods(self, node: Node) -> bool:
        return self._will_last(node) and not node.cordoned and Mark.CLOSED not in node.marks

    def _will_last(self, node: Node) -> bool:
        member = self.members.get(node.instance_id)
        leaving = node.being_deleted or (member is not None and not member.instance.counts)
        return node.ready and not leaving

    def nodes_to_come(self, group: Group) -> int:
        """Those asked for that have yet to become Ready."""
        nodes = (self.cluster.node_of_instance.get(instance.id) for instance in group.members)
        return max(0, group.desired - sum(node is not None and node.ready for node in nodes))
