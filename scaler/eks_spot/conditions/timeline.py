"""The stretch of a price history in which a trace is replayed."""

from collections.abc import Sequence

from eks_spot.files import time_text
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group, Market
from eks_spot.model.prices import Prices
from eks_spot.price_file import PriceHistory, PriceRow


def choose_start(rows: Sequence[PriceRow], seconds: float, asked: float | None) -> float:
    """By default the trace ends at the last spot price, but it starts no earlier than the first."""
    # On-demand prices seldom change, and may be dated far from the rest.
    times = [row.time for row in rows if row.market is Market.SPOT] or [row.time for row in rows]
    if asked is None:
        return max(times[0], times[-1] - seconds)
    if asked + seconds <= times[0] < times[-1]:
        raise BadInput(
            f"--start is {time_text(asked)}, so the trace would end before the prices begin; "
            f"give a time from {time_text(times[0])} on"
        )
    return asked


def rows_within(rows: Sequence[PriceRow], start: float, end: float) -> list[PriceRow]:
    """Each pool's price at the start, dated then, and its changes until the end.

    A history has a row only when a price changes, so a pool's first price also holds before its time.
    """
    opening: dict[tuple[Market, str, str], PriceRow] = {}
    changes = []
    for row in rows:
        pool = row.market, row.instance_type, row.zone if row.market is Market.SPOT else ""
        if row.time <= start or pool not in opening:
            opening[pool] = row._replace(time=start)
        elif row.time < end:
            changes.append(row)
    return [*opening.values(), *changes]


def timeline(rows: Sequence[PriceRow], groups: Sequence[Group]) -> list[tuple[float, Prices]]:
    """Of these groups' types and zones alone, since each entry holds every price."""
    types, zones = {name for group in groups for name in group.types}, {z for group in groups for z in group.zones}
    own = [row for row in rows if row.instance_type in types and (row.market is Market.ON_DEMAND or row.zone in zones)]
    history = PriceHistory(own)
    return [(time, history.advanced_to(time)) for time in dict.fromkeys(row.time for row in own)]
