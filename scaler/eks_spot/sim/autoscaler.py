"""A model of the Cluster Autoscaler as mode `on` sets it up: it adds nodes, and removes only empty ones.

These are its decisions, which leave out the real one's over-buying. autoscaler_loop.py carries them out.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from eks_spot.model.cluster import Mark, Node
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.resources import total
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.tiers import Tiers
from eks_spot.scheduling.demand import unmet_demand
from eks_spot.scheduling.hosts import Hosts


class ScaleUp(NamedTuple):
    group: Group
    nodes: int
    waste: float


@dataclass(kw_only=True)
class Autoscaler:
    expanders: Sequence[str] = ("priority", "least-waste")
    new_pod_delay_seconds: float = 5
    unneeded_seconds: float = 600
    max_nodes_total: int | None = None
    _empty_since: dict[str, float] = field(default_factory=dict)

    def scale_up(
        self, snapshot: Snapshot, priorities: str | None, under_quota: Mapping[str, int] | None = None
    ) -> ScaleUp | None:
        """One group a loop. Pods that it cannot hold wait for the next. `under_quota` has nodes, by group."""
        hosts, under_quota = Hosts(snapshot.cluster), under_quota or {}
        demand = unmet_demand(snapshot)
        pods = [
            each
            for each in demand.movers
            if snapshot.now - each.pod.created_at >= max(self.new_pod_delay_seconds, each.pod.scale_up_delay)
        ]
        demand = replace(demand, movers=pods)
        nodes = len(snapshot.cluster.nodes) + sum(map(snapshot.nodes_to_come, snapshot.groups))
        allowed = self.max_nodes_total - nodes if self.max_nodes_total else len(pods)
        options = []
        for group in snapshot.groups if pods else ():
            if under_quota.get(group.name) != 0 and (host := hosts.of_group(group)):
                count, placed = demand.copies_needed(host, min(group.max_size - group.desired, allowed))
                if count:
                    used, bought = total(pod.pod_class.requests for pod in placed), host.allocatable.times(count)
                    options.append(ScaleUp(group, count, 2 - used.cpu / bought.cpu - used.memory / bought.memory))
        if "priority" in self.expanders:
            options = _highest_priority(options, priorities)
        by_waste = "least-waste" in self.expanders
        best = min(options, key=lambda option: (option.waste if by_waste else 0, option.group.name), default=None)
        # The expanders judge an option before a quota has cut it down.
        return best and best._replace(nodes=min(best.nodes, under_quota.get(best.group.name, best.nodes)))

    def unneeded(self, snapshot: Snapshot) -> list[Node]:
        empty = [
            node
            for node in snapshot.cluster.nodes
            if (member := snapshot.members.get(node.instance_id))
            and member.instance.counts
            and member.group.desired > member.group.min_size
            and snapshot.cluster.is_empty(node.name)
            and not (node.opt_out or Mark.HELD in node.marks)
        ]
        self._empty_since = {node.name: self._empty_since.get(node.name, snapshot.now) for node in empty}
        due, going = [], Counter[str]()
        for node in sorted(empty, key=lambda node: not node.being_deleted):
            group = snapshot.members[node.instance_id].group
            overdue = snapshot.now - self._empty_since[node.name] >= self.unneeded_seconds
            if overdue and group.desired - going[group.name] > group.min_size:
                going[group.name] += 1
                due.append(node)
        return due


def _highest_priority(options: list[ScaleUp], text: str | None) -> list[ScaleUp]:
    """As in the real expander, every option passes if the ConfigMap is unusable or matches none."""
    if not options:
        return []
    try:
        tiers = Tiers.parse(text or "")
    except BadInput:
        return options
    priorities = [tiers.priority_of(option.group.name) for option in options]
    highest = max((priority for priority in priorities if priority is not None and priority >= -1), default=None)
    return [option for option, priority in zip(options, priorities, strict=True) if highest in (None, priority)]
