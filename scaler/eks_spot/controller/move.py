"""Taking the move under way one step further."""

from msgspec.structs import replace

from eks_spot.controller.drain import drain
from eks_spot.controller.launch import launch
from eks_spot.controller.marks import mark_changes
from eks_spot.controller.progress import Progress, give_up, objection, running_sources
from eks_spot.controller.undo import undo
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Phase
from eks_spot.planner import Blockers

GROUPS_STALE_SECONDS = 180


def advance(move: ActiveMove, snapshot: Snapshot, settings: Settings, groups_read_at: float) -> Progress:
    now = snapshot.now
    if move.phase is Phase.UNDOING:
        return undo(move, snapshot, settings, groups_read_at)
    if now - groups_read_at > GROUPS_STALE_SECONDS:
        return give_up(move, now, "AWS has stopped answering")
    if not running_sources(move, snapshot):
        if move.phase is not Phase.DRAINING:
            return give_up(move, now, "its nodes have gone by themselves")
        return Progress(None, f"Removed {', '.join(source.node for source in move.sources)}")
    if why := objection(move, snapshot, Blockers(snapshot, settings)):
        return give_up(move, now, why)
    if move.phase is Phase.LAUNCHING:
        return launch(move, snapshot, settings)

    if changes := mark_changes(snapshot, snapshot.state):
        if now - move.progress_at > settings.drain_timeout_seconds:
            return give_up(move, now, f"{changes[0].node} could not be marked")
        return Progress(move, "Cordoning")
    if move.phase is Phase.CORDONING:
        return Progress(replace(move, phase=Phase.DRAINING, progress_at=now), "Cordoning")
    return drain(move, snapshot, settings)
