"""The whole order: band by band, first the groups for the pods that are pending, then the rest as they stand."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from eks_spot.model.groups import Group
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.tiers import Tiers
from eks_spot.ranking.bands import Band, Entry, banded, by_band, static_band
from eks_spot.ranking.estimator import Estimator
from eks_spot.ranking.lots import Lot, lots_of
from eks_spot.ranking.ranks import Rank, numbered
from eks_spot.ranking.search import Choice, Position, Search
from eks_spot.ranking.stand_ins import giving_way
from eks_spot.ranking.standing import standing_reason, standing_tiers
from eks_spot.scheduling.demand import Demand, unmet_demand

# A pod whose annotation holds the autoscaler off for longer than this is left to a later ranking.
_SOON_SECONDS = 60


def static_ranking(groups: Iterable[Group], tiers: Tiers | None = None) -> list[Rank]:
    """Needs no prices: the user's priority, then fewer GPUs, then spot before on-demand."""
    tiers = tiers or Tiers()
    bands = defaultdict[Band, list[Rank]](list)
    for group in tiers.applied_to(groups):
        reason = f"{group.market or 'unknown market'}, priority {group.priority}"
        bands[static_band(group)].append(Rank(group.name, 0, reason))
    # Last within its priority, or a wide pattern would lift our on-demand groups level with our spot groups.
    for priority, patterns in tiers.patterns.items():
        ranks = [Rank(pattern, 0, f"priority {priority}", pattern=pattern or ".*") for pattern in patterns]
        bands[Band(0, -priority, sys.maxsize)] = ranks
    return numbered(bands[band] for band in sorted(bands))


def live_ranking(snapshot: Snapshot, demand: Demand | None = None, settings: Settings | None = None) -> list[Rank]:
    """Health, then the user's priority, then what the pods pending now would cost, then the unit price."""
    return Order(snapshot, demand or unmet_demand(snapshot), settings or Settings()).ranks()


class Turn(NamedTuple):
    """One band's part in buying for the pending pods."""

    search: Search
    start: Position
    """What the better bands leave to it."""
    purchases: list[Choice]
    others: list[Choice]


class Order:
    def __init__(self, snapshot: Snapshot, demand: Demand, settings: Settings) -> None:
        self._snapshot = snapshot
        self._lots: list[Lot] = []
        self.bands = by_band(banded(snapshot, {}, settings))
        soon = snapshot.now + _SOON_SECONDS
        pods = [each.pod for each in demand.movers if each.pod.created_at + each.pod.scale_up_delay <= soon]
        self.in_parts = len({(pod.created_at, pod.scale_up_delay) for pod in pods}) > 1
        """Whether the autoscaler may see some of the pods before the rest, as it waits for each by its age."""
        self._hosts = demand.layout.launchable if demand.layout and pods else {}
        growing = (self._hosts.get(entry.name) for band in self.bands for entry in band if entry.room)
        if demand.layout and (hosts := [host for host in growing if host]):
            self._lots = lots_of(pods, demand.layout, hosts)
            self.bands = by_band(banded(snapshot, self._coming(), settings))
        self.bands = [self.weighed(band) for band in self.bands]
        self.takers = frozenset[str]().union(*(lot.groups for lot in self._lots))
        """The groups that hold any pending pod."""

    def weighed(self, band: Sequence[Entry]) -> list[Entry]:
        return giving_way(band, self._lots)

    def ranks(self) -> list[Rank]:
        return numbered(
            tier for band, turn in zip(self.bands, self.turns, strict=True) for tier in self._of(band, turn)
        )

    @cached_property
    def turns(self) -> list[Turn | None]:
        """For each band. None if money has no say."""
        if not self._lots:
            return [None] * len(self.bands)
        estimator = Estimator(self._lots, list(self._hosts.values()))
        turns: list[Turn | None] = []
        position = self._start
        for band in self.bands:
            if band[0].band.unpriced:
                names = {entry.name for entry in band}
                left = (
                    count * names.isdisjoint(lot.groups) for lot, count in zip(self._lots, position.left, strict=True)
                )
                position = position._replace(left=tuple(left))
                turns.append(None)
            else:
                search, start = Search(band, self._lots, self._hosts, estimator), position
                purchases, others, position = search.best(start)
                turns.append(Turn(search, start, purchases, others))
        return turns

    @cached_property
    def _start(self) -> Position:
        pods, rooms = tuple(lot.pods for lot in self._lots), self._snapshot.pool_rooms
        # A limit that cannot be reached would only tell apart positions that are the same.
        within_reach = {group.kin for group in self._snapshot.groups if rooms.nodes_for(group) < sum(pods)}
        return Position(pods, tuple((kin, left) for kin, left in rooms.left.items() if kin in within_reach))

    def _coming(self) -> dict[str, float]:
        coming = defaultdict[str, float](float)
        for lot in self._lots:
            for kin in {self._snapshot.group_named[name].kin for name in lot.groups}:
                coming[kin] += lot.requests.size * lot.pods
        return coming

    def _of(self, band: Sequence[Entry], turn: Turn | None) -> Iterator[list[Rank]]:
        ranks: dict[str, Rank] = {}
        if turn:
            plans = [(turn.purchases, turn.others)]
            if turn.start != self._start:
                # Should the better bands fail, these are asked for all the pods.
                plans.append(turn.search.best(self._start)[:2])
            for purchases, others in plans:
                for place, choice in enumerate([*purchases, *others]):
                    entry = choice.purchase.entry
                    ranks.setdefault(entry.name, entry.ranked(_reason(choice, 0 < place < len(purchases))))
        yield from ([rank] for rank in ranks.values())
        for tier in standing_tiers(band):
            yield [entry.ranked(standing_reason(entry)) for entry in tier if entry.name not in ranks]


def _reason(choice: Choice, comes_later: bool) -> str:
    purchase, outcome = choice
    pods = f"{purchase.pods} {'more ' * comes_later}pending pod{'s' * (purchase.pods > 1)}"
    reason = f"{pods} would cost ${purchase.paid:.4f} an hour on {purchase.nodes} of its nodes"
    if outcome and outcome.paid > purchase.paid + 1e-6:
        reason += f", and ${outcome.paid:.4f} with the rest"
    if outcome and outcome.cut_short == math.inf:
        reason += ", and limits leave others pending"
    elif purchase.cut_short:
        reason += ", which is all that its pool has room for"
    return reason
