"""Emptying a move's sources, a pod at a time, without leaving any workload short."""

import dataclasses

from msgspec.structs import replace

from eks_spot.controller import surge
from eks_spot.controller.departures import await_replacement, depart, must_wait, unconfirmed
from eks_spot.controller.progress import (
    Progress,
    against_deadline,
    event_reason,
    give_up,
    node_event,
    purpose,
    running_sources,
    with_others_noted,
)
from eks_spot.controller.route import Route, pods_to_move
from eks_spot.model.durations import duration_text
from eks_spot.model.pods import Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Phase
from eks_spot.planner import Blockers
from eks_spot.scheduling.packing import Hop

# The scheduler may have chosen a source just before the cordon, and not yet have bound the pod.
_BINDING_SECONDS = 5
# One node left open among avoided ones draws every new pod of the cluster, so it is not left so for long.
_OPEN_SECONDS = 5
_REPLACEMENT_OPEN_SECONDS = 35
"""While a replacement is awaited: a StatefulSet makes it once the old pod has stopped, by default within 30 seconds."""


def drain(move: ActiveMove, snapshot: Snapshot, settings: Settings, blockers: Blockers) -> Progress:
    now = snapshot.now
    if not move.moved and not move.departure and now - move.progress_at < _BINDING_SECONDS:
        notices = tuple(
            node_event(move, each.node, event_reason(move), f"Draining: {purpose(move)}") for each in move.sources
        )
        return Progress(move, "Cordoning", notices, wake_at=move.progress_at + _BINDING_SECONDS)
    move = _with_grace(with_others_noted(move, snapshot), snapshot, settings)
    progress = _next(surge.without_the_departed(move, snapshot), snapshot, settings, blockers)
    if progress.move is None or progress.move.phase is not Phase.DRAINING:
        return progress
    going_on, too_late = against_deadline(
        progress.move, now, progress.move.progress_at + settings.drain_timeout_seconds
    )
    if too_late:
        limit = duration_text(settings.drain_timeout_seconds)
        return give_up(move, now, f"it got no further for {limit} ({progress.status})")
    writes = (*progress.writes, *surge.succeeded(move, snapshot, blockers))
    return dataclasses.replace(progress, move=going_on, writes=writes)


def _with_grace(move: ActiveMove, snapshot: Snapshot, settings: Settings) -> ActiveMove:
    """A pod's grace period is its owner's choice, and counts as progress. That is noted seldom, to save writes."""
    now = snapshot.now
    due = now - move.progress_at > min(_REPLACEMENT_OPEN_SECONDS, settings.drain_timeout_seconds / 2)
    pods = (pod for source in move.sources for pod in snapshot.cluster.pods_on(source.node) if not pod.goes_with_node)
    return replace(move, progress_at=now, target="") if due and any((pod.stops_by or 0) > now for pod in pods) else move


def _next(move: ActiveMove, snapshot: Snapshot, settings: Settings, blockers: Blockers) -> Progress:
    asked = unconfirmed(move, snapshot)
    if move.departure and not asked:
        overdue = snapshot.now - move.progress_at > _REPLACEMENT_OPEN_SECONDS
        if waiting := await_replacement(replace(move, target="") if overdue else move, move.departure, snapshot):
            return waiting
        move = replace(move, departure=None)
    if not pods_to_move(move, snapshot):
        return _finish(replace(move, route=(), avoided=(), target=""), snapshot)
    if not (route := Route(move, snapshot, settings)).holds:
        return _spare_a_source(move, snapshot, in_doubt=asked is not None)

    steered = (move.avoided, move.target if move.avoided else "")
    move = replace(move, route=route.legs, avoided=route.avoided(move.avoided))
    hop, why = _first_free(_candidates(move, route, asked, snapshot), route, snapshot, settings, blockers)
    if hop is None:
        why = why or surge.awaits_a_successor(move, snapshot) or "Waiting for the last eviction"
        idle = snapshot.now - move.progress_at >= _OPEN_SECONDS
        return Progress(replace(move, target="") if idle else move, why, wake_at=snapshot.now + _OPEN_SECONDS)
    move = replace(move, target=hop.node)
    if steered != (move.avoided, move.target if move.avoided else ""):
        return Progress(move, "")  # the marks first
    return depart(move, hop.mover.pod, snapshot, settings)


def _candidates(move: ActiveMove, route: Route, asked: Pod | None, snapshot: Snapshot) -> list[Hop]:
    """While one workload waits for a replica to start, the others go on. Staying with a node saves writes."""
    if asked:
        return [hop for hop in route.hops if hop.mover.pod is asked]
    # Single replicas go first: if a successor never starts, no pod has yet come to depend on a new node.
    unproven = move.orders and surge.awaits_a_successor(move, snapshot)
    hops = (hop for hop in route.hops if hop.mover.surges or not unproven)
    return sorted(hops, key=lambda hop: (not hop.mover.surges, hop.node != move.target))


def _first_free(
    hops: list[Hop], route: Route, snapshot: Snapshot, settings: Settings, blockers: Blockers
) -> tuple[Hop | None, str]:
    reasons: dict[object, str] = {}
    for hop in hops:
        pod = hop.mover.pod
        if (alike := (pod.owner or pod.uid, pod.ready, pod.node, hop.node)) in reasons:
            continue
        why = must_wait(pod, snapshot, snapshot.settings_on(pod.node, settings), blockers)
        if not why and route.may_come_next(hop):
            return hop, ""
        reasons[alike] = f"Waiting to evict {pod.key}: {why or 'other pods must go first'}"
    # Rather a cause than a pod that only waits for the others.
    return None, min(reasons.values(), key=lambda why: why.endswith("go first"), default="")


def _spare_a_source(move: ActiveMove, snapshot: Snapshot, in_doubt: bool) -> Progress:
    """Once pods have moved, keeping one source and finishing beats keeping them all."""
    sources = running_sources(move, snapshot)
    holding = [source for source in sources if snapshot.cluster.pods_to_rehome(source.node)]
    if in_doubt or not move.moved or len(sources) == 1 or surge.released_pods(move, snapshot):
        return give_up(move, snapshot.now, "its pods no longer fit")
    spared = min(holding, key=lambda source: snapshot.price_of(source.instance_id) or 0)
    rest = tuple(source for source in move.sources if source != spared)
    saving = move.saving - (snapshot.price_of(spared.instance_id) or 0)
    sparing = replace(move, sources=rest, saving=saving, progress_at=snapshot.now)
    return Progress(sparing, f"Keeping {spared.node}: its room is needed")


def _finish(move: ActiveMove, snapshot: Snapshot) -> Progress:
    if waiting := surge.released_pods(move, snapshot):
        return Progress(move, surge.awaits_a_successor(move, snapshot) or f"Waiting to evict {waiting[0].key}")
    if busy := [each.node for each in running_sources(move, snapshot) if not snapshot.cluster.is_empty(each.node)]:
        return Progress(move, f"Waiting for the last pods on {', '.join(busy)} to stop")
    return Progress(replace(move, phase=Phase.RETIRING, progress_at=snapshot.now), "")
