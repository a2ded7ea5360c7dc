"""What a plan starts from: each group node with its price, what keeps it, and the offers."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.model.resources import Resources, total
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.blockers import Blockers
from eks_spot.planner.limits import Limit, caps_of
from eks_spot.planner.offers import Offer, offers_of, slot_prices, unpriced_offers
from eks_spot.planner.outdated import awaiting_the_roll, outdated_nodes
from eks_spot.planner.records import Kept
from eks_spot.planner.risk import weight_of_node
from eks_spot.planner.values import Values
from eks_spot.planner.worth import Price, sparing_toll


@dataclass(frozen=True, slots=True)
class Standing:
    """A group's node, with the pods that would need a home without it."""

    name: str
    group: Group
    price: Price
    caps: tuple[Limit, ...]
    pods: list[Pod] = field(default_factory=list)

    @property
    def evictions(self) -> int:
        return sum(not pod.ghost for pod in self.pods)


class Survey:
    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        self.snapshot, self.settings = snapshot, settings = snapshot.as_paid(settings), settings
        self.blockers = Blockers(snapshot, settings)
        members = [node for node in snapshot.cluster.nodes if node.instance_id in snapshot.members]
        nodes = [self._standing(node) for node in sorted(members, key=lambda node: node.name)]
        self.pod_count = sum(len(node.pods) for node in nodes)
        self.cost = sum(node.price.paid for node in nodes)
        self.unpriced = sum(snapshot.price_of(node.instance_id) is None for node in members)
        self.blocked: dict[str, Kept] = {
            node.name: kept for node in members if (kept := self.blockers.before_a_move(node))
        }
        offers = offers_of(snapshot, settings)
        demand = defaultdict[str, list[Resources]](list)
        for node in nodes:
            demand[node.group.pool] += (pod.pod_class.requests for pod in node.pods)
        self.slot_prices = slot_prices(offers, {pool: total(asked) for pool, asked in demand.items()})
        self.offers = {each.group.name: replace(each, price=self._with_slot(each.price, each.group)) for each in offers}
        self.nodes = [replace(node, price=self._with_slot(node.price, node.group)) for node in nodes]
        self.outdated = outdated_nodes(snapshot, settings)
        self.to_renew = frozenset(name for name, each in self.outdated.items() if each.wanted)
        self.shunned = awaiting_the_roll(self.outdated.values(), snapshot)

    @cached_property
    def every_offer(self) -> dict[str, Offer]:
        """With those that have no price."""
        unpriced = unpriced_offers(self.snapshot, self.settings) if self.outdated else ()
        return {**{offer.group.name: offer for offer in unpriced}, **self.offers}

    @cached_property
    def values(self) -> Values:
        cluster = self.snapshot.cluster
        demand = Counter(cluster.successor_of(pod).pod_class for node in self.nodes for pod in node.pods)
        unit_prices = [
            node.price.weighed / max(cluster.node_named[node.name].allocatable.size, 1) for node in self.nodes
        ]
        return Values(demand, self.offers.values(), min(filter(None, unit_prices), default=0))

    @cached_property
    def mean_rate(self) -> float:
        """The going rate of the average pod."""
        return round(math.fsum(map(self.value_of, self.nodes)) / max(self.pod_count, 1), 12)

    @cached_property
    def zones(self) -> frozenset[str]:
        of_nodes = (node.labels.get(keys.ZONE_LABEL, "") for node in self.snapshot.cluster.nodes)
        return frozenset(of_nodes).union(*(group.zones for group in self.snapshot.groups)) - {""}

    @cached_property
    def has_soft_taints(self) -> bool:
        of_groups = (group.template.taints for group in self.snapshot.groups if group.template)
        every = (*of_groups, *(node.own_taints for node in self.snapshot.cluster.nodes))
        return any(taint.effect == "PreferNoSchedule" for taints in every for taint in taints)

    def value_of(self, node: Standing) -> float:
        return sum(self.values.of(pod.pod_class) for pod in node.pods)

    def sparing_toll(self, node: Standing) -> float:
        return sparing_toll(round(self.value_of(node), 9), node.evictions, self.mean_rate)

    def settings_of(self, group: Group) -> Settings:
        return self.settings.with_pool_if_readable(group.settings)

    def _standing(self, node: Node) -> Standing:
        snapshot, (group, instance) = self.snapshot, self.snapshot.members[node.instance_id]
        paid = snapshot.price_of(instance.id) or 0
        price = Price(paid, paid * weight_of_node(snapshot, self.settings, instance.id))
        caps = caps_of(group, instance.type, instance.zone, self.settings_of(group))
        return Standing(node.name, group, price, caps, snapshot.cluster.pods_to_rehome(node.name))

    def _with_slot(self, price: Price, group: Group) -> Price:
        return Price(price.paid, price.weighed + self.slot_prices.get(group.pool, 0))
