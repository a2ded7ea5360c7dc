"""Finding out what a spot group would launch now, by launching one instance and giving it back.

No call tells that. Without probes, a group that is thought dear is never used, and so is thought dear for ever.
A probe is a move that removes nothing, and is undone as soon as its node has joined.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from eks_spot.controller.launch import order_of
from eks_spot.controller.progress import Progress
from eks_spot.model import keys
from eks_spot.model.groups import Group, Market
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, State
from eks_spot.planner import can_launch

_PAUSE_SECONDS = 900
_LEAST_GAIN = 0.05


class _Hope(NamedTuple):
    gain: float
    """Dollars an hour, if its whole pool ran at its cheapest type's price for a unit."""
    group: str
    cheapest: float
    expected: float


def considered(idle: Progress, snapshot: Snapshot, settings: Settings) -> tuple[State, Progress]:
    """For when there is no move to make."""
    state, now = snapshot.state, snapshot.now
    if (hope := max(_hopes(snapshot, settings), default=None)) is None:
        return replace(state, probe_at=None), idle
    if state.probe_at is None or now < state.probe_at:
        return replace(state, probe_at=state.probe_at or now + _PAUSE_SECONDS), idle
    order = order_of(snapshot.group_named[hope.group], 1, snapshot)
    why = f"it counts as ${hope.expected:.4f} an hour, and its cheapest type costs ${hope.cheapest:.4f}"
    probe = ActiveMove(started_at=now, progress_at=now, sources=(), orders=(order,))
    return replace(state, probe_at=None), Progress(probe, f"Probing {hope.group} with one launch: {why}")


def _hopes(snapshot: Snapshot, settings: Settings) -> Iterator[_Hope]:
    # Groups of other people's pools share one kin, whatever pods they are for.
    pools = defaultdict[object, list[Group]](list)
    for group in snapshot.groups:
        if template := group.template:
            kind = frozenset(template.taints), template.labels.get(keys.ARCH_LABEL), bool(template.allocatable.gpus)
            pools[group.kin, kind].append(group)
    for pool in pools.values():
        prices = [snapshot.price_of(each.id) for group in pool for each in group.members]
        if not prices or None in prices:
            continue
        cost, size = sum(filter(None, prices)), sum(_size(group) * len(group.members) for group in pool)
        least_priority = min(group.priority for group in pool if group.members)
        for group in pool:
            if group.priority < least_priority or not _is_unknown(group, snapshot, settings):
                continue
            cheapest, expected = snapshot.cheapest_launch_price(group), snapshot.launch_price(group)
            if cheapest is None or expected is None or cheapest > expected * (1 - _LEAST_GAIN):
                continue
            # A probe takes minutes. Only what could pay for its instance's whole hour in an hour is worth one.
            gain = cost - cheapest * size / _size(group)
            if gain > max(expected, cost * _LEAST_GAIN) and _has_room(group, snapshot, settings):
                yield _Hope(gain, group.name, cheapest, expected)


def _size(group: Group) -> float:
    return max(group.template.allocatable.size if group.template else 0, 0.001)


def _is_unknown(group: Group, snapshot: Snapshot, settings: Settings) -> bool:
    if group.market is not Market.SPOT or group.launches_cheapest:
        return False
    seconds = settings.with_pool_if_readable(group.settings).probe_after_seconds
    launches = snapshot.state.launches.get(group.name, ())
    return seconds > 0 and all(snapshot.now - each.at >= seconds for each in launches)


def _has_room(group: Group, snapshot: Snapshot, settings: Settings) -> bool:
    has_room = snapshot.pool_rooms.growth_of(group) > 0
    return has_room and group.kin not in snapshot.state.shortages and can_launch(snapshot, group, settings)
