"""What cannot wait for a move's next step: notices, failed launches, and the ranking for pods that are pending."""

import math
from collections.abc import Sequence

from eks_spot.controller import fallback, hooks, interruptions, losses, purchases, replacements, shortages, terminations
from eks_spot.controller.actions import RETRY_SECONDS, Action, Announce, PublishPriorities, ReadGroups, Write
from eks_spot.controller.evacuation import Evacuation
from eks_spot.controller.marks import mark_changes
from eks_spot.controller.view import Step, View
from eks_spot.model.notices import Notice
from eks_spot.model.settings import Mode, Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.model.tiers import Tiers
from eks_spot.ranking import text_to_publish
from eks_spot.scheduling.demand import Demand, unmet_demand

_IDLE_SECONDS = 30


def react(view: View, state: State, now: float, settings: Settings) -> Step:
    """Its actions may be carried out side by side, and are in order of urgency."""
    snapshot, before = view.snapshot(state, now).as_paid(settings), state
    ours = [notice for notice in view.notices or () if notice.instance_id in snapshot.members]
    # The rules see every instance of the account. But one of ours may be newer than the last read.
    strange = [notice for notice in view.notices or () if notice.instance_id not in snapshot.members]
    settled = (*ours, *(notice for notice in strange if snapshot.groups and notice.read_at < view.groups_read_at))

    snapshot = snapshot.with_state(interruptions.noted(snapshot, ours))
    known = {each.instance_id for each in before.interruptions}
    reclaimed = [each for each in snapshot.state.interruptions if each.instance_id not in known]
    state, news = shortages.noted(snapshot, reclaimed, settings)
    snapshot = snapshot.with_state(state)
    if settings.mode is not Mode.ON:
        news = [f"Observing. In mode on: {line}" for line in (*news, *_would_drain(ours, snapshot))]
        return Step(state, (), now + _IDLE_SECONDS, news=tuple(news), settled=settled)

    if view.notices is not None or state.losses:
        snapshot = snapshot.with_state(losses.noted(snapshot, ours))
    cordons = _cordons(snapshot)
    known = {loss.instance_id for loss in before.losses}
    if new := [loss for loss, _ in losses.doomed_nodes(snapshot) if loss.instance_id not in known]:
        # On a large cluster the rest takes a while, in which pods would still land there.
        events = [losses.announcement(loss) for loss in new]
        news += (event.message for event in events)
        return Step(snapshot.state, (*cordons, ReadGroups(), *events), now, news=tuple(news))

    if view.awaits_groups:
        evacuation = Evacuation(snapshot, settings)
        wake_at = min(now + RETRY_SECONDS, evacuation.next_deadline())
        return Step(snapshot.state, (*cordons, *evacuation.departures(set())), wake_at, news=tuple(news))

    snapshot = snapshot.with_state(purchases.noted(snapshot, settings, view.groups_read_at))
    snapshot = snapshot.with_state(Evacuation(snapshot, settings).with_lapsed_replacements())
    demand, evacuation = unmet_demand(snapshot), Evacuation(snapshot, settings)
    ranking = _ranking(view, snapshot, demand, settings)
    state, have_room = replacements.arranged(evacuation.leavers(), snapshot, demand, settings, view.groups_read_at)
    news += _replacement_news(snapshot.state, state)
    state, shifts, said = fallback.shifted(snapshot.with_state(state), demand, settings, view.groups_read_at)
    completions: Sequence[Write] = ()
    if view.notices is not None:
        state, completions = hooks.completed(snapshot.with_state(state), ours, evacuation)
    raises = purchases.raises(state)
    # A lower capacity would make it seem that a raise had yet to be made.
    ends = [each for each in evacuation.terminations() if all(each.group != other.group for other in raises)]
    departures = sorted(evacuation.departures(have_room), key=lambda write: isinstance(write, Announce))
    writes = [*cordons, *ranking, *raises, *ends, *completions, *shifts, *purchases.deferrals(snapshot, demand)]
    state, actions = terminations.guarded([*writes, *departures], snapshot, state, view.groups_read_at)

    unread = any(notice.instance_id in view.cluster.node_of_instance for notice in strange)
    busy = ends or completions or shifts or unread or purchases.under_way(state) or losses.pressing(snapshot)
    if busy and now - view.groups_read_at >= RETRY_SECONDS:
        actions.append(ReadGroups())
    next_try = min((at for at in state.hooks.values() if at > now), default=math.inf)
    wake_at = min(now + (RETRY_SECONDS if busy else _IDLE_SECONDS), evacuation.next_deadline(), next_try)
    return Step(state, tuple(actions), wake_at, news=(*news, *said), settled=settled)


def _cordons(snapshot: Snapshot) -> Sequence[Write]:
    doomed = {node.name for _, node in losses.doomed_nodes(snapshot)}
    return [change for change in mark_changes(snapshot, snapshot.state) if change.node in doomed] if doomed else []


def _ranking(view: View, snapshot: Snapshot, demand: Demand, settings: Settings) -> list[Action]:
    if view.awaits_prices or not (view.groups and view.may_publish(settings) and isinstance(view.parsed_tiers, Tiers)):
        return []
    text = text_to_publish(snapshot, demand, view.priorities, settings=settings)
    return [] if text is None else [PublishPriorities(text)]


def _replacement_news(before: State, after: State) -> list[str]:
    return [
        f"Asking {loss.replacement.group} for a node in place of {loss.node}"
        for old, loss in zip(before.losses, after.losses, strict=True)
        if loss.replacement and not old.replacement
    ]


def _would_drain(notices: Sequence[Notice], snapshot: Snapshot) -> list[str]:
    """Only on a notice: no loss is stored, so one that the groups show would be said again at every step."""
    told = {notice.instance_id for notice in notices}
    found = (loss for loss in losses.noted(snapshot, notices).losses if loss.node and loss.instance_id in told)
    return [losses.announcement(loss).message for loss in found]
