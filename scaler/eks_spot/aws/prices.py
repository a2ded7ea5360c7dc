"""Spot prices from EC2, and on-demand prices from the Price List API."""

import json
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Generic, NamedTuple, TypeVar

import boto3
from msgspec.structs import replace

from eks_spot.aws.session import READING, aws_errors
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Group, Market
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
_PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
    "tenancy": "Shared",
}


Session = boto3.Session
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


class LiveSpotPrices:
    def __init__(self, session: Session) -> None:
        with aws_errors():
            self._ec2 = session.client("ec2", config=READING)
        self._feed = _Feed[SpotPool]("spot", _SPOT)
        self._asked: set[str] = set()

    def __call__(self, groups: Sequence[Group], now: float) -> Prices:
        spot = [group for group in groups if group.market is Market.SPOT]
        types = {name for group in spot for name in (*group.types, *(each.type for each in group.instances)) if name}
        if not types:
            return Prices()
        has_new_types, self._asked = not types <= self._asked, types
        prices = self._feed.at(now, lambda: self._read(types, now), afresh=has_new_types)
        return Prices(spot=prices, spot_as_of=self._feed.read_at, complete=frozenset({Market.SPOT}))

    def _read(self, types: set[str], now: float) -> dict[SpotPool, float]:
        # A start time of now gives each pool's latest change.
        asked: dict[str, Any] = {
            "InstanceTypes": sorted(types),
            "ProductDescriptions": ["Linux/UNIX", "Linux/UNIX (Amazon VPC)"],
            "StartTime": datetime.fromtimestamp(now, UTC),
        }
        with aws_errors():
            pages = self._ec2.get_paginator("describe_spot_price_history").paginate(**asked)
            records = [record for page in pages for record in page.get("SpotPriceHistory", [])]
        return {
            (record["InstanceType"], record["AvailabilityZone"]): float(record["SpotPrice"])
            for record in sorted(records, key=lambda record: record["Timestamp"])
            if float(record["SpotPrice"])
        }


class LivePrices:
    def __init__(self, session: Session) -> None:
        self._spot = LiveSpotPrices(session)
        self._region = session.region_name
        where = price_list_region(self._region)
        with aws_errors():
            self._price_list = session.client("pricing", region_name=where, config=READING) if where else None
        self._feed = _Feed[str]("on-demand", _ON_DEMAND)

    def __call__(self, groups: Sequence[Group], now: float) -> Prices:
        prices = self._spot(groups, now)
        if not any(group.market is Market.ON_DEMAND for group in groups):
            return prices
        on_demand = self._feed.at(now, self._read_on_demand)
        return replace(prices, on_demand=on_demand, on_demand_as_of=self._feed.read_at, complete=frozenset(Market))

    def _read_on_demand(self) -> dict[str, float]:
        if not self._price_list:
            raise Unavailable(f"the partition of {self._region} has no Price List API; give a price file")
        terms = {"regionCode": self._region, **_PLAIN_LINUX}
        with aws_errors():
            pages = self._price_list.get_paginator("get_products").paginate(
                ServiceCode="AmazonEC2",
                Filters=[{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in terms.items()],
            )
            items = (item for page in pages for item in page.get("PriceList", []))
            prices = dict(price for item in items for price in on_demand_prices(item))
        if not prices:
            # Believed, it would say for half a day that no type is offered on demand.
            raise Unavailable(f"the Price List API lists none for {self._region}")
        return prices


def price_list_region(region: str) -> str | None:
    return next(where for prefix, where in _PRICE_LIST_REGIONS.items() if region.startswith(prefix))


def on_demand_prices(price_list_item: str) -> Iterator[tuple[str, float]]:
    item = json.loads(price_list_item)
    instance_type = item["product"]["attributes"].get("instanceType")
    for term in item.get("terms", {}).get("OnDemand", {}).values():
        for dimension in term["priceDimensions"].values():
            # China's regions are priced in yuan, for spot too, so the two still compare.
            for price in map(float, dimension["pricePerUnit"].values()):
                if instance_type and price:
                    yield instance_type, price
