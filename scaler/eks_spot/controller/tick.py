"""One look at the world, and what to do about moves."""

from collections import Counter
from collections.abc import Sequence

from eks_spot.controller import (
    attrition,
    drying,
    holds,
    losses,
    memory,
    peaks,
    probes,
    remnants,
    roll,
    scale_ups,
    spare,
    surplus,
    terminations,
)
from eks_spot.controller.actions import RETRY_SECONDS, Action, ReadGroups, Replan, Resize
from eks_spot.controller.backlog import backlog_of
from eks_spot.controller.launch import begin
from eks_spot.controller.marks import mark_changes
from eks_spot.controller.move import GROUPS_STALE_SECONDS, advance
from eks_spot.controller.progress import Progress, waiting_pods
from eks_spot.controller.surge import sweep
from eks_spot.controller.view import Step, View
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.settings import Mode, Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.planner import still_holds

# Auto Scaling has one rate limit for the whole account and region, which the autoscaler shares.
_IDLE_SECONDS = 30
# Just after a termination, a read may show the lower capacity with the instance still in service.
_OVERFULL_SECONDS = 60
_OVERTAKEN = "The planned move no longer holds, so it plans again"
_NO_CONFIG_MAP = f". No ranking: there is no ConfigMap {keys.PRIORITY_CONFIG_MAP} in the autoscaler's namespace"


def tick(view: View, state: State, now: float, settings: Settings) -> Step:
    acting, paused = settings.mode is Mode.ON, view.pause is not None
    snapshot = view.snapshot(state, now).as_paid(settings)
    snapshot = snapshot.with_state(peaks.noted(snapshot, settings))
    snapshot = snapshot.with_state(scale_ups.noted(snapshot, settings))
    state, overdue = roll.noted(snapshot, settings, view.advice)
    snapshot = snapshot.with_state(state)
    if acting:
        snapshot = snapshot.with_state(memory.refreshed(snapshot))
        snapshot = snapshot.with_state(holds.recovered(snapshot, settings))
        snapshot = snapshot.with_state(drying.reopened(snapshot, settings, paused))
        snapshot = snapshot.with_state(spare.held(snapshot, view.advice, paused))
        snapshot = snapshot.with_state(attrition.avoided(snapshot, settings, paused))
    state, before = snapshot.state, snapshot.state.move
    backlog = backlog_of(snapshot)
    waiting = not all(map(backlog.holds, waiting_pods(snapshot)))
    actions: list[Action] = [*overdue] if acting else []

    if acting and before:
        progress, replan = advance(before, snapshot, settings, view.groups_read_at, paused), False
    elif why := _why_no_move(view, snapshot, settings, waiting):
        progress, replan = Progress(None, why), False
    elif acting and (found := surplus.removal(snapshot, settings)):
        snapshot, status = snapshot.with_state(found[0]), f"Starting a move: remove {found[1].sources[0].node}"
        progress, replan = Progress(found[1], f"{status}, a replacement too many"), False
    else:
        progress, replan = _consider(view, snapshot, settings)
        if acting and not replan and view.advice and view.advice.to_dry:
            state, notices = drying.closed(state, view.advice.to_dry, snapshot, settings)
            snapshot = snapshot.with_state(state)
            actions += notices
        if acting and not replan and view.advice and not view.advice.move and _is_fresh(view, now):
            state, progress = probes.considered(progress, snapshot, settings)
            snapshot = snapshot.with_state(state)
    if acting:
        state = memory.after(progress, snapshot, settings)
        actions += [*mark_changes(snapshot, state), *sweep(snapshot, state), *progress.writes]
        actions += _repairs(snapshot, view.groups_read_at)
        state, actions = terminations.guarded(actions, snapshot, state, view.groups_read_at)

    # A new pod that no known group takes may be meant for a new one, which the autoscaler must find in the ranking.
    new_demand = any(pod.created_at > view.groups_read_at - RETRY_SECONDS for pod in view.cluster.pending_pods)
    about_to_move = view.advice and view.advice.move and progress.status in ("", _OVERTAKEN)
    busy = acting and (state.move or waiting or new_demand or actions or about_to_move)
    pause = RETRY_SECONDS if busy else _IDLE_SECONDS
    if (next_read_at := view.groups_read_at + pause) <= now:
        actions.append(ReadGroups())
        next_read_at = now + pause
    in_sight = view.groups and now - view.groups_read_at <= GROUPS_STALE_SECONDS
    may_plan = in_sight and not paused and now >= view.planner_rests_until
    if replan or (acting and may_plan and spare.needs_advice(snapshot, settings, view.advice)):
        actions.append(Replan())
    # A new phase may have something to do at once.
    changed_phase = (state.move and state.move.phase) != (before and before.phase)
    status = progress.status
    if status and not state.move:
        status += f". {backlog.why}" if backlog.why else ""
        status += _unprotected(view.groups, settings) + ("" if view.may_publish(settings) else _NO_CONFIG_MAP)
    if status and not acting and (left := remnants.described(snapshot.cluster)):
        status += f". {left}"
    news = tuple(f"{event.name}: {event.message}" for event in overdue)
    return Step(state, tuple(actions), now if changed_phase else min(next_read_at, progress.wake_at), status, news)


