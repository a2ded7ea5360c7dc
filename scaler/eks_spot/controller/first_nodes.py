"""Following the first instance of an untried version to a verdict, whatever becomes of the move that launched it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from eks_spot.controller.progress import WARM_UP_SECONDS, is_running, with_arrivals
from eks_spot.controller.route import Route
from eks_spot.model.durations import duration_text
from eks_spot.model.notices import Cause
from eks_spot.model.roll import Trial
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Phase
from eks_spot.planner import flaw


@dataclass(slots=True)
class Verdicts:
    pending: list[Trial] = field(default_factory=list)
    lost: set[str] = field(default_factory=set)
    failed: list[tuple[Trial, str]] = field(default_factory=list)
    """With words that follow the instance's name."""


def judged(snapshot: Snapshot, settings: Settings, untried: Collection[str]) -> Verdicts:
    state, move = snapshot.state, snapshot.state.move
    verdicts = Verdicts(lost={version for version in state.roll.lost if version in untried})
    known = {trial.instance_id: trial for trial in (*_begun(snapshot), *state.roll.trials)}
    for trial in known.values():
        own = move if move and trial.instance_id in move.newcomers else None
        passed = own and own.phase in (Phase.CORDONING, Phase.DRAINING, Phase.RETIRING)
        if passed or trial.version not in untried or trial.instance_id in state.terminations:
            continue
        if _was_taken(trial, snapshot):
            if trial.version in verdicts.lost:
                verdicts.failed.append((trial, "was taken away before it was of use, as was the one before it"))
            verdicts.lost.add(trial.version)
        elif not is_running(snapshot, trial.instance_id):
            verdicts.failed.append((trial, "ended before it was of use, with no interruption on record"))
        elif not _is_due(trial, own, snapshot, settings):
            verdicts.pending.append(trial)
        elif why := _failing(trial, own, snapshot, settings):
            verdicts.failed.append((trial, f"{why} after {duration_text(settings.launch_timeout_seconds)}"))
    return verdicts


def awaited_flaw(move: ActiveMove, snapshot: Snapshot, *, pods_fit: bool) -> str:
    """Of the move's first node, while it still has time."""
    for trial in snapshot.state.roll.trials:
        member = snapshot.members.get(trial.instance_id) if trial.instance_id in move.newcomers else None
        if member and (why := flaw(snapshot, member.group, trial.instance_id, grave_only=pods_fit)):
            return f"{trial.instance_id} {why}"
    return ""


def _begun(snapshot: Snapshot) -> Iterator[Trial]:
    if not ((move := snapshot.state.move) and move.renews):
        return
    for order in move.orders:
        for instance_id in with_arrivals(order, snapshot).arrived[len(order.arrived) :]:
            group, instance = snapshot.members[instance_id]
            yield Trial(
                instance_id=instance_id,
                group=group.name,
                version=instance.launched_from,
                replaces=move.sources[0].node,
                desired=group.desired,
                at=snapshot.now,
            )


def _was_taken(trial: Trial, snapshot: Snapshot) -> bool:
    """By AWS, or by someone who lowered the capacity. Neither says much about the template."""
    loss, group = snapshot.doomed.get(trial.instance_id), snapshot.group_named.get(trial.group)
    if loss and loss.cause in (Cause.RECLAIM, Cause.MAINTENANCE):
        return True
    if any(each.instance_id == trial.instance_id for each in snapshot.state.interruptions):
        return True
    return not is_running(snapshot, trial.instance_id) and (group is None or group.desired < trial.desired)


def _is_due(trial: Trial, move: ActiveMove | None, snapshot: Snapshot, settings: Settings) -> bool:
    now, limit = snapshot.now, settings.launch_timeout_seconds
    if move and move.phase is Phase.OPENING:
        return now - trial.at > limit and now - move.progress_at > WARM_UP_SECONDS
    if (node := snapshot.cluster.node_of_instance.get(trial.instance_id)) and node.ready:
        launching = move is not None and move.phase is Phase.LAUNCHING
        return not launching and now - trial.at > limit and now - node.created_at > WARM_UP_SECONDS
    # The move is about to be given up. An instance that came late in it gets its own time.
    timed_out = move is not None and move.phase is Phase.LAUNCHING and now - move.progress_at > limit
    return now - trial.at > (limit / 2 if timed_out else limit)


def _failing(trial: Trial, move: ActiveMove | None, snapshot: Snapshot, settings: Settings) -> str:
    no_fit = move is not None and move.phase is Phase.OPENING and not Route(move, snapshot, settings).holds
    return flaw(snapshot, snapshot.members[trial.instance_id].group, trial.instance_id, grave_only=not no_fit)
