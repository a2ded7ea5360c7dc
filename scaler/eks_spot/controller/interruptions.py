"""The record of spot instances that AWS has taken back."""

from collections.abc import Iterable

from msgspec.structs import replace

from eks_spot.model.groups import Market
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import INTERRUPTION_SECONDS, Interruption, State

_MOST_KEPT = 400


def recorded(state: State, new: Iterable[Interruption], now: float) -> State:
    """An instance counts once, however often and in whatever way it is reported."""
    first = {each.instance_id: each for each in (*new, *state.interruptions)}
    recent = sorted(each for each in first.values() if now - each.at < INTERRUPTION_SECONDS)
    return replace(state, interruptions=tuple(recent[-_MOST_KEPT:]))


def noted(snapshot: Snapshot) -> State:
    """With those that ended while their nodes held pods, and that neither we nor the autoscaler ended."""
    state, now, cluster = snapshot.state, snapshot.now, snapshot.cluster
    if not snapshot.groups:
        return state
    suspects = {each.instance_id: each for each in state.silent}
    for node in cluster.nodes:
        if not (member := snapshot.members.get(node.instance_id)):
            continue
        amiss = member.group.market is Market.SPOT and (not node.ready or _has_ended(snapshot, node.instance_id))
        if not amiss or node.being_deleted or node.instance_id in state.terminations or node.name in state.retired:
            suspects.pop(node.instance_id, None)
        elif not cluster.is_empty(node.name):
            instance = member.instance
            suspects.setdefault(instance.id, Interruption(now, instance.id, instance.type, instance.zone))
    ended = [suspects.pop(each) for each in list(suspects) if _has_ended(snapshot, each)]
    return recorded(replace(state, silent=tuple(sorted(suspects.values())[:_MOST_KEPT])), ended, now)


def _has_ended(snapshot: Snapshot, instance_id: str) -> bool:
    """One in Standby, or being detached, has not."""
    member = snapshot.members.get(instance_id)
    return member is None or member.instance.state.startswith("Terminat")
