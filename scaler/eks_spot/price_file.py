"""Prices from a CSV file."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from eks_spot.csv_file import Cells, read_rows
from eks_spot.files import parse_time, time_text
from eks_spot.model.errors import BadInput, one_of
from eks_spot.model.groups import Market
from eks_spot.model.prices import Prices

COLUMNS = ("time", "zone", "instance_type", "market", "usd_per_hour")


class PriceRow(NamedTuple):
    time: float
    market: Market
    instance_type: str
    zone: str
    price: float


class PriceHistory:
    """A file's prices as time goes on. Of the past it keeps only what still holds, as the file may be large."""

    def __init__(self, rows: Sequence[PriceRow]) -> None:
        self.has_spot = any(row.market is Market.SPOT for row in rows)
        self._coming = deque(rows)
        self._prices = Prices()

    def advanced_to(self, now: float) -> Prices:
        """The newest row of each pool up to `now` holds."""
        due = []
        while self._coming and self._coming[0].time <= now:
            due.append(self._coming.popleft())
        if due:
            spot, on_demand = ([row for row in due if row.market is each] for each in (Market.SPOT, Market.ON_DEMAND))
            before = self._prices
            self._prices = Prices(
                spot={**before.spot, **{(row.instance_type, row.zone): row.price for row in spot}},
                on_demand={**before.on_demand, **{row.instance_type: row.price for row in on_demand}},
                spot_as_of=spot[-1].time if spot else before.spot_as_of,
                on_demand_as_of=on_demand[-1].time if on_demand else before.on_demand_as_of,
            )
        return self._prices


def read_price_rows(path: Path) -> list[PriceRow]:
    """The oldest first."""
    return sorted(read_rows(path, COLUMNS, _row), key=lambda row: row.time)


def read_prices(path: Path, now: float) -> Prices:
    return PriceHistory(read_price_rows(path)).advanced_to(now)


def price_rows(prices: Prices, now: float) -> list[PriceRow]:
    """The prices of one moment, as the rows of a file."""
    return [
        *(PriceRow(now, Market.ON_DEMAND, name, "", price) for name, price in sorted(prices.on_demand.items())),
        *(PriceRow(now, Market.SPOT, name, zone, price) for (name, zone), price in sorted(prices.spot.items())),
    ]


def prices_csv(rows: Iterable[PriceRow]) -> str:
    cells = (
        (time_text(row.time), row.zone, row.instance_type, row.market, f"{Decimal(str(row.price)):f}") for row in rows
    )
    return "".join(",".join(line) + "\n" for line in (COLUMNS, *cells))


def _row(cells: Cells) -> PriceRow:
    market = one_of(Market, "market", re.sub(r"on[ _]?demand", "on-demand", cells["market"].lower()))
    if not re.fullmatch(r"[a-z0-9.-]+", cells["instance_type"].lower()):
        raise BadInput(f"instance_type is {cells['instance_type']!r}; write a name such as m6i.xlarge")
    if market is Market.SPOT and not re.fullmatch(r"[a-z0-9-]+", cells["zone"].lower()):
        raise BadInput(f"zone is {cells['zone']!r}; a spot price needs one, such as us-east-1a")
    # No instance costs a thousand dollars an hour, so a comma can only be a decimal mark.
    number = cells["usd_per_hour"].strip("$ \N{NO-BREAK SPACE}").replace(",", ".")
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?", number, re.IGNORECASE) or not float(number):
        raise BadInput(f"usd_per_hour is {cells['usd_per_hour']!r}; write a number above 0, such as 0.0731")
    time = parse_time("time", cells["time"])
    return PriceRow(time, market, cells["instance_type"].lower(), cells["zone"].lower(), float(number))
