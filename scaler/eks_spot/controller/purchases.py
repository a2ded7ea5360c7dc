"""Raising a group outside a move: for a doomed node's pods, or for pods whose own scale-up has failed."""

import math
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from eks_spot.controller.actions import Defer, Resize
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Purchase, State
from eks_spot.scheduling.demand import Demand

_ACCEPTANCE_SECONDS = 30
_CLOCK_SKEW_SECONDS = 5
# A deferral is not taken back. So it is short until there is an instance, in case the launch fails.
_DEFERRAL_SECONDS, _BOOTING_DEFERRAL_SECONDS = 20, 90


def noted(snapshot: Snapshot, settings: Settings) -> State:
    """A purchase that has come to nothing is forgotten, and its pods are then decided on afresh."""
    state = snapshot.state
    if not snapshot.groups:
        return state
    followed = {each: _followed(each, snapshot, settings) for each in under_way(state)}
    return replace(
        state,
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
    """While there are any, the groups do not show what is on its way, so nothing more is bought."""
    return [Resize(each.group, each.before, each.after) for each in under_way(state) if not each.accepted]


def may_raise(group: Group, settings: Settings) -> bool:
    """If the autoscaler overwrote the raise of an unprotected group, AWS would end a node undrained."""
    return group.template is not None and (group.is_protected or settings.launches_unprotected)


def nodes_allowed(group: Group, snapshot: Snapshot, bought: Counter[str]) -> int:
    """Beyond those just bought. A doomed node does not count towards its pool's maximum."""
    left = group.max_size - group.desired - bought[group.name]
    if group.pool_max_nodes is None:
        return left
    taken = sum(
        sum(instance.id not in snapshot.doomed for instance in each.members)
        + (0 if snapshot.failed_launch(each) else max(0, each.desired - len(each.members)))
        + bought[each.name]
        for each in snapshot.groups
        if each.pool == group.pool
    )
    return min(left, group.pool_max_nodes - taken)


def deferrals(snapshot: Snapshot, demand: Demand) -> list[Defer]:
    """For the pods that our nodes will take. The autoscaler learns of those a minute late, and from 1.36 never."""
    writes = []
    for name in {each.group for each in under_way(snapshot.state)} & demand.booked.keys():
        group = snapshot.group_named[name]
        seconds = _BOOTING_DEFERRAL_SECONDS if group.desired <= len(group.members) else _DEFERRAL_SECONDS
        writes += deferred(demand.booked[name], snapshot.now, seconds)
    return writes


def deferred(pods: Iterable[Pod], now: float, seconds: float = _DEFERRAL_SECONDS) -> list[Defer]:
    # Rounded, so that a repeat is the same write.
    until = 5 * math.ceil((now + seconds) / 5)
    return [
        Defer(pod.key, pod.uid, math.ceil(until - pod.created_at))
        for pod in pods
        if pod.unschedulable and pod.created_at + pod.scale_up_delay < now + seconds * 0.6
    ]


def _followed(purchase: Purchase, snapshot: Snapshot, settings: Settings) -> Purchase | None:
    group, age = snapshot.group_named.get(purchase.group), snapshot.now - purchase.at
    if group is None or age > settings.launch_timeout_seconds:
        return None
    if not purchase.accepted:
        if group.desired < purchase.after:
            return purchase if group.desired == purchase.before and age < _ACCEPTANCE_SECONDS else None
        return replace(purchase, accepted=True)
    if snapshot.nodes_to_come(group):
        return purchase
    nodes = filter(None, (snapshot.cluster.node_of_instance.get(each.id) for each in group.members))
    joined = sum(node.created_at >= purchase.at - _CLOCK_SKEW_SECONDS for node in nodes)
    return replace(purchase, delivered=True) if joined >= purchase.after - purchase.before else None
