"""Between a move's launch and its cordon: the new nodes get their DaemonSets, and the route is checked on them."""

from msgspec.structs import replace

from eks_spot.controller.first_nodes import awaited_flaw
from eks_spot.controller.progress import WARM_UP_SECONDS, Progress, give_up, objection, with_others_noted
from eks_spot.controller.route import Route
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Phase
from eks_spot.planner import Blockers, is_stopped
from eks_spot.scheduling.hosts import Hosts

_JOB_SECONDS = 120


def open_up(move: ActiveMove, snapshot: Snapshot, settings: Settings, blockers: Blockers) -> Progress:
    now, move, stop = snapshot.now, with_others_noted(move, snapshot), snapshot.state.roll.stop
    groups = filter(None, (snapshot.group_named.get(order.group) for order in move.orders))
    if stop and any(is_stopped(snapshot, group) for group in groups):
        return give_up(move, now, stop.why)
    if why := objection(move, snapshot, blockers):
        overdue = now - move.progress_at > _JOB_SECONDS
        return give_up(move, now, why) if overdue else Progress(move, f"Waiting for a Job to finish: {why}")
    route = Route(move, snapshot, settings)
    if why := awaited_flaw(move, snapshot, pods_fit=route.holds):
        return Progress(move, f"Waiting for the first node of a new version: when last seen, {why}")
    if move.newcomers and now - move.progress_at < WARM_UP_SECONDS and not (route.holds and _warm(move, snapshot)):
        return Progress(move, "Waiting for the new nodes to take pods")
    if not route.holds:
        return give_up(move, now, "its pods no longer fit")
    cordoning = replace(move, phase=Phase.CORDONING, progress_at=now, route=route.legs, avoided=route.avoided(()))
    return Progress(cordoning, "Cordoning")


def _warm(move: ActiveMove, snapshot: Snapshot) -> bool:
    cluster, hosts = snapshot.cluster, Hosts(snapshot.cluster)
    nodes = filter(None, map(cluster.node_of_instance.get, move.newcomers))
    return not any(
        hosts.of_node(node).awaited or any(pod.goes_with_node and not pod.ready for pod in cluster.pods_on(node.name))
        for node in nodes
    )
