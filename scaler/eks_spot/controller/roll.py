"""Keeping the record of outdated nodes: how long they have been so, and whether their replacements work."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Set
from itertools import islice

from msgspec.structs import replace

from eks_spot.controller import first_nodes
from eks_spot.controller.actions import Announce
from eks_spot.controller.memory import within
from eks_spot.model.durations import duration_text
from eks_spot.model.roll import Cohort, Roll, Stop, Trial
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.planner import Advice, Kept, Outdated, Reason, is_steady, outdated_nodes, proven_versions

# One `pulumi up` changes its groups within this.
_TOGETHER_SECONDS = 1800
_FRESH_SECONDS = 3600
_MOST_FRESH_BYTES = 20_000
_MOST_COHORTS = 150
_MOST_EVENTS = 20


def noted(snapshot: Snapshot, settings: Settings, advice: Advice | None) -> tuple[State, list[Announce]]:
    """With the warnings that are new."""
    state, before = snapshot.state, snapshot.state.roll
    if not snapshot.groups:
        return state, []
    outdated, proven = outdated_nodes(snapshot, settings).values(), proven_versions(snapshot)
    versions = {group.launches_from for group in snapshot.groups if group.launches_from}
    untried = {version: before.untried.get(version, snapshot.now) for version in versions - proven}
    # Until EC2 says what $Latest or $Default stands for, what was known of a group stands.
    unread = {group.name for group in snapshot.groups if group.alias and not group.launches_from}
    cohorts = _cohorts(outdated, [each for each in before.cohorts if each.group in unread and each.launched_from])
    stop = _still_standing(before.stop, snapshot, proven, unread) if cohorts else None
    warnings = list(islice(_newly_overdue(outdated, snapshot, settings, advice), _MOST_EVENTS))
    verdicts = first_nodes.judged(snapshot, settings, untried)
    for trial, failing in verdicts.failed:
        if cohorts and not (stop and trial.version in stop.versions):
            stop = _new_stop(trial, failing, untried, stop, snapshot.now)
            kept = Kept(trial.replaces, Reason.ROLL_STOPPED, stop.why)
            message = f"No more outdated nodes are replaced: {kept.detail}. Nothing was evicted. Fix: {kept.fix}"
            warnings.append(_warning(trial.replaces, "RollStopped", message, trial.at))
    rolling = filter(None, map(snapshot.group_named.get, {each.group for each in cohorts}))
    resizing = sorted(group.name for group in rolling if not is_steady(snapshot, group))
    roll = Roll(
        cohorts=cohorts,
        stop=stop,
        proven=tuple(sorted(proven)),
        untried=untried,
        trials=tuple(verdicts.pending),
        lost=tuple(sorted(verdicts.lost)),
        resizing={name: before.resizing.get(name, snapshot.now) for name in resizing},
        fresh=_fresh(snapshot, settings),
    )
    return (state if roll == before else replace(state, roll=roll)), warnings


def _cohorts(outdated: Collection[Outdated], unread: list[Cohort]) -> tuple[Cohort, ...]:
    times = defaultdict[tuple[str, str, bool], list[float]](list)
    for each in outdated:
        times[each.group, each.launched_from, each.overdue].append(each.since)
    found = [
        Cohort(group=group, launched_from=origin, since=min(since), nodes=len(since), overdue=overdue)
        for (group, origin, overdue), since in times.items()
    ]
    cohorts = sorted([*found, *unread], key=lambda each: (each.since, each.group, each.launched_from))
    if len(cohorts) <= _MOST_COHORTS:
        return tuple(cohorts)
    # The newest are counted together, under no group's name, and so all by the clock of the oldest among them.
    rest = cohorts[_MOST_COHORTS:]
    counts = {overdue: sum(each.nodes for each in rest if each.overdue is overdue) for overdue in (False, True)}
    others = (
        Cohort(group="", launched_from="", since=rest[0].since, nodes=nodes, overdue=overdue)
        for overdue, nodes in counts.items()
        if nodes
    )
    return (*cohorts[:_MOST_COHORTS], *others)


def _newly_overdue(
    outdated: Collection[Outdated], snapshot: Snapshot, settings: Settings, advice: Advice | None
) -> Iterator[Announce]:
    told = {(each.group, each.launched_from) for each in snapshot.state.roll.cohorts if each.overdue}
    for each in outdated:
        if each.overdue and (each.group, each.launched_from) not in told and ("", "") not in told:
            kept = advice.unrenewed.get(each.node) if advice else None
            why = str(kept) if kept else "It waits for its turn: see the pause, windows and max_moves_per_hour"
            message = f"Outdated for over {duration_text(settings.outdated_overdue_seconds)} ({each.why}). {why}"
            yield _warning(each.node, "OutdatedOverdue", message, each.since)


def _still_standing(stop: Stop | None, snapshot: Snapshot, proven: Set[str], unread: Set[str]) -> Stop | None:
    if stop is None or stop.group in unread:
        return stop
    group, failed = snapshot.group_named.get(stop.group), stop.versions[0]
    if group is None or group.launches_from != failed or failed in proven:
        return None
    return replace(stop, versions=tuple(version for version in stop.versions if version not in proven))


def _new_stop(trial: Trial, failing: str, untried: Mapping[str, float], stop: Stop | None, now: float) -> Stop:
    together = sorted(each for each, at in untried.items() if abs(at - untried[trial.version]) <= _TOGETHER_SECONDS)
    earlier = (each for each in (stop.versions if stop else ()) if each in untried)
    why = f"{trial.instance_id} of {trial.group}, the first node from {trial.version}, {failing}"
    return Stop(group=trial.group, versions=tuple(dict.fromkeys([trial.version, *together, *earlier])), at=now, why=why)


def _fresh(snapshot: Snapshot, settings: Settings) -> dict[str, float]:
    """One that has had its hint is remembered for as long as the hint is."""
    state, fresh = snapshot.state, dict(snapshot.state.roll.fresh)
    for member in filter(None, map(snapshot.members.get, state.move.newcomers if state.move else ())):
        if settings.with_pool_if_readable(member.group.settings).replace_on_rebalance:
            fresh.setdefault(member.instance.id, snapshot.now)
    hinted = {hint.instance_id for hint in state.hints} if fresh else ()
    live = {each: at for each, at in fresh.items() if each in hinted or snapshot.now - at < _FRESH_SECONDS}
    return within(_MOST_FRESH_BYTES, live, float)


def _warning(node: str, reason: str, message: str, at: float) -> Announce:
    return Announce("Node", node, node, reason, message, at, warning=True)
