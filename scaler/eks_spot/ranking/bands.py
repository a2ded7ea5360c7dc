"""What comes before money: health, the user's priority, GPUs, limits, and whether there is a price at all."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from eks_spot.model.groups import Group, Market
from eks_spot.model.pool_sizes import PoolSize
from eks_spot.model.resources import Resources
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.ranking.ranks import Rank
from eks_spot.ranking.zones import crowded_zones


class Band(NamedTuple):
    """Lower is better, and money only counts within a band."""

    health: int
    less_wanted: int
    gpus: int
    """Never 0 for a GPU group, so that a plain pod finds any other group first."""
    pool_is_full: bool = False
    """For one more of its nodes. An autoscaler that has no quota for the pool would still buy it."""
    after_spot: bool = False
    unpriced: bool = False


@dataclass(frozen=True)
class Entry:
    group: Group
    band: Band
    price: float | None
    notes: tuple[str, ...]
    """Why it is in that band."""
    crowding: str = ""
    """Why its zone should be given no more, if so."""
    stand_in: str = ""
    surcharge: float = 0
    """What puts it behind its stand-in. It counts in the order, and is never paid."""

    @cached_property
    def name(self) -> str:
        return self.group.name

    @cached_property
    def shape(self) -> Resources:
        return shape_of(self.group)

    @cached_property
    def size(self) -> float:
        return self.shape.size

    @cached_property
    def node_size(self) -> PoolSize:
        return self.group.node_size

    @cached_property
    def room(self) -> int:
        return 0 if self.group.halted else max(self.group.max_size - self.group.desired, 0)

    @cached_property
    def weighed(self) -> float:
        return (self.price or 0) + self.surcharge

    @cached_property
    def unit_price(self) -> float:
        return self.weighed / max(self.size, 0.001)

    def ranked(self, reason: str) -> Rank:
        zone = [f"{self.crowding}, so it gives way to {self.stand_in}"] if self.stand_in else []
        return Rank(self.name, 0, "; ".join((*self.notes, *zone, reason)), self.price)


def shape_of(group: Group) -> Resources:
    return group.template.allocatable if group.template else Resources()


def static_band(group: Group, health: int = 0) -> Band:
    after_spot = group.market is not Market.SPOT
    return Band(health, -group.priority, shape_of(group).gpus, after_spot=after_spot, unpriced=True)


def pools_of(groups: Sequence[Group]) -> dict[str, list[Group]]:
    pools = defaultdict(list)
    for group in groups:
        pools[group.kin].append(group)
    return pools


def banded(snapshot: Snapshot, coming: Mapping[str, float], settings: Settings) -> list[Entry]:
    """`coming` is the size of the pending pods that each pool could take."""
    groups, pools = snapshot.groups, pools_of(snapshot.groups)
    prices = {group.name: snapshot.launch_price(group) if group.template else None for group in groups}
    spot = [group for group in groups if group.market is Market.SPOT and group.template]
    priced = {shape_of(group).gpus for group in spot if prices[group.name] is not None}
    is_static = not priced if spot else all(price is None for price in prices.values())
    zones = {kin: crowded_zones(pool, coming.get(kin, 0), settings) for kin, pool in pools.items()}
    health = _health(snapshot)
    # A spot group that sinks for want of a price must not sink below on-demand.
    spot_first = {bool(shape_of(each).gpus) for each in spot if prices[each.name] is None}
    fewer_gpus_first = any(shape_of(group).gpus not in {0, *priced} for group in spot)

    entries = []
    for group in groups:
        setback = snapshot.setback(group)
        notes = [setback.why] if setback else []
        if group.priority:
            notes.append(f"your priority {group.priority}")
        if is_static:
            entries.append(Entry(group, static_band(group, health[group.name]), None, tuple(notes)))
            continue
        gpus, price, reached = shape_of(group).gpus, prices[group.name], snapshot.pool_rooms.reached_by(group)
        band = Band(
            health[group.name],
            -group.priority,
            gpus if fewer_gpus_first or price is None else min(gpus, 1),
            pool_is_full=bool(reached),
            after_spot=group.market is not Market.SPOT and (bool(gpus) in spot_first or price is None),
            unpriced=price is None,
        )
        if reached:
            notes.append(f"its pool is at its {reached}")
        share = zones[group.kin].get(group.zones[0]) if len(group.zones) == 1 and price is not None else None
        crowding = "" if share is None else f"{group.zones[0]} has {share:.0%} of its pool"
        entries.append(Entry(group, band, price, tuple(notes), crowding))
    return entries


def _health(snapshot: Snapshot) -> dict[str, int]:
    """Lower is better. A plain pod tries the rest of a pool that is short of spot before it buys a GPU node."""
    depths = {group.name: setback.depth if (setback := snapshot.setback(group)) else 0 for group in snapshot.groups}
    short = [group.priority for group in snapshot.groups if depths[group.name] == 1 and not shape_of(group).gpus]

    def health(group: Group) -> int:
        depth, has_gpus = depths[group.name], bool(shape_of(group).gpus)
        if depth == 0:
            return int(has_gpus and any(priority >= group.priority for priority in short))
        return depth + (has_gpus or depth > 1)

    return {group.name: health(group) for group in snapshot.groups}


def by_band(entries: Sequence[Entry]) -> list[list[Entry]]:
    bands = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (entry.band, entry.unit_price, entry.name)):
        bands[entry.band].append(entry)
    return list(bands.values())
