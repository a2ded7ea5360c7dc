"""What holds back every new move, however good."""

from msgspec.structs import replace

from eks_spot.controller.marks import mark_changes
from eks_spot.model.cluster import Mark
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State

# A move that its window cuts short has bought nodes and evicted pods for nothing.
_LAST_START_SECONDS = 600


def aftermath(snapshot: Snapshot, settings: Settings) -> str:
    """What is still amiss with the pods of the last move."""
    cluster, state = snapshot.cluster, snapshot.state
    replicas = [pod for owner in state.last_moved for pod in cluster.replicas_of(owner)]
    if stranded := next((pod for pod in replicas if not pod.node), None):
        return f"{stranded.key} is Pending, and its workload was in the last move"
    if snapshot.now - state.last_move_ended_at < settings.drain_timeout_seconds:
        for workload in filter(None, map(cluster.workload_of.get, state.last_moved)):
            if len(snapshot.available_replicas(workload.id)) < workload.replicas:
                return f"{workload.title} has yet to recover from the last move"
    return ""


def stray_cordon(snapshot: Snapshot) -> str:
    """It counts towards the limit on nodes at once, and the plan was made without that node's room."""
    strays = (change.node for change in mark_changes(snapshot, snapshot.state))
    cordoned = (name for name in strays if Mark.CORDONED in snapshot.cluster.node_named[name].marks)
    return next((f"{name} is still cordoned from an earlier move" for name in cordoned), "")


def recovered(snapshot: Snapshot, settings: Settings) -> State:
    """The last move only counts as ended once its pods are well, since any earlier plan would have shunned them."""
    if not snapshot.state.last_moved or aftermath(snapshot, settings):
        return snapshot.state
    return replace(snapshot.state, last_moved=(), last_move_ended_at=snapshot.now)


def out_of_turn(snapshot: Snapshot, settings: Settings) -> str:
    now, limit = snapshot.now, settings.max_moves_per_hour
    if not (settings.windows.is_open(now) and settings.windows.is_open(now + _LAST_START_SECONDS)):
        return f"moves start only within {settings.windows}, and not in the last {_LAST_START_SECONDS // 60} minutes"
    if limit and len(snapshot.state.recent_starts) >= limit:
        return f"{limit} have started in the last hour, which is the limit"
    return ""
