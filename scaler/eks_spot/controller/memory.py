"""Keeping the state's history: launches, cool-downs and back-offs, all bounded so that the ConfigMap stays small."""

import heapq
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from eks_spot.controller.progress import Progress, is_running
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Backoff, Launch, State

HOUR = 3600
_LAUNCHES_KEPT = 5
_MOST_STARTS = 1000
_MOST_ENTRIES = 300
_LONGEST_BACKOFF_SECONDS = 6 * HOUR
_RETIRED_SECONDS = 900


def refreshed(snapshot: Snapshot) -> State:
    """Notes new launches, and forgets what has run out."""
    state, now = snapshot.state, snapshot.now
    launches = {}
    for group in snapshot.groups:
        known = {launch.instance_id: launch for launch in state.launches.get(group.name, ())}
        for instance in group.instances:
            if node := snapshot.cluster.node_of_instance.get(instance.id):
                known.setdefault(instance.id, Launch(node.created_at, instance.id, instance.type))
        if known:
            launches[group.name] = tuple(sorted(known.values())[-_LAUNCHES_KEPT:])
    return replace(
        state,
        launches=launches if snapshot.groups else state.launches,
        overfull={
            group.name: state.overfull.get(group.name, now)
            for group in snapshot.groups
            # AWS trims an unprotected group itself, as after it has launched ahead of a rebalance or a refresh.
            if group.is_protected and group.desired < len(group.members) <= group.max_size
        },
        cooldowns=_unexpired(state.cooldowns, now),
        retired=_unexpired(state.retired, now),
        dried=_unexpired(state.dried, now),
        recent_starts=tuple(at for at in state.recent_starts if now - at < HOUR)[-_MOST_STARTS:],
        node_backoffs=_unforgiven(state.node_backoffs, now),
        group_backoffs=_unforgiven(state.group_backoffs, now),
    )


def after(progress: Progress, snapshot: Snapshot, settings: Settings) -> State:
    """The state with a move's latest step in it."""
    state, now, before, move = snapshot.state, snapshot.now, snapshot.state.move, progress.move
    if before is None:
        return replace(state, move=move, recent_starts=(*state.recent_starts, now)) if move else state
    nodes = snapshot.cluster.node_of_instance
    instances = [*(source.instance_id for source in before.sources), *before.newcomers]
    # With no groups in view, nothing is known to have ended.
    ended = [
        nodes[each].name for each in instances if snapshot.groups and each in nodes and not is_running(snapshot, each)
    ]
    state = replace(state, move=move, retired={**dict.fromkeys(ended, now + _RETIRED_SECONDS), **state.retired})
    if move is None:
        return replace(state, last_move_ended_at=now, last_moved=before.moved)
    if move.failure and not before.failure and not progress.blameless:
        sources = [] if progress.failed_groups else [source.node for source in move.sources]
        return replace(
            state,
            group_backoffs=_backed_off(state.group_backoffs, progress.failed_groups, move.failure, now, settings),
            node_backoffs=_backed_off(state.node_backoffs, sources, move.failure, now, settings),
        )
    departed = move.departure if move.departure != before.departure and settings.workload_cooldown_seconds else None
    if departed and (workload := snapshot.cluster.workload_of.get(departed.owner)):
        return replace(state, cooldowns={**state.cooldowns, workload.title: now + settings.workload_cooldown_seconds})
    return state


def _backed_off(
    backoffs: Mapping[str, Backoff], names: Iterable[str], why: str, now: float, settings: Settings
) -> dict[str, Backoff]:
    result = dict(backoffs)
    for name in names:
        earlier = backoffs[name].failures if name in backoffs else 0
        wait = min(settings.backoff_seconds * 2 ** min(earlier, 16), _LONGEST_BACKOFF_SECONDS)
        result[name] = Backoff(now + wait, earlier + 1, why[:200])
    return result


def _unexpired(deadlines: Mapping[str, float], now: float) -> dict[str, float]:
    return {name: deadlines[name] for name in _latest(deadlines, now)}


def _unforgiven(backoffs: Mapping[str, Backoff], now: float) -> dict[str, Backoff]:
    """A back-off is remembered past its end, so that the next one is longer."""
    deadlines = {name: backoff.until + _LONGEST_BACKOFF_SECONDS for name, backoff in backoffs.items()}
    return {name: backoffs[name] for name in _latest(deadlines, now)}


def _latest(deadlines: Mapping[str, float], now: float) -> list[str]:
    live = (name for name, until in deadlines.items() if until > now)
    return heapq.nlargest(_MOST_ENTRIES, live, key=deadlines.__getitem__)
