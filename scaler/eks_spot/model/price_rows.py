"""Prices over time: a row for each change."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from eks_spot.model.groups import Market
from eks_spot.model.prices import Prices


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


def price_rows(prices: Prices, now: float) -> list[PriceRow]:
    """The prices of one moment, as the rows of a file."""
    return [
        *(PriceRow(now, Market.ON_DEMAND, name, "", price) for name, price in sorted(prices.on_demand.items())),
        *(PriceRow(now, Market.SPOT, name, zone, price) for (name, zone), price in sorted(prices.spot.items())),
    ]
