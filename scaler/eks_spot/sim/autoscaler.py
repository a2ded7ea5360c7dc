"""A model of the Cluster Autoscaler's decisions. autoscaler_loop.py carries them out.

By default it is as mode `on` sets it up: it adds nodes, and removes only empty ones.
"""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from eks_spot.model.cluster import Node
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod, PodClass
from eks_spot.model.resources import total
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.tiers import Tiers
from eks_spot.ranking.expander import by_priority, waste
from eks_spot.scheduling.demand import PHANTOM_KUBE_PROXY, Demand, add_booting_nodes, unmet_demand
from eks_spot.scheduling.hosts import Hosts
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover
from eks_spot.sim.fitting import tried_in_turn
from eks_spot.sim.scale_down import Unneeded

# It waits for more pods until the oldest is this old.
_GATHER_SECONDS, _GATHER_GPU_SECONDS = 2, 30
_KUBE_PROXY = PodClass(PHANTOM_KUBE_PROXY)


class ScaleUp(NamedTuple):
    group: Group
    nodes: int
    waste: float


@dataclass(kw_only=True)
class Autoscaler:
    expanders: Sequence[str] = ("priority", "least-waste")
    new_pod_delay_seconds: float = 5
    unneeded_seconds: float = 600
    delay_after_add_seconds: float = 0
    drains_up_to: float | None = None
    """The utilisation up to which it drains a node that holds pods."""
    drains: bool = True
    """Otherwise such a node's time runs all the same, but it only goes once it is empty."""
    balances: bool = False
    """It shares a scale-up among the groups that differ only in their zone."""
    max_nodes_total: int | None = None
    quirks: random.Random | None = None
    """With a source of chance it has the real one's. It gathers young pods, tries them on booting nodes in any order
    and so buys too much, breaks ties at random, and counts kube-proxy twice on a group that it has seen no node of."""
    scale_down: Unneeded = field(default_factory=Unneeded)
    _seen: set[str] = field(default_factory=set)

    def scale_up(
        self, snapshot: Snapshot, priorities: str | None, under_quota: Mapping[str, int] | None = None
    ) -> ScaleUp | None:
        return self.buy(self.demand(snapshot), snapshot, priorities, under_quota or {})

    def buy(
        self, demand: Demand, snapshot: Snapshot, priorities: str | None, under_quota: Mapping[str, int]
    ) -> ScaleUp | None:
        """One group a loop. Pods that it cannot hold wait for the next. `under_quota` has nodes, by group."""
        hosts = Hosts(snapshot.cluster)
        nodes = len(snapshot.cluster.nodes) + sum(map(snapshot.nodes_to_come, snapshot.groups))
        allowed = self.max_nodes_total - nodes if self.max_nodes_total else len(demand.movers)
        self._seen.update(group.name for group in snapshot.groups if snapshot.nodes_of(group))
        for groups in by_priority(snapshot.groups if demand.movers else (), self._tiers(priorities)):
            options = []
            for group in groups:
                if under_quota.get(group.name) != 0 and (host := hosts.of_group(group)):
                    seen = host.holding(_KUBE_PROXY) if self.quirks and group.name not in self._seen else host
                    count, placed = demand.copies_needed(seen, min(group.max_size - group.desired, allowed))
                    if count:
                        used, bought = total(pod.pod_class.requests for pod in placed), host.allocatable.times(count)
                        options.append(ScaleUp(group, count, waste(used, bought)))
            if options:
                best = self._least_waste(options)
                # The expanders judge an option before a quota has cut it down.
                return best._replace(nodes=min(best.nodes, under_quota.get(best.group.name, best.nodes)))
        return None

    def shares(self, scale_up: ScaleUp, groups: Sequence[Group]) -> dict[str, int]:
        """Each group's new capacity. Balancing fills the smallest first, whatever its priority."""
        chosen = scale_up.group
        alike = [chosen, *(each for each in groups if self.balances and each is not chosen and _alike(each, chosen))]
        sizes = {group.name: group.desired for group in alike}
        for _ in range(scale_up.nodes):
            sizes[min((each.name for each in alike if sizes[each.name] < each.max_size), key=sizes.__getitem__)] += 1
        return {group.name: sizes[group.name] for group in alike if sizes[group.name] > group.desired}

    def unneeded(self, snapshot: Snapshot) -> list[Node]:
        self.scale_down.update(snapshot, self.drains_up_to)
        return self.scale_down.due(snapshot, self.unneeded_seconds)

    def demand(self, snapshot: Snapshot) -> Demand:
        """The pods that it would buy for."""

        def is_due(pod: Pod) -> bool:
            return snapshot.now - pod.created_at >= max(self.new_pod_delay_seconds, pod.scale_up_delay)

        if not self.quirks:
            demand = unmet_demand(snapshot)
            return replace(demand, movers=[each for each in demand.movers if is_due(each.pod)])
        cluster, pods = snapshot.cluster, snapshot.cluster.pending_pods
        if not any(map(is_due, pods)):
            return Demand()
        layout = Layout(cluster, snapshot.groups)
        room = [*snapshot.nodes_taking_pods(), *add_booting_nodes(layout, snapshot)]
        placed = {pod.uid for pod, _ in tried_in_turn(layout, room, self.quirks.sample(pods, len(pods)))}
        pods = [pod for pod in pods if pod.uid not in placed and is_due(pod)]
        if not pods or _are_new(pods, snapshot.now):
            return Demand()
        return Demand([Mover.of(layout, pod, pod) for pod in pods], layout)

    def _tiers(self, text: str | None) -> Tiers | None:
        try:
            return Tiers.parse(text or "") if "priority" in self.expanders else None
        except BadInput:
            return None

    def _least_waste(self, options: Sequence[ScaleUp]) -> ScaleUp:
        least = min(option.waste for option in options)
        tied = [option for option in options if option.waste == least or "least-waste" not in self.expanders]
        return self.quirks.choice(tied) if self.quirks else min(tied, key=lambda option: option.group.name)


def _are_new(pods: Sequence[Pod], now: float) -> bool:
    oldest_with_gpu = min((pod.created_at for pod in pods if pod.pod_class.requests.gpus), default=-math.inf)
    return now - min(pod.created_at for pod in pods) < _GATHER_SECONDS or now - oldest_with_gpu < _GATHER_GPU_SECONDS


def _alike(group: Group, other: Group) -> bool:
    def look(group: Group) -> object:
        template = group.template
        labels = {key: value for key, value in template.labels.items() if "zone" not in key} if template else None
        return template and (template.allocatable, template.taints, labels, group.market)

    return look(group) == look(other)
