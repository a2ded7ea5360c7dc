"""Works out a cluster's status from what anyone who may read it can see."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from eks_spot.model.costs import Bill, bills_of, summed
from eks_spot.model.groups import Market
from eks_spot.model.prices import HOURS_A_MONTH
from eks_spot.model.settings import Settings
from eks_spot.model.signs import Bulletin, Heartbeat, Signs
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, State
from eks_spot.model.status import (
    Cost,
    FailingGroup,
    Fallback,
    Interruption,
    Launch,
    Liveness,
    MarketCost,
    Move,
    Outdated,
    PoolCost,
    Saved,
    Scaler,
    Status,
)
from eks_spot.ranking.failing import with_failures

# The Lease's time is by its holder's clock.
_SKEW_SECONDS = 30


def status_of(snapshot: Snapshot, signs: Signs) -> Status:
    heartbeat, pause = signs.heartbeat, signs.pause
    posted = heartbeat.bulletin if heartbeat else Bulletin()
    terms = Settings(on_demand_discount=posted.on_demand_discount, node_usd_per_hour=posted.node_usd_per_hour)
    snapshot = with_failures(snapshot, signs).as_paid(terms)
    state, roll = snapshot.state, snapshot.state.roll
    bills = {account: bill for account, bill in bills_of(snapshot).items() if bill.nodes}
    markets = {
        market: summed(bill for account, bill in bills.items() if account.market == market)
        for market in sorted({account.market for account in bills})
    }
    return Status(
        time=_time(snapshot.now),
        scaler=_scaler(heartbeat, snapshot),
        paused=pause is not None,
        pause_reason=pause,
        total=Cost(**_cost(summed(bills.values()))),
        markets=[MarketCost(market=market, **_cost(bill)) for market, bill in markets.items()],
        pools=[PoolCost(pool=pool, market=market, **_cost(bill)) for (pool, market), bill in bills.items()],
        other_nodes=sum(node.instance_id not in snapshot.members for node in snapshot.cluster.nodes),
        saved=_saved(snapshot),
        moves=[_move(state.move, snapshot)] if state.move else [],
        running_dry=sorted(name for name in state.drying if name in snapshot.cluster.node_named),
        outdated=Outdated(roll.outdated_nodes, roll.overdue_nodes, roll.stop.why if roll.stop else None),
        failing=[FailingGroup(group.name, group.halted) for group in snapshot.groups if group.halted],
        fallbacks=list(_fallbacks(snapshot)),
        interruptions=list(_interruptions(snapshot)),
    )


def _scaler(heartbeat: Heartbeat | None, snapshot: Snapshot) -> Scaler:
    if heartbeat is None or heartbeat.renewed_at is None:
        return Scaler(state=Liveness.UNKNOWN if heartbeat is None and snapshot.state != State() else Liveness.ABSENT)
    silence, bulletin = _seconds(heartbeat.renewed_at, snapshot.now), heartbeat.bulletin
    alive = heartbeat.holder and silence <= heartbeat.duration_seconds + _SKEW_SECONDS
    return Scaler(
        state=Liveness.ALIVE if alive else Liveness.STOPPED,
        holder=heartbeat.holder or None,
        silent_seconds=silence,
        mode=bulletin.mode or None,
        version=bulletin.version or None,
        doing=bulletin.doing or None,
    )


def _cost(bill: Bill) -> dict[str, Any]:
    return {
        "nodes": bill.nodes,
        "unpriced": bill.unpriced,
        "cost": float(bill.cost),
        "cost_a_month": float(bill.cost * HOURS_A_MONTH),
        "compared": bill.compared,
        "on_demand_cost": bill.list_cost if bill.compared else None,
        "discount": bill.discount if bill.compared else None,
    }


def _saved(snapshot: Snapshot) -> Saved | None:
    if (savings := snapshot.state.savings).since is None:
        return None
    lasting = (each for each in savings.credits if each.until > snapshot.now and each.instance_id in snapshot.members)
    return Saved(
        since=_time(savings.since),
        as_of=_time(savings.as_of),
        moves=savings.moves,
        moves_usd=savings.moves_usd - savings.overlap_usd,
        overlap_usd=savings.overlap_usd,
        moves_usd_per_hour=sum((each.usd_per_hour for each in lasting), 0.0),
        spot_discount_usd=savings.spot_discount_usd,
        unpriced_node_hours=savings.unpriced_node_hours,
    )


def _move(move: ActiveMove, snapshot: Snapshot) -> Move:
    return Move(
        purpose=move.purpose,
        phase=move.phase,
        age_seconds=_seconds(move.started_at, snapshot.now),
        waited_seconds=_seconds(move.progress_at, snapshot.now),
        remove=[source.node for source in move.sources],
        launch=[Launch(order.group, order.count, len(order.arrived)) for order in move.orders],
        pods_left=sum(len(snapshot.cluster.pods_to_rehome(source.node)) for source in move.sources),
        saving=move.saving,
        renews=move.renews or None,
        failure=move.failure or None,
    )


def _fallbacks(snapshot: Snapshot) -> Iterator[Fallback]:
    for pool, shortage in sorted(snapshot.state.shortages.items()):
        groups = (group for group in snapshot.groups if group.kin == pool and group.market is Market.ON_DEMAND)
        yield Fallback(
            pool=pool,
            age_seconds=_seconds(shortage.since, snapshot.now),
            on_trial=shortage.until <= snapshot.now,
            on_demand_nodes=sum(max(0, len(group.members) - group.min_size) for group in groups),
            why=shortage.why,
        )


def _interruptions(snapshot: Snapshot) -> Iterator[Interruption]:
    for loss in snapshot.state.losses:
        if loss.ended_at is None:
            yield Interruption(
                node=loss.node or None,
                instance_id=loss.instance_id,
                cause=loss.cause,
                age_seconds=_seconds(loss.noticed_at, snapshot.now),
                seconds_left=None if loss.deadline is None else _seconds(snapshot.now, loss.deadline),
                pods_left=len(snapshot.cluster.pods_to_rehome(loss.node)) if loss.node else 0,
                replacement_group=loss.replacement.group if loss.replacement else None,
            )


def _seconds(start: float, end: float) -> int:
    return max(0, round(end - start))


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds), UTC)
