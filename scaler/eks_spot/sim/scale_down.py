"""Which nodes the Cluster Autoscaler finds unneeded, and since when."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from eks_spot.model.cluster import Mark, Node
from eks_spot.model.pod_lists import PodList
from eks_spot.model.pods import Pod
from eks_spot.model.resources import total
from eks_spot.model.settings import OptOut
from eks_spot.model.snapshot import Snapshot
from eks_spot.scheduling.layout import Layout
from eks_spot.sim.fitting import tried_in_turn

_RECHECK_SECONDS = 300


class Unneeded:
    def __init__(self) -> None:
        self.since: dict[str, float] = {}
        self._shelved_until: dict[str, float] = {}

    @property
    def next_recheck_at(self) -> float:
        return min(self._shelved_until.values(), default=math.inf)

    def update(self, snapshot: Snapshot, threshold: float | None) -> None:
        """Without a threshold, only empty nodes are unneeded."""
        cluster, now = snapshot.cluster, snapshot.now
        self._shelved_until = {name: until for name, until in self._shelved_until.items() if until > now}
        nodes = [node for node in cluster.nodes if _is_idle(node, snapshot, threshold) and _may_go(node, snapshot)]
        names = [node.name for node in nodes if cluster.is_empty(node.name)]
        skipped = {*names, *self._shelved_until}
        if occupied := [node.name for node in nodes if node.name not in skipped and not node.being_deleted]:
            names += self._removable(sorted(occupied, key=lambda name: name not in self.since), names, snapshot)
        self.since = {name: self.since.get(name, now) for name in names}

    def due(self, snapshot: Snapshot, seconds: float) -> list[Node]:
        """Those that have been unneeded for so long, as far as their groups' minimums allow."""
        nodes = (snapshot.cluster.node_named[name] for name, at in self.since.items() if snapshot.now - at >= seconds)
        due, going = [], Counter[str]()
        for node in sorted(nodes, key=lambda node: not node.being_deleted):
            group = snapshot.members[node.instance_id].group
            if group.desired - going[group.name] > group.min_size:
                going[group.name] += 1
                due.append(node)
        return due

    def _removable(self, names: list[str], empty: list[str], snapshot: Snapshot) -> Iterator[str]:
        """Each one's pods take up room, which the next cannot count on. Price plays no part."""
        cluster, layout, gone = snapshot.cluster, Layout(snapshot.cluster), set(empty)
        open_nodes = snapshot.nodes_taking_pods()
        received = defaultdict[str, list[Pod]](list)
        for name in names:
            pods = [*cluster.pods_to_rehome(name), *received[name]]
            others = [each for each in open_nodes if each != name and each not in gone]
            with layout.trial():
                homes = [] if any(map(_blocks, pods)) else tried_in_turn(layout, others, pods)
            if len(homes) < len(pods):
                self._shelved_until[name] = snapshot.now + _RECHECK_SECONDS
                continue
            for pod, home in homes:
                layout.place(pod, home)
                received[home].append(pod)
            gone.add(name)
            yield name


def _blocks(pod: Pod) -> bool:
    return any(plea.kind is OptOut.AUTOSCALER for plea in pod.pleas)


def _may_go(node: Node, snapshot: Snapshot) -> bool:
    member = snapshot.members.get(node.instance_id)
    spare = member is not None and member.instance.counts and member.group.desired > member.group.min_size
    return spare and not (node.opt_out or Mark.HELD in node.marks)


def _is_idle(node: Node, snapshot: Snapshot, threshold: float | None) -> bool:
    if threshold is None:
        return snapshot.cluster.is_empty(node.name)
    return snapshot.cluster.pods_on(node.name).finding(_utilisation, node) <= threshold


def _utilisation(pods: PodList, node: Node) -> float:
    used, whole = total(pod.pod_class.requests for pod in pods if not pod.terminating), node.allocatable
    return used.gpus / whole.gpus if whole.gpus else max(used.cpu / whole.cpu, used.memory / whole.memory)
