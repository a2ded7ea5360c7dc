"""Spot prices from EC2, and on-demand prices from the Price List API."""

import logging
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Generic, NamedTuple, TypeVar

from botocore.config import Config
from msgspec.structs import replace

from eks_spot.aws.session import READING, Session, aws_errors
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Group, Market
from eks_spot.model.price_records import LINUX_ON_DEMAND, LINUX_SPOT, PriceListItem
from eks_spot.model.price_rows import PriceRow
from eks_spot.model.prices import Prices, SpotPool

log = logging.getLogger(__name__)


class _Pace(NamedTuple):
    """In seconds."""

    refresh: float
    retry: float
    stale: float


# Just under a minute, so that a caller who comes every minute is never early. On-demand prices hardly ever change.
_SPOT = _Pace(refresh=50, retry=50, stale=3600)
_ON_DEMAND = _Pace(refresh=12 * 3600, retry=600, stale=3 * 24 * 3600)
_PRICE_LIST_REGIONS = {
    "eu-isoe-": "eu-isoe-west-1",
    "eusc-": "eusc-de-east-1",
    "us-gov-": None,
    "us-iso-": "us-iso-east-1",
    "us-isob-": "us-isob-east-1",
    "us-isof-": "us-isof-south-1",
    "cn-": "cn-northwest-1",
    "eu-": "eu-central-1",
    "ap-": "ap-south-1",
    "": "us-east-1",
}
"""By the first prefix that fits. Credentials are only good within their own partition."""

Key = TypeVar("Key")


class _Feed(Generic[Key]):
    """Keeps the last good answer through an outage, and drops it once stale, so that nothing is guessed."""

    def __init__(self, name: str, pace: _Pace) -> None:
        self._name, self._pace = name, pace
        self._prices: Mapping[Key, float] = {}
        self._due_at = -math.inf
        self.read_at: float | None = None

    def at(self, now: float, read: Callable[[], Mapping[Key, float]], *, afresh: bool = False) -> Mapping[Key, float]:
        if afresh or now >= self._due_at:
            try:
                self._prices, self.read_at, self._due_at = read(), now, now + self._pace.refresh
            except Unavailable as error:
                self._due_at = now + self._pace.retry
                log.warning("Could not read %s prices: %s", self._name, error)
        return self._prices if self.read_at is not None and now - self.read_at < self._pace.stale else {}


class SpotHistory:
    def __init__(self, session: Session, config: Config = READING) -> None:
        with aws_errors():
            self._ec2 = session.client("ec2", config=config)

    def changes(self, types: Collection[str], start: float, end: float | None = None) -> Iterator[PriceRow]:
        """In no order, and with each pool's last one before the start."""
        asked: dict[str, Any] = {
            "InstanceTypes": sorted(types),
            "ProductDescriptions": LINUX_SPOT,
            "StartTime": datetime.fromtimestamp(start, UTC),
            **({} if end is None else {"EndTime": datetime.fromtimestamp(end, UTC)}),
        }
        with aws_errors():
            for page in self._ec2.get_paginator("describe_spot_price_history").paginate(**asked):
                for record in page.get("SpotPriceHistory", []):
                    if price := float(record["SpotPrice"]):
                        pool = record["InstanceType"], record["AvailabilityZone"]
                        yield PriceRow(record["Timestamp"].timestamp(), Market.SPOT, *pool, price)


class PriceList:
    def __init__(self, session: Session, config: Config = READING) -> None:
        self._region = session.region_name
        where = price_list_region(self._region)
        with aws_errors():
            self._client = session.client("pricing", region_name=where, config=config) if where else None

    def on_demand(self) -> dict[str, float]:
        """Of every type in the region."""
        if not self._client:
            raise Unavailable(f"the partition of {self._region} has no Price List API; give a price file")
        terms = {"regionCode": self._region, **LINUX_ON_DEMAND}
        with aws_errors():
            pages = self._client.get_paginator("get_products").paginate(
                ServiceCode="AmazonEC2",
                Filters=[{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in terms.items()],
            )
            items = (PriceListItem.parse(item) for page in pages for item in page.get("PriceList", []))
            prices = {name: price for item in items for name, price, _ in item.linux_prices()}
        if not prices:
            # Believed, it would say for half a day that no type is offered on demand.
            raise Unavailable(f"the Price List API lists none for {self._region}")
        return prices


class LiveSpotPrices:
    def __init__(self, session: Session) -> None:
        self._history = SpotHistory(session)
        self._feed = _Feed[SpotPool]("spot", _SPOT)
        self._asked: set[str] = set()

    def __call__(self, groups: Sequence[Group], now: float) -> Prices:
        if not (types := types_of(group for group in groups if group.market is Market.SPOT)):
            return Prices()
        has_new_types, self._asked = not types <= self._asked, types
        prices = self._feed.at(now, lambda: self._read(types, now), afresh=has_new_types)
        return Prices(spot=prices, spot_as_of=self._feed.read_at, complete=frozenset({Market.SPOT}))

    def _read(self, types: set[str], now: float) -> dict[SpotPool, float]:
        return {(row.instance_type, row.zone): row.price for row in sorted(self._history.changes(types, now))}


class LivePrices:
    def __init__(self, session: Session) -> None:
        self._spot, self._price_list = LiveSpotPrices(session), PriceList(session)
        self._feed = _Feed[str]("on-demand", _ON_DEMAND)

    def __call__(self, groups: Sequence[Group], now: float) -> Prices:
        prices = self._spot(groups, now)
        if not any(group.market is Market.ON_DEMAND for group in groups):
            return prices
        on_demand = self._feed.at(now, self._price_list.on_demand)
        return replace(prices, on_demand=on_demand, on_demand_as_of=self._feed.read_at, complete=frozenset(Market))


def types_of(groups: Iterable[Group]) -> set[str]:
    """Those that they can launch, and those that they run."""
    return {name for group in groups for name in (*group.types, *(each.type for each in group.instances)) if name}


def price_list_region(region: str) -> str | None:
    return next(where for prefix, where in _PRICE_LIST_REGIONS.items() if region.startswith(prefix))
