"""Raising a group outside a move: for a doomed node's pods, or for pods whose own scale-up has failed."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from eks_spot.controller.actions import RETRY_SECONDS, Defer, Resize
from eks_spot.controller.memory import backed_off
from eks_spot.model.durations import duration_text
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.model.pool_rooms import PoolRooms
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Purchase, State
from eks_spot.planner import takes_requests
from eks_spot.scheduling.demand import Demand

_ACCEPTANCE_SECONDS = 15
_CLOCK_SKEW_SECONDS = 5
# A deferral is not taken back. So it is short until there is an instance, in case the launch fails.
_DEFERRAL_SECONDS, _BOOTING_DEFERRAL_SECONDS = 20, 90


def noted(snapshot: Snapshot, settings: Settings, groups_read_at: float) -> State:
    """A purchase that has come to nothing is forgotten, and its pods are then decided on afresh."""
    state = snapshot.state
    if not snapshot.groups:
        return state
    followed, backoffs = {each: _followed(each, snapshot) for each in under_way(state)}, state.group_backoffs
    for key, each in followed.items():
        if each and (why := _overdue(each, snapshot.now, groups_read_at, settings)):
            followed[key] = None
            backoffs = backed_off(backoffs, [each.group], why, snapshot.now, settings, last_resort=not each.accepted)
    return replace(
        state,
        group_backoffs=backoffs,
        fallbacks=tuple(each for each in map(followed.get, state.fallbacks) if each and not each.delivered),
        losses=tuple(
            replace(loss, replacement=followed[loss.replacement]) if loss.replacement in followed else loss
            for loss in state.losses
        ),
    )


def under_way(state: State) -> list[Purchase]:
    replacements = (loss.replacement for loss in state.losses if loss.replacement)
    return [each for each in dict.fromkeys([*replacements, *state.fallbacks]) if not each.delivered]


def raises(state: State) -> list[Resize]:
    return [Resize(each.group, each.before, each.after) for each in under_way(state) if not each.accepted]


def must_wait(snapshot: Snapshot) -> bool:
    """Until the groups show our last raise or termination, a capacity could not be told from another's."""
    just_ended = (each for each, at in snapshot.state.terminations.items() if snapshot.now - at < RETRY_SECONDS)
    members = filter(None, map(snapshot.members.get, just_ended))
    return bool(raises(snapshot.state)) or any(member.instance.counts for member in members)


def may_raise(group: Group, settings: Settings) -> bool:
    return group.template is not None and takes_requests(group, settings)


def nodes_allowed(group: Group, snapshot: Snapshot, bought: Counter[str]) -> int:
    """Beyond those just bought."""
    return pool_rooms(group, snapshot, bought).growth_of(group, bought[group.name])


def pool_rooms(group: Group, snapshot: Snapshot, bought: Counter[str]) -> PoolRooms:
    """Of the group's pool. A doomed node does not count towards the limits."""

    def staying(each: Group) -> int:
        doomed = sum(instance.id in snapshot.doomed for instance in each.members)
        return snapshot.expected_size(each) - doomed + bought[each.name]

    return PoolRooms([each for each in snapshot.groups if each.kin == group.kin], staying)


def deferrals(snapshot: Snapshot, demand: Demand) -> list[Defer]:
    """For the pods that our nodes will take. The autoscaler learns of those a minute late, and from 1.36 never."""
    writes: list[Defer] = []
    # It is never sure that a node will take these, so none is booked for them.
    unjudged = [mover.pod for mover in demand.movers if mover.pod.pod_class.unjudged]
    for name in sorted({each.group for each in under_way(snapshot.state)}):
        if demand.layout and (host := demand.layout.launchable.get(name)):
            group = snapshot.group_named[name]
            seconds = _BOOTING_DEFERRAL_SECONDS if group.desired <= len(group.members) else _DEFERRAL_SECONDS
            pods = [*demand.booked.get(name, ()), *(pod for pod in unjudged if host.takes(pod.pod_class))]
            writes += deferred(pods, snapshot.now, seconds)
    return writes


def deferred(pods: Iterable[Pod], now: float, seconds: float = _DEFERRAL_SECONDS) -> list[Defer]:
    # Rounded, so that a repeat is the same write.
    until = 5 * math.ceil((now + seconds) / 5)
    return [
        Defer(pod.key, pod.uid, math.ceil(until - pod.created_at))
        for pod in pods
        if pod.unschedulable and pod.created_at + pod.scale_up_delay < now + seconds * 0.6
    ]


def _followed(purchase: Purchase, snapshot: Snapshot) -> Purchase | None:
    if (group := snapshot.group_named.get(purchase.group)) is None:
        return None
    if not purchase.accepted:
        if group.desired < purchase.after:
            return purchase if group.desired == purchase.before else None
        return replace(purchase, accepted=True)
    if snapshot.nodes_to_come(group):
        return purchase
    joined = sum(node.created_at >= purchase.at - _CLOCK_SKEW_SECONDS for node in snapshot.nodes_of(group))
    return replace(purchase, delivered=True) if joined >= purchase.after - purchase.before else None


def _overdue(purchase: Purchase, now: float, groups_read_at: float, settings: Settings) -> str:
    if purchase.delivered:
        return ""
    if now - purchase.at > settings.launch_timeout_seconds:
        return f"{purchase.group} gave no Ready node in {duration_text(settings.launch_timeout_seconds)}"
    refused = not purchase.accepted and groups_read_at - purchase.at > _ACCEPTANCE_SECONDS
    return f"{purchase.group} could not be raised" if refused else ""
