"""One look at the world, and what to do about it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from eks_spot.controller import drying, holds, interruptions, memory, peaks, roll, scale_ups, spare, terminations
from eks_spot.controller.actions import RETRY_SECONDS, Action, PublishPriorities, ReadGroups, Replan, Resize
from eks_spot.controller.launch import begin
from eks_spot.controller.marks import how_to_lift, mark_changes
from eks_spot.controller.move import GROUPS_STALE_SECONDS, advance
from eks_spot.controller.progress import Progress, waiting_pods
from eks_spot.controller.surge import sweep
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Mode, Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.model.tiers import Tiers
from eks_spot.planner import Advice, still_holds
from eks_spot.ranking import live_ranking, priorities_text

# Auto Scaling has one rate limit for the whole account and region, which the autoscaler shares.
_IDLE_SECONDS = 30
# Just after a termination, a read may show the lower capacity with the instance still in service.
_OVERFULL_SECONDS = 60
_OVERTAKEN = "The planned move no longer holds, so it plans again"
_NO_CONFIG_MAP = f". No ranking: there is no ConfigMap {keys.PRIORITY_CONFIG_MAP} in the autoscaler's namespace"


@dataclass(frozen=True, kw_only=True)
class View:
    cluster: Cluster
    groups: Sequence[Group]
    groups_read_at: float
    """When that read began."""
    prices: Prices
    priorities: str | None
    """What the expander's ConfigMap holds now."""
    tiers: str = ""
    """The priorities that the user has written."""
    advice: Advice | None
    """The planner's latest answer to a Replan."""
    pause: str | None = None
    """While the scaler is paused, the reason that was given."""

    @cached_property
    def parsed_tiers(self) -> Tiers | BadInput:
        try:
            return Tiers.optional(self.tiers)
        except BadInput as error:
            return error

    def snapshot(self, state: State, now: float) -> Snapshot:
        groups = self.parsed_tiers.applied_to(self.groups) if isinstance(self.parsed_tiers, Tiers) else self.groups
        return Snapshot(now=now, cluster=self.cluster, groups=groups, prices=self.prices, state=state)


@dataclass(frozen=True, slots=True)
class Step:
    state: State
    """For the next tick. If `must_store` says so, it is stored before any action is carried out."""
    actions: tuple[Action, ...]
    wake_at: float
    """When to tick again, unless the view changes first."""
    status: str
    """What it is doing, or why it does nothing. Empty if there is nothing new to say."""


def tick(view: View, state: State, now: float, settings: Settings) -> Step:
    acting, paused = settings.mode is Mode.ON, view.pause is not None
    snapshot = view.snapshot(state, now).as_paid(settings)
    snapshot = replace(snapshot, state=peaks.noted(snapshot, settings))
    snapshot = replace(snapshot, state=interruptions.noted(snapshot))
    snapshot = replace(snapshot, state=scale_ups.noted(snapshot, settings))
    state, overdue = roll.noted(snapshot, settings, view.advice)
    snapshot = replace(snapshot, state=state)
    if acting:
        snapshot = replace(snapshot, state=memory.refreshed(snapshot))
        snapshot = replace(snapshot, state=holds.recovered(snapshot, settings))
        snapshot = replace(snapshot, state=drying.reopened(snapshot, settings, paused))
        snapshot = replace(snapshot, state=spare.held(snapshot, view.advice, paused))
    state, before = snapshot.state, snapshot.state.move
    waiting = bool(waiting_pods(snapshot))
    actions: list[Action] = [*overdue] if acting else []

    has_a_reader = view.priorities is not None or not settings.standalone
    ranks = acting and view.groups and has_a_reader and isinstance(view.parsed_tiers, Tiers)
    if ranks and (text := priorities_text(live_ranking(snapshot))) != view.priorities:
        actions.append(PublishPriorities(text))
    if acting and before:
        progress, replan = advance(before, snapshot, settings, view.groups_read_at, paused), False
    elif why := _why_no_move(view, snapshot, settings, waiting):
        progress, replan = Progress(None, why), False
    else:
        progress, replan = _consider(view, snapshot, settings)
        if acting and not replan and view.advice and view.advice.to_dry:
            state, notices = drying.closed(state, view.advice.to_dry, snapshot, settings)
            snapshot = replace(snapshot, state=state)
            actions += notices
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
    if replan or (acting and in_sight and not paused and spare.needs_advice(snapshot, settings, view.advice)):
        actions.append(Replan())
    # A new phase may have something to do at once.
    changed_phase = (state.move and state.move.phase) != (before and before.phase)
    status = progress.status
    if status and not state.move:
        status += _unprotected(view.groups, settings) + ("" if has_a_reader else _NO_CONFIG_MAP)
    return Step(state, tuple(actions), now if changed_phase else min(next_read_at, progress.wake_at), status)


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
    if not acting and (leftovers := _leftovers(snapshot)):
        return leftovers
    if view.pause is not None:
        return f"No move until `eks-spot resume`: paused{f' ({view.pause})' if view.pause else ''}"
    if snapshot.now - view.groups_read_at > GROUPS_STALE_SECONDS:
        return "No move: AWS has stopped answering"
    if not view.groups:
        return "No move: no Auto Scaling group carries this cluster's discovery tags"
    if isinstance(view.parsed_tiers, BadInput):
        return f"No ranking and no move: in {keys.PRIORITY_CONFIG_MAP}, {view.parsed_tiers}"
    if acting and (
        why := holds.aftermath(snapshot, settings)
        or holds.out_of_turn(snapshot, settings)
        or holds.stray_cordon(snapshot)
    ):
        return f"No move for now: {why}"
    return "No move while pods wait for a node" if waiting else ""


def _leftovers(snapshot: Snapshot) -> str:
    said = []
    if marked := [node for node in snapshot.cluster.nodes if node.marks]:
        said.append(f"A move in mode on left marks that only that mode lifts. {how_to_lift(marked)}")
    if released := [pod for pod in snapshot.cluster.pods if pod.released and not pod.terminating]:
        commands = (
            f"kubectl label -n {pod.namespace} pod {pod.name} {keys.TEMPLATE_HASH_LABEL}={pod.released}"
            for pod in released
        )
        said.append(f"A move in mode on left pods without their ReplicaSet. To give them back: {'; '.join(commands)}")
    return ". ".join(said)


def _consider(view: View, snapshot: Snapshot, settings: Settings) -> tuple[Progress, bool]:
    """With nothing in the way of a move: starts one or says why not, and whether to plan afresh."""
    now, advice, groups_age = snapshot.now, view.advice, snapshot.now - view.groups_read_at
    if advice is None or advice.as_of < snapshot.state.last_move_ended_at:
        return Progress(None, ""), True
    due = now - advice.as_of >= _IDLE_SECONDS
    if advice.move is None:
        reasons = Counter(kept.reason for kept in advice.kept)
        examples = {kept.reason: kept for kept in reversed(advice.kept)}
        why = "; ".join(f"{count} {reason} ({examples[reason]})" for reason, count in reasons.most_common())
        return Progress(None, f"No move. Nodes kept: {why}" if why else "No move: no group node holds a pod"), due
    if settings.mode is not Mode.ON:
        return Progress(None, f"Observing. In mode on it would {advice.move}"), due
    if groups_age > RETRY_SECONDS:
        return Progress(None, ""), due  # a move starts from the groups' present sizes
    if not still_holds(advice.move, snapshot, settings):
        return Progress(None, _OVERTAKEN), now - advice.as_of >= RETRY_SECONDS
    return Progress(begin(advice.move, snapshot), f"Starting a move: {advice.move}"), False
