"""The cluster's figures, from the leader's last tick. None of them looks at a pod."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from prometheus_client import Metric

from eks_spot.model.costs import account_of, bills_of
from eks_spot.model.groups import Market
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import INTERRUPTION_SECONDS
from eks_spot.monitoring.families import Labels, gauge, gauges
from eks_spot.planner import Kept, Reason

_BY_POOL = ("pool", "market")


class LastTick(NamedTuple):
    snapshot: Snapshot
    kept: Sequence[Kept]
    groups_read_at: float
    paused: bool
    unjoined: Set[str]


def figures(tick: LastTick) -> Iterator[Metric]:
    snapshot = tick.snapshot
    yield gauge("last_tick_timestamp_seconds", "When the leader last looked at the cluster.", snapshot.now)
    yield gauge("groups_timestamp_seconds", "When the groups were last read; 0 if never.", max(0, tick.groups_read_at))
    yield gauge("paused", "1 while moves are paused.", tick.paused)
    yield from _fleet(snapshot)
    yield from _prices(snapshot)
    yield from _spot(snapshot)
    yield _kept(tick)
    yield _unjoined(tick)
    roll = snapshot.state.roll
    yield gauge("outdated_nodes", "Nodes that are to be replaced as outdated.", roll.outdated_nodes)
    yield gauge("overdue_nodes", "Outdated nodes that should have been replaced by now.", roll.overdue_nodes)
    yield gauge("roll_stopped", "1 if the roll has stopped because a new node did not join.", roll.stopped)


def _fleet(snapshot: Snapshot) -> Iterator[Metric]:
    bills = bills_of(snapshot)
    for name, field, meaning in (
        ("nodes", "nodes", "Instances of the groups."),
        ("nodes_above_minimum", "above_minimum", "Those beyond each group's minimum size."),
        ("unpriced_nodes", "unpriced", "Instances with no known price, which the costs leave out."),
        ("cost_usd_per_hour", "cost", "What the instances cost."),
        ("list_cost_usd_per_hour", "list_cost", "Their on-demand list price, where it is known."),
        ("saving_usd_per_hour", "discount", "That list price, less what the same instances cost."),
    ):
        yield gauges(name, meaning, _BY_POOL, {labels: getattr(bill, field) for labels, bill in bills.items()})


def _prices(snapshot: Snapshot) -> Iterator[Metric]:
    prices, used = snapshot.prices, {group.market for group in snapshot.groups if group.market}
    as_of = {Market.SPOT: prices.spot_as_of, Market.ON_DEMAND: prices.on_demand_as_of}
    counts = {Market.SPOT: len(prices.spot), Market.ON_DEMAND: len(prices.on_demand)}
    times = {(market,): as_of[market] or 0 for market in used}
    known = {(market,): counts[market] for market in used}
    yield gauges("prices_timestamp_seconds", "The time of the prices; 0 if there were never any.", ["market"], times)
    yield gauges("known_prices", "Prices in use; 0 once they have been dropped as stale.", ["market"], known)


def _spot(snapshot: Snapshot) -> Iterator[Metric]:
    state, failed = snapshot.state, _zeros(snapshot)
    for group in filter(snapshot.failed_launch, snapshot.groups):
        failed[account_of(group)] += 1
    yield gauges("failed_groups", "Groups that are backed off after a failed launch.", _BY_POOL, failed)
    since = {(pool,): shortage.since for pool, shortage in state.shortages.items()}
    yield gauges("shortage_start_timestamp_seconds", "Since when a pool has been short of spot.", ["pool"], since)
    doomed = sum(loss.ended_at is None for loss in state.losses)
    yield gauge("doomed_nodes", "Nodes that AWS is about to take away.", doomed)
    # Not the snapshot's own count, which takes in rebalance hints.
    past_day = (each for each in state.interruptions if snapshot.now - each.at < INTERRUPTION_SECONDS)
    recent = Counter((each.type, each.zone) for each in past_day)
    yield gauges("recent_interruptions", "Interruptions in the last 24 hours.", ["instance_type", "zone"], recent)


def _kept(tick: LastTick) -> Metric:
    counts = Counter(kept.reason for kept in tick.kept if kept.node in tick.snapshot.cluster.node_named)
    values = {(reason,): counts[reason] for reason in Reason}
    return gauges("kept_nodes", "Why nodes stay, as of the last plan that found no move.", ["reason"], values)


def _unjoined(tick: LastTick) -> Metric:
    counts = _zeros(tick.snapshot)
    for instance_id in tick.unjoined:
        counts[account_of(tick.snapshot.members[instance_id].group)] += 1
    return gauges("unjoined_instances", "Instances that have had no Node for ten minutes.", _BY_POOL, counts)


def _zeros(snapshot: Snapshot) -> dict[Labels, float]:
    return dict.fromkeys(map(account_of, snapshot.groups), 0)
