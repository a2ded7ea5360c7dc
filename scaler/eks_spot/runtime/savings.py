"""Adds up what is saved, tick by tick. Nothing is decided on it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from eks_spot.controller.progress import is_running
from eks_spot.model.costs import list_price_of
from eks_spot.model.groups import Market
from eks_spot.model.savings import Credit, Handover, Savings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Phase, Purpose, State

_HOUR = 3600
# Nobody knows for how long the removed nodes would have stayed.
_CREDIT_SECONDS = 7 * 24 * _HOUR
# Enough for what a restart has lost since the last write. What ran during a longer absence is not known.
_LONGEST_GAP_SECONDS = 900
# A new node is looked at once it is this old, by when the watch and the read of its group both have it.
_LAG_SECONDS = 60
_MOST_CREDITS = 300
# Each move splits a credit, which would in the end leave nothing to divide by.
_LEAST_USD_PER_HOUR = 1e-9


def with_savings(before: ActiveMove | None, snapshot: Snapshot) -> State:
    """Given the move as it was before a tick, and a snapshot with that tick's state and prices as paid."""
    savings, move, now = snapshot.state.savings, snapshot.state.move, snapshot.now
    if savings.since is None:
        savings = replace(savings, since=now, as_of=now)
    if snapshot.groups and now > savings.as_of:
        credits = _less_growth(_standing(savings.credits, before, snapshot), savings.as_of, snapshot)
        savings = _accrued(replace(savings, credits=credits), before, snapshot)
    if before and not move and not before.failure and savings.handover:
        savings = _credited(savings, savings.handover, before, now)
    handover = _handover(savings.handover if before else None, move, snapshot) if move else None
    return replace(snapshot.state, savings=replace(savings, handover=handover))


def _standing(credits: Sequence[Credit], move: ActiveMove | None, snapshot: Snapshot) -> list[Credit]:
    """A move's sources keep theirs until it ends, and passes them on."""
    sources = {source.instance_id for source in move.sources} if move else ()
    return [each for each in credits if each.instance_id in sources or is_running(snapshot, each.instance_id)]


def _less_growth(credits: Sequence[Credit], as_of: float, snapshot: Snapshot) -> tuple[Credit, ...]:
    """A node that a pool has had to add may only be making up for those that moves removed."""
    state = snapshot.state
    own = {*state.own_launches, *(state.move.newcomers if state.move else ()), *(each.instance_id for each in credits)}
    left = defaultdict[str, float](float)
    for each in credits:
        left[each.pool] += each.usd_per_hour
    whole = dict(left)
    for node in snapshot.cluster.nodes if credits else ():
        is_new = as_of < node.created_at + _LAG_SECONDS <= snapshot.now and node.instance_id not in own
        if is_new and (member := snapshot.members.get(node.instance_id)):
            left[member.group.kin] -= snapshot.price_of(node.instance_id) or left[member.group.kin]
    return tuple(
        replace(each, usd_per_hour=each.usd_per_hour * (left[each.pool] / whole[each.pool]))
        for each in credits
        if left[each.pool] > 0
    )


def _accrued(savings: Savings, move: ActiveMove | None, snapshot: Snapshot) -> Savings:
    now = snapshot.now
    start = max(savings.as_of, now - _LONGEST_GAP_SECONDS)
    discount = unpriced = 0.0
    for node in snapshot.cluster.nodes:
        if (member := snapshot.members.get(node.instance_id)) and member.group.market is Market.SPOT:
            hours = max(0, now - max(start, node.created_at)) / _HOUR
            paid, listed = snapshot.price_of(node.instance_id), list_price_of(member, snapshot)
            if paid is None or listed is None:
                unpriced += hours
            else:
                discount += (listed - paid) * hours
    newcomers = move.newcomers if move and not move.renews else ()
    saved = sum(each.usd_per_hour * max(0, min(now, each.until) - start) for each in savings.credits)
    overlap = sum(snapshot.price_of(each) or 0 for each in newcomers) * (now - start)
    return replace(
        savings,
        as_of=now,
        moves_usd=savings.moves_usd + saved / _HOUR,
        overlap_usd=savings.overlap_usd + overlap / _HOUR,
        spot_discount_usd=savings.spot_discount_usd + discount,
        unpriced_node_hours=savings.unpriced_node_hours + unpriced,
        credits=tuple(each for each in savings.credits if each.until > now),
    )


def _handover(known: Handover | None, move: ActiveMove, snapshot: Snapshot) -> Handover | None:
    """A route shrinks as its pods leave, so its nodes are gathered on the way."""
    route = move.route if move.phase in (Phase.CORDONING, Phase.DRAINING) else ()
    nodes = filter(None, (snapshot.cluster.node_named.get(leg.node) for leg in route))
    takers = [*(known.takers if known else ()), *(node.instance_id for node in nodes)]
    source = next(filter(None, (snapshot.members.get(each.instance_id) for each in move.sources)), None)
    if not (takers and source):
        return known
    return Handover(pool=source.group.kin, takers=tuple(dict.fromkeys(takers))[:_MOST_CREDITS])


def _credited(savings: Savings, handover: Handover, move: ActiveMove, now: float) -> Savings:
    sources = {source.instance_id for source in move.sources}
    passed_on = [each for each in savings.credits if each.instance_id in sources]
    if saves := move.purpose is Purpose.SAVING and move.saving > 0:
        until = now + _CREDIT_SECONDS
        passed_on.append(Credit(instance_id="", pool=handover.pool, usd_per_hour=move.saving, until=until))
    shares = (
        replace(each, instance_id=taker, usd_per_hour=each.usd_per_hour / len(handover.takers))
        for each in passed_on
        for taker in handover.takers
    )
    credits = _merged([*(each for each in savings.credits if each.instance_id not in sources), *shares])
    return replace(savings, moves=savings.moves + saves, credits=credits)


def _merged(credits: Iterable[Credit]) -> tuple[Credit, ...]:
    """One for each node and pool, which comes to the same dollars in the end. The largest are kept."""
    merged: dict[tuple[str, str], Credit] = {}
    for each in (each for each in credits if each.usd_per_hour >= _LEAST_USD_PER_HOUR):
        known = merged.setdefault((each.instance_id, each.pool), replace(each, usd_per_hour=0))
        rate = known.usd_per_hour + each.usd_per_hour
        until = known.until + (each.until - known.until) * each.usd_per_hour / rate
        merged[each.instance_id, each.pool] = replace(each, usd_per_hour=rate, until=until)
    return tuple(sorted(merged.values(), key=lambda each: -each.usd_per_hour)[:_MOST_CREDITS])
