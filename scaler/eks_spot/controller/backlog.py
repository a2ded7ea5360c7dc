"""Pending pods for which no node can be bought, since every group that would take them is at a limit."""

from typing import NamedTuple

from eks_spot.controller.progress import WARM_UP_SECONDS, waiting_pods
from eks_spot.model.errors import listed
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod, PodClass
from eks_spot.model.snapshot import Snapshot
from eks_spot.scheduling.hosts import Hosts


class Backlog(NamedTuple):
    stuck: frozenset[PodClass] = frozenset()
    """Those that no new node is about to take either. To wait for them would stop every pool's moves."""
    why: str = ""

    def holds(self, pod: Pod) -> bool:
        return pod.unschedulable and pod.pod_class in self.stuck


def backlog_of(snapshot: Snapshot) -> Backlog:
    pending = {pod.pod_class for pod in snapshot.cluster.pending_pods if pod.unschedulable}
    full = {group.name: why for group in snapshot.groups if pending and (why := _limit_of(group, snapshot))}
    if not full or any(group.template is None and group.name not in full for group in snapshot.groups):
        return Backlog()
    hosts = Hosts(snapshot.cluster)
    offered = {group.name: host for group in snapshot.groups if (host := hosts.of_group(group))}
    growing = {name for name in full if _is_growing(snapshot.group_named[name], snapshot)}
    stuck, limits = set[PodClass](), set[str]()
    for pod_class in pending:
        takers = {name for name, host in offered.items() if host.takes(pod_class)}
        if takers <= full.keys():
            limits.update(full[name] for name in takers)
            stuck.update([] if takers & growing else [pod_class])
    return Backlog(frozenset(stuck), f"Pods are pending, and {listed(sorted(limits))}" if limits else "")


def pods_await_nodes(snapshot: Snapshot) -> bool:
    waiting = waiting_pods(snapshot)
    return bool(waiting) and not all(map(backlog_of(snapshot).holds, waiting))


def _limit_of(group: Group, snapshot: Snapshot) -> str:
    if reached := snapshot.pool_rooms.reached_by(group):
        return f"pool {group.kin} is at its {reached}"
    return f"{group.name} is at its maximum size of {group.max_size}" if group.desired >= group.max_size else ""


def _is_growing(group: Group, snapshot: Snapshot) -> bool:
    return bool(snapshot.nodes_to_come(group)) or any(
        snapshot.now - each.created_at < WARM_UP_SECONDS for each in snapshot.nodes_of(group)
    )
