"""Taking the move under way one step further."""

from collections import Counter

from msgspec.structs import replace

from eks_spot.controller.drain import drain
from eks_spot.controller.launch import launch
from eks_spot.controller.losses import pressing
from eks_spot.controller.marks import mark_changes
from eks_spot.controller.opening import open_up
from eks_spot.controller.progress import Progress, give_up, objection, running_sources
from eks_spot.controller.retire import retire
from eks_spot.controller.route import pods_to_move
from eks_spot.controller.surge import objection_to_a_surge, released_pods
from eks_spot.controller.undo import undo
from eks_spot.model.cluster import Mark
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Phase
from eks_spot.planner import Blockers

GROUPS_STALE_SECONDS = 180


def advance(move: ActiveMove, snapshot: Snapshot, settings: Settings, groups_read_at: float, paused: bool) -> Progress:
    now = snapshot.now
    if move.phase is Phase.UNDOING:
        return undo(move, snapshot, settings, groups_read_at)
    if paused:
        return give_up(move, now, "the scaler was paused", blameless=True)
    if move.phase is not Phase.RETIRING and (why := pressing(snapshot)):
        return give_up(move, now, why, blameless=True)
    if now - groups_read_at > GROUPS_STALE_SECONDS:
        return give_up(move, now, "AWS has stopped answering")
    if not snapshot.groups:
        # Its nodes only seem to have gone.
        overdue = now - move.progress_at > GROUPS_STALE_SECONDS
        return give_up(move, now, "AWS lists no groups") if overdue else Progress(move, "Waiting: AWS lists no groups")
    if not (move.is_probe or running_sources(move, snapshot)):
        if move.phase not in (Phase.DRAINING, Phase.RETIRING):
            return give_up(move, now, "its nodes have gone by themselves")
        return Progress(None, f"Removed {', '.join(source.node for source in move.sources)}")
    blockers = Blockers(snapshot, settings)
    # A Job that lands before the cordon is given a moment to finish, or a frequent one would undo every move.
    early = move.phase in (Phase.LAUNCHING, Phase.OPENING)
    why = objection(move, snapshot, blockers, but_for_jobs=early)
    if why := why or objection_to_a_surge(move, snapshot, settings, blockers):
        return give_up(move, now, why)
    if not settings.windows.is_open(now) and (pods_to_move(move, snapshot) or released_pods(move, snapshot)):
        return give_up(move, now, f"its window has closed ({settings.windows})", blameless=True)
    if move.phase is Phase.LAUNCHING:
        return launch(move, snapshot, settings)
    if not move.renews and (why := _below_a_minimum(move, snapshot)):
        return give_up(move, now, why, blameless=True)
    return _unmarked(move, snapshot, settings) or _once_marked(move, snapshot, settings, blockers)


def _below_a_minimum(move: ActiveMove, snapshot: Snapshot) -> str:
    """If a minimum has been raised, or another node of the group has gone, a source is paid for in any case."""
    ending = (each.instance_id for each in running_sources(move, snapshot))
    going = Counter(snapshot.members[each].group.name for each in ending if each not in snapshot.state.terminations)
    for group in map(snapshot.group_named.__getitem__, going):
        if group.min_size and max(group.desired, len(group.members)) - going[group.name] < group.min_size:
            return f"{group.name} must keep its minimum of {group.min_size}"
    return ""


def _unmarked(move: ActiveMove, snapshot: Snapshot, settings: Settings) -> Progress | None:
    for source in running_sources(move, snapshot):
        node = snapshot.cluster.node_named[source.node]
        if Mark.CORDONED in node.marks and not node.cordoned:
            return give_up(move, snapshot.now, f"someone has uncordoned {source.node}")
    if not (changes := mark_changes(snapshot, snapshot.state)):
        return None
    # A single try may fail, or the scaler may have been away, so the first sight of it starts the clock.
    since = snapshot.now if move.unmarked_since is None else move.unmarked_since
    if snapshot.now - since > settings.drain_timeout_seconds:
        return give_up(move, snapshot.now, f"{changes[0].node} could not be marked")
    return Progress(replace(move, unmarked_since=since), "")


def _once_marked(move: ActiveMove, snapshot: Snapshot, settings: Settings, blockers: Blockers) -> Progress:
    move = replace(move, unmarked_since=None)
    match move.phase:
        case Phase.OPENING:
            return open_up(move, snapshot, settings, blockers)
        case Phase.CORDONING:
            return Progress(replace(move, phase=Phase.DRAINING, progress_at=snapshot.now), "Cordoning")
        case Phase.DRAINING:
            return drain(move, snapshot, settings, blockers)
        case _:
            return retire(move, snapshot, settings)
