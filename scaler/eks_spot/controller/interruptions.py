"""The record of spot instances that AWS has taken back, or has hinted that it may."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from eks_spot.model.groups import Market
from eks_spot.model.notices import Cause, Notice
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import INTERRUPTION_SECONDS, Interruption, State

_MOST_KEPT = 400
_YOUNG_SECONDS = 900


def recorded(state: State, new: Iterable[Interruption], now: float) -> State:
    return replace(state, interruptions=_merged(state.interruptions, new, now))


def noted(snapshot: Snapshot, notices: Sequence[Notice] = ()) -> State:
    """With the notices, and those that ended unannounced under their pods, by neither us nor the autoscaler."""
    state, now, cluster = snapshot.state, snapshot.now, snapshot.cluster
    if not snapshot.groups:
        return state

    def told(cause: Cause) -> list[Interruption]:
        spot = (each for each in notices if snapshot.members[each.instance_id].group.market is Market.SPOT)
        return [_interruption(snapshot, each.instance_id, each.at) for each in spot if each.cause is cause]

    state = replace(state, hints=_merged(state.hints, told(Cause.REBALANCE), now))
    suspects = {each.instance_id: each for each in state.silent}
    for node in cluster.nodes:
        if not (member := snapshot.members.get(node.instance_id)):
            continue
        amiss = member.group.market is Market.SPOT and (not node.ready or _has_ended(snapshot, node.instance_id))
        explained = node.instance_id in state.terminations or node.instance_id in snapshot.doomed
        if not amiss or explained or node.being_deleted or node.name in state.retired:
            suspects.pop(node.instance_id, None)
        elif not cluster.is_empty(node.name):
            suspects.setdefault(node.instance_id, _interruption(snapshot, node.instance_id, now))
    ended = [suspects.pop(each) for each in list(suspects) if _has_ended(snapshot, each)]
    silent = tuple(sorted(suspects.values())[:_MOST_KEPT])
    return recorded(replace(state, silent=silent), [*ended, *told(Cause.RECLAIM)], now)


def _merged(known: Iterable[Interruption], new: Iterable[Interruption], now: float) -> tuple[Interruption, ...]:
    """An instance counts once, however often and in whatever way it is reported."""
    first = {each.instance_id: each for each in (*new, *known)}
    return tuple(sorted(each for each in first.values() if now - each.at < INTERRUPTION_SECONDS)[-_MOST_KEPT:])


def _interruption(snapshot: Snapshot, instance_id: str, at: float) -> Interruption:
    (group, instance), node = snapshot.members[instance_id], snapshot.cluster.node_of_instance.get(instance_id)
    young = node is None or at - node.created_at < _YOUNG_SECONDS
    return Interruption(at, instance_id, instance.type, instance.zone, group.name if young else "")


def _has_ended(snapshot: Snapshot, instance_id: str) -> bool:
    """One in Standby, or being detached, has not."""
    member = snapshot.members.get(instance_id)
    return member is None or member.instance.state.startswith("Terminat")
