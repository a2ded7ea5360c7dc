"""Holding the empty nodes that are headroom, which the autoscaler would remove."""

from msgspec.structs import replace

from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.planner import Advice
from eks_spot.planner.headroom import keeps_headroom

# Well within the 10 minutes for which the autoscaler leaves an empty node.
_REFRESH_SECONDS = 60
_STALE_SECONDS = 300
_MOST_HELD = 1000


def held(snapshot: Snapshot, advice: Advice | None, paused: bool) -> State:
    """Without fresh advice, as after a restart, the holds stand."""
    state, names = snapshot.state, set(snapshot.state.spare)
    if advice and advice.as_of >= max(state.last_move_ended_at, snapshot.now - _STALE_SECONDS):
        # A move fills and closes nodes as it goes, so none is let go on what is seen meanwhile.
        names = names.union(advice.spare) if state.move else set(advice.spare)
    present = () if paused else sorted(name for name in names if name in snapshot.cluster.node_named)
    return replace(state, spare=tuple(present[:_MOST_HELD]))


def needs_advice(snapshot: Snapshot, settings: Settings, advice: Advice | None) -> bool:
    """Whether to plan although no move could start."""
    if advice and snapshot.now - advice.as_of < _REFRESH_SECONDS and advice.as_of >= snapshot.state.last_move_ended_at:
        return False
    cluster = snapshot.cluster
    empty = (node.instance_id in snapshot.members and cluster.is_empty(node.name) for node in cluster.nodes)
    return bool(snapshot.state.spare) or (keeps_headroom(snapshot.groups, settings) and any(empty))
