"""The order in which the Cluster Autoscaler should grow the groups, and the ConfigMap text that tells it so."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from eks_spot.model.groups import Group, Market
from eks_spot.model.resources import Resources
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.tiers import Tiers, exactly
from eks_spot.scheduling.demand import Demand, unmet_demand
from eks_spot.scheduling.hosts import Host, Hosts
from eks_spot.scheduling.packing import size_of

_TIE = 0.005
# Priorities ignore quantity, so the best unit price could buy 16 vCPUs for one small pod. Until there are pods to rank
# for, shapes this close in unit price tie, and the least-waste expander picks the size.
_TIE_BETWEEN_SHAPES = 0.25
_STEP = 10


@dataclass(frozen=True, slots=True)
class Rank:
    name: str
    priority: int
    reason: str
    pattern: str = ""
    """Given if it stands for all the groups that this matches."""


class _Standing(NamedTuple):
    band: tuple[int, ...]
    """Lower is better, and money only counts within a band."""
    cost: float
    name: str
    reason: str
    shape: Resources | None = None
    """Given if the cost is a unit price."""
    pattern: str = ""


def static_ranking(groups: Iterable[Group], tiers: Tiers | None = None) -> list[Rank]:
    """Needs no prices: the user's priority, then fewer GPUs, then spot before on-demand."""
    tiers = tiers or Tiers()
    known = [
        _Standing((-group.priority, *_static_band(group)), 0, group.name, _static_reason(group))
        for group in tiers.applied_to(groups)
    ]
    # Last within its priority, or a wide pattern would lift our on-demand groups level with our spot groups.
    others = [
        _Standing((-priority, sys.maxsize), 0, pattern, f"priority {priority}", pattern=pattern or ".*")
        for priority, patterns in tiers.patterns.items()
        for pattern in patterns
    ]
    return _number([*known, *others])


def live_ranking(snapshot: Snapshot, demand: Demand | None = None, settings: Settings | None = None) -> list[Rank]:
    """Health, then the user's priority, then what the pods pending now would cost, then the unit price."""
    hosts = Hosts(snapshot.cluster)
    demand = demand or unmet_demand(snapshot)
    prices = {group.name: snapshot.launch_price(group) for group in snapshot.groups}
    spot = [group for group in snapshot.groups if group.market is Market.SPOT and group.template]
    # Without every spot price, a cheap-looking on-demand group must not overtake spot.
    markets_comparable = all(prices[group.name] is not None for group in spot)
    standings = []
    for group in snapshot.groups:
        depth, why = snapshot.setback(group) or (0, "")
        market = 0 if markets_comparable else int(group.market is not Market.SPOT)
        standing = _by_money(group, prices[group.name], hosts.of_group(group), demand, market)
        reason = why or standing.reason
        standings.append(standing._replace(band=(depth, -group.priority, *standing.band), reason=reason))
    return _number(standings)


def text_to_publish(
    snapshot: Snapshot, demand: Demand, published: str | None, settings: Settings | None = None
) -> str | None:
    """None if the order has not really changed."""
    text = priorities_text(live_ranking(snapshot, demand, settings))
    return None if text == published else text


def _by_money(group: Group, price: float | None, host: Host | None, demand: Demand, market: int) -> _Standing:
    if price is None or host is None:
        return _Standing((market, 2, *_static_band(group)), 0, group.name, f"no price; {_static_reason(group)}")
    count, placed = demand.copies_needed(host, limit=group.max_size - group.desired)
    if count:
        reason = f"{len(placed)} pending pods would cost ${count * price:.4f} an hour on {count} of its nodes"
        return _Standing((market, 0), count * price / size_of(placed), group.name, reason)
    unit_price = price / max(host.allocatable.size, 0.001)
    reason = f"${price:.4f} an hour, or ${unit_price:.4f} for a vCPU's worth"
    return _Standing((market, 1, host.allocatable.gpus), unit_price, group.name, reason, host.allocatable)


def _static_band(group: Group) -> tuple[int, int]:
    return group.template.allocatable.gpus if group.template else 0, group.market is not Market.SPOT


def _static_reason(group: Group) -> str:
    return f"{group.market or 'unknown market'}, priority {group.priority}"


def _number(standings: Iterable[_Standing]) -> list[Rank]:
    tiers: list[list[_Standing]] = []
    for standing in sorted(standings):
        if tier := next((tier for tier in tiers if _ties_with(standing, tier)), None):
            tier.append(standing)
        else:
            tiers.append([standing])
    return [
        Rank(standing.name, (len(tiers) - place) * _STEP, standing.reason, standing.pattern)
        for place, tier in enumerate(tiers)
        for standing in tier
    ]


def _ties_with(standing: _Standing, tier: Sequence[_Standing]) -> bool:
    if standing.band != tier[0].band:
        return False
    alike = next((other for other in tier if other.shape == standing.shape), None)
    return standing.cost <= (alike.cost * (1 + _TIE) if alike else tier[0].cost * (1 + _TIE_BETWEEN_SHAPES))


def priorities_text(ranking: Iterable[Rank]) -> str:
    patterns: dict[int, list[str]] = {}
    for rank in sorted(ranking, key=lambda rank: rank.name):
        patterns.setdefault(rank.priority, []).append(rank.pattern or exactly(rank.name))
    # An empty text is invalid to the expander.
    return Tiers(patterns or {0: [".*"]}).text()
