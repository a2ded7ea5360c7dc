"""A group in a crowded zone counts as just dearer than one that can stand in for it.

So keeping the zones level never costs more than the stand-in does, and a group that has none keeps its place.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from eks_spot.model.groups import Market
from eks_spot.ranking.bands import Entry
from eks_spot.ranking.lots import Lot

# More than the jitter that a published order is allowed, or that would stay.
_JUST_DEARER = 1.05
_WILDLY_DEARER = 3
# Of a node. One shape's allocatable may differ by zone, with the types that each offers.
_ABOUT_AS_LARGE = 0.1


def giving_way(band: Sequence[Entry], lots: Sequence[Lot]) -> list[Entry]:
    return [_giving_way(entry, band, lots) if entry.crowding else entry for entry in band]


def _giving_way(entry: Entry, band: Sequence[Entry], lots: Sequence[Lot]) -> Entry:
    price, market = entry.price or 0, entry.group.market
    takers = [lot.groups for lot in lots if entry.name in lot.groups]
    able = [
        (other, _nodes_for_one(entry, other) * (other.price or 0))
        for other in band
        if other.room
        and (other.group.kin, other.shape.gpus) == (entry.group.kin, entry.shape.gpus)
        and all(other.name in groups for groups in takers)
    ]
    # Spot must not sink below the on-demand that it was ahead of.
    on_demand = (cost for other, cost in able if market is Market.SPOT and other.group.market is not market)
    most = min([price * _WILDLY_DEARER, *(cost / _JUST_DEARER for cost in on_demand if cost > price)])
    # Its own shape first: only that is sure to suit any pods as well.
    stand_ins = [
        (_nodes_for_one(entry, other), _nodes_for_one(other, entry), cost, other.name)
        for other, cost in able
        if other.group.market is market and not other.crowding and cost <= most
    ]
    if not stand_ins:
        return replace(entry, surcharge=0, stand_in="")
    *_, cost, name = min(stand_ins)
    return replace(entry, surcharge=max(cost * _JUST_DEARER - price, 0), stand_in=name)


def _nodes_for_one(entry: Entry, other: Entry) -> int:
    """How many of the other's nodes hold what one of the entry's does."""
    share = max(entry.shape.cpu / max(other.shape.cpu, 1), entry.shape.memory / max(other.shape.memory, 1))
    return max(math.ceil(share - _ABOUT_AS_LARGE), 1)
