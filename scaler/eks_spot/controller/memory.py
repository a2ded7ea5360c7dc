"""Keeping the state's history: launches, cool-downs and back-offs, all bounded so that the ConfigMap stays small."""

from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate
from typing import TypeVar

from msgspec.json import encode
from msgspec.structs import replace

from eks_spot.controller.progress import Progress, is_running
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Backoff, Departure, Launch, State

Entry = TypeVar("Entry")

HOUR = 3600
_LAUNCHES_KEPT = 5
# AWS's choice of type shifts with its spare capacity, so a launch supersedes those that came much earlier.
_SAME_MARKET_SECONDS = HOUR
_MOST_STARTS = 1000
_MOST_BYTES = 25_000
_MOST_COOLDOWN_BYTES = 160_000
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
        if latest := sorted(known.values())[-_LAUNCHES_KEPT:]:
            launches[group.name] = tuple(each for each in latest if latest[-1].at - each.at <= _SAME_MARKET_SECONDS)
    return replace(
        state,
        launches=launches if snapshot.groups else state.launches,
        overfull={
            group.name: state.overfull.get(group.name, now)
            for group in snapshot.groups
            # AWS trims an unprotected group itself, as after it has launched ahead of a rebalance or a refresh.
            if group.is_protected and group.desired < len(group.members) <= group.max_size
        },
        cooldowns=_unexpired(state.cooldowns, now, _MOST_COOLDOWN_BYTES),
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
        groups, too_dear = progress.failed_groups, progress.too_dear
        sources = [source.node for source in move.sources] if too_dear or not groups else []
        # A failed launch is backed off as soon as it is seen, whoever asked for it.
        unnoted = [name for name in groups if not _has_failed(name, snapshot)]
        return replace(
            state,
            group_backoffs=backed_off(state.group_backoffs, unnoted, move.failure, now, settings, too_dear),
            node_backoffs=backed_off(state.node_backoffs, sources, move.failure, now, settings),
        )
    departed = move.departure if move.departure != before.departure else None
    return _cooling(state, departed, snapshot, settings) if departed else state


def _has_failed(name: str, snapshot: Snapshot) -> bool:
    return name in snapshot.group_named and snapshot.failed_launch(snapshot.group_named[name]) is not None


def _cooling(state: State, departure: Departure, snapshot: Snapshot, settings: Settings) -> State:
    """For as long as the pool that the pod leaves asks."""
    cluster = snapshot.cluster
    pod, workload = cluster.pod_with_uid.get(departure.uid), cluster.workload_of.get(departure.owner)
    node = cluster.node_named.get(pod.node) if pod else None
    if not (node and workload and (member := snapshot.members.get(node.instance_id))):
        return state
    if not (wait := settings.with_pool_if_readable(member.group.settings).workload_cooldown_seconds):
        return state
    until = max(snapshot.now + wait, state.cooldowns.get(workload.title, 0))
    return replace(state, cooldowns={**state.cooldowns, workload.title: until})


def backed_off(
    backoffs: Mapping[str, Backoff],
    names: Iterable[str],
    why: str,
    now: float,
    settings: Settings,
    for_price: bool = False,
    *,
    last_resort: bool = False,
) -> dict[str, Backoff]:
    result = dict(backoffs)
    for name in names:
        earlier = backoffs[name].failures if name in backoffs else 0
        wait = min(settings.backoff_seconds * 2 ** min(earlier, 16), _LONGEST_BACKOFF_SECONDS)
        result[name] = Backoff(now + wait, earlier + 1, why[:200], for_price, last_resort)
    return result


def _unexpired(deadlines: Mapping[str, float], now: float, most_bytes: int = _MOST_BYTES) -> dict[str, float]:
    return within(most_bytes, {name: until for name, until in deadlines.items() if until > now}, float)


def _unforgiven(backoffs: Mapping[str, Backoff], now: float) -> dict[str, Backoff]:
    """A back-off is remembered past its end, so that the next one is longer."""
    live = {name: backoff for name, backoff in backoffs.items() if backoff.until + _LONGEST_BACKOFF_SECONDS > now}
    return within(2 * _MOST_BYTES, live, lambda backoff: backoff.until)


def within(most_bytes: int, entries: dict[str, Entry], time_of: Callable[[Entry], float]) -> dict[str, Entry]:
    """The latest that fit. A limit on their number would have to assume the longest names that Kubernetes allows."""
    if len(encode(entries)) <= most_bytes:
        return entries
    latest = sorted(entries.items(), key=lambda item: (-time_of(item[1]), item[0]))
    sizes = accumulate(len(encode(item)) for item in latest)
    return dict(item for item, size in zip(latest, sizes, strict=True) if size <= most_bytes)
