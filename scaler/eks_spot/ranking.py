"""The order in which the Cluster Autoscaler should grow the groups, and the ConfigMap text that tells it so."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from eks_spot.model.cluster import Pod
from eks_spot.model.groups import Group, Market
from eks_spot.model.snapshot import Snapshot
from eks_spot.scheduling.demand import unmet_demand
from eks_spot.scheduling.hosts import Hosts
from eks_spot.scheduling.packing import copies_needed, size_of

# Priorities ignore quantity. Groups this close in unit price tie, and the least-waste expander picks the size.
_STANDING_TIE = 0.05
_DEMAND_TIE = 0.005
_STEP = 10


@dataclass(frozen=True, slots=True)
class Rank:
    name: str
    priority: int
    reason: str


class _Standing(NamedTuple):
    band: tuple[int, ...]
    """Lower is better, and money only counts within a band."""
    cost: float
    tie: float
    name: str
    reason: str


def static_ranking(groups: Iterable[Group]) -> list[Rank]:
    """Needs no prices: the user's priority, then fewer GPUs, then spot before on-demand."""
    return _number(
        _Standing((-group.priority, *_static_band(group)), 0, 0, group.name, _static_reason(group)) for group in groups
    )


def live_ranking(snapshot: Snapshot) -> list[Rank]:
    """Health, then the user's priority, then what the pods pending now would cost, then the unit price."""
    hosts = Hosts(snapshot.cluster)
    demand = unmet_demand(snapshot, hosts)
    spot = [group for group in snapshot.groups if group.market is Market.SPOT and group.template]
    # Without every spot price, a cheap-looking on-demand group must not overtake spot.
    markets_comparable = all(snapshot.launch_price(group) for group in spot)
    standings = []
    for group in snapshot.groups:
        backoff = snapshot.group_backoff(group)
        market = 0 if markets_comparable else int(group.market is not Market.SPOT)
        standing = _by_money(snapshot, group, hosts, demand, market)
        reason = f"its last launch failed: {backoff.why}" if backoff else standing.reason
        standings.append(standing._replace(band=(bool(backoff), -group.priority, *standing.band), reason=reason))
    return _number(standings)


def _by_money(snapshot: Snapshot, group: Group, hosts: Hosts, demand: Sequence[Pod], market: int) -> _Standing:
    price, host = snapshot.launch_price(group), hosts.of_group(group)
    if price is None or host is None:
        return _Standing((market, 2, *_static_band(group)), 0, 0, group.name, f"no price; {_static_reason(group)}")
    count, placed = copies_needed(host, demand, limit=group.max_size - group.desired)
    if count:
        reason = f"{len(placed)} pending pods would cost ${count * price:.4f} an hour on {count} of its nodes"
        return _Standing((market, 0), count * price / size_of(placed), _DEMAND_TIE, group.name, reason)
    unit_price = price / max(host.allocatable.size, 0.001)
    reason = f"${price:.4f} an hour, or ${unit_price:.4f} for a vCPU's worth"
    return _Standing((market, 1, host.allocatable.gpus), unit_price, _STANDING_TIE, group.name, reason)


def _static_band(group: Group) -> tuple[int, int]:
    return group.template.allocatable.gpus if group.template else 0, group.market is not Market.SPOT


def _static_reason(group: Group) -> str:
    return f"{group.market or 'unknown market'}, priority {group.priority}"


def _number(standings: Iterable[_Standing]) -> list[Rank]:
    tiers: list[list[_Standing]] = []
    for standing in sorted(standings):
        leader = tiers[-1][0] if tiers else None
        if leader and leader.band == standing.band and standing.cost <= leader.cost * (1 + leader.tie):
            tiers[-1].append(standing)
        else:
            tiers.append([standing])
    return [
        Rank(standing.name, (len(tiers) - place) * _STEP, standing.reason)
        for place, tier in enumerate(tiers)
        for standing in tier
    ]


def priorities_text(ranking: Iterable[Rank]) -> str:
    """Plain integer keys and single-quoted patterns, which every autoscaler's YAML parser takes."""
    lines = []
    ordered = sorted(ranking, key=lambda rank: (-rank.priority, rank.name))
    for priority, ranks in groupby(ordered, key=lambda rank: rank.priority):
        lines.append(f"{priority}:\n")
        lines += ["  - '{}'\n".format(_exactly(rank.name).replace("'", "''")) for rank in ranks]
    # An empty text is invalid to the expander.
    return "".join(lines) or "0:\n  - '.*'\n"


def _exactly(name: str) -> str:
    """A pattern for Go's RE2, which refuses some of the escapes that re.escape writes."""
    escaped = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name)
    return "^" + re.sub(r"[^ -~]", lambda match: f"\\x{{{ord(match[0]):x}}}", escaped) + "$"