def _is_fresh(view: View, now: float) -> bool:
    """A move starts from the groups' present sizes."""
    return now - view.groups_read_at <= RETRY_SECONDS


def _unprotected(groups: Sequence[Group], settings: Settings) -> str:
    names = sorted(group.name for group in groups if group.template and not group.is_protected)
    if settings.launches_unprotected or not names:
        return ""
    return f". No launch into groups without scale-in protection: {len(names)}, such as {names[0]}"


def _repairs(snapshot: Snapshot, groups_read_at: float) -> list[Resize]:
    """A lost update leaves protected instances above the desired capacity, where neither controller can end them."""
    lasting = (name for name, since in snapshot.state.overfull.items() if groups_read_at - since > _OVERFULL_SECONDS)
    groups = (snapshot.group_named[name] for name in lasting)
    return [Resize(group.name, group.desired, len(group.members)) for group in groups]


def _why_no_move(view: View, snapshot: Snapshot, settings: Settings, waiting: bool) -> str:
    acting = settings.mode is Mode.ON
    if not acting and remnants.of_a_drain(snapshot.cluster):
        return "No advice while a drain stands half done"
    if view.pause is not None:
        return f"No move until `eks-spot resume`: paused{f' ({view.pause})' if view.pause else ''}"
    if snapshot.now - view.groups_read_at > GROUPS_STALE_SECONDS:
        return "No move: AWS has stopped answering"
    if not view.groups:
        return "No move: no Auto Scaling group carries this cluster's discovery tags"
    if isinstance(view.parsed_tiers, BadInput):
        return f"No ranking and no move: in {keys.PRIORITY_CONFIG_MAP}, {view.parsed_tiers}"
    if acting and (
        why := losses.pressing(snapshot)
        or holds.aftermath(snapshot, settings)
        or holds.out_of_turn(snapshot, settings)
        or holds.stray_cordon(snapshot)
    ):
        return f"No move for now: {why}"
    return "No move while pods wait for a node" if waiting else ""


def _consider(view: View, snapshot: Snapshot, settings: Settings) -> tuple[Progress, bool]:
    """With nothing in the way of a move: starts one or says why not, and whether to plan afresh."""
    now, advice = snapshot.now, view.advice
    if advice is None or advice.as_of < snapshot.state.last_move_ended_at:
        return Progress(None, ""), True
    due = now - advice.as_of >= _IDLE_SECONDS and now >= view.planner_rests_until
    if advice.move is None:
        reasons = Counter(kept.reason for kept in advice.kept)
        examples = {kept.reason: kept for kept in reversed(advice.kept)}
        why = "; ".join(f"{count} {reason} ({examples[reason]})" for reason, count in reasons.most_common())
        return Progress(None, f"No move. Nodes kept: {why}" if why else "No move: no group node holds a pod"), due
    if settings.mode is not Mode.ON:
        return Progress(None, f"Observing. In mode on it would {advice.move}"), due
    if not _is_fresh(view, now):
        return Progress(None, ""), due
    if not still_holds(advice.move, snapshot, settings):
        return Progress(None, _OVERTAKEN), now - advice.as_of >= RETRY_SECONDS
    return Progress(begin(advice.move, snapshot), f"Starting a move: {advice.move}"), False
