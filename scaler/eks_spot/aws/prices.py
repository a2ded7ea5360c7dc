"""Spot prices from EC2, and on-demand prices from the Price List API."""

import json
import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import boto3

from eks_spot.aws.session import READING, aws_errors
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Group, Market
from eks_spot.model.prices import Prices

log = logging.getLogger(__name__)

_SPOT_STALE_SECONDS = 3600
_ON_DEMAND_REFRESH_SECONDS = 12 * 3600
_ON_DEMAND_RETRY_SECONDS = 600
_PRICE_LIST_REGIONS = {"eu": "eu-central-1", "ap": "ap-south-1", "cn": "cn-northwest-1"}
_PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
    "tenancy": "Shared",
}


class LivePrices:
    """Keeps the last good answer through an outage. Spot prices are dropped once stale, so nothing is guessed."""

    def __init__(self, session: boto3.Session) -> None:
        self._region = session.region_name
        endpoint_region = _PRICE_LIST_REGIONS.get(self._region[:2], "us-east-1")
        with aws_errors():
            self._ec2 = session.client("ec2", config=READING)
            self._price_list = session.client("pricing", region_name=endpoint_region, config=READING)
        self._spot: dict[tuple[str, str], float] = {}
        self._on_demand: dict[str, float] = {}
        self._spot_read_at = self._on_demand_due_at = 0.0

    def __call__(self, groups: Sequence[Group], now: float) -> Prices:
        try:
            self._spot, self._spot_read_at = self._read_spot(groups, now), now
        except Unavailable as error:
            log.warning("Could not read spot prices: %s", error)
        if now >= self._on_demand_due_at and any(group.market is Market.ON_DEMAND for group in groups):
            try:
                self._on_demand, self._on_demand_due_at = self._read_on_demand(), now + _ON_DEMAND_REFRESH_SECONDS
            except Unavailable as error:
                self._on_demand_due_at = now + _ON_DEMAND_RETRY_SECONDS
                log.warning("Could not read on-demand prices: %s", error)
        return Prices(self._spot if now - self._spot_read_at < _SPOT_STALE_SECONDS else {}, self._on_demand)

    def _read_spot(self, groups: Sequence[Group], now: float) -> dict[tuple[str, str], float]:
        spot = [group for group in groups if group.market is Market.SPOT]
        types = {name for group in spot for name in (*group.types, *(each.type for each in group.instances)) if name}
        if not types:
            return {}
        # A start time of now gives each pool's latest change.
        asked: dict[str, Any] = {
            "InstanceTypes": sorted(types),
            "ProductDescriptions": ["Linux/UNIX", "Linux/UNIX (Amazon VPC)"],
            "StartTime": datetime.fromtimestamp(now, UTC),
        }
        with aws_errors():
            pages = self._ec2.get_paginator("describe_spot_price_history").paginate(**asked)
            records = [record for page in pages for record in page["SpotPriceHistory"]]
        return {
            (record["InstanceType"], record["AvailabilityZone"]): float(record["SpotPrice"])
            for record in sorted(records, key=lambda record: record["Timestamp"])
            if float(record["SpotPrice"])
        }

    def _read_on_demand(self) -> dict[str, float]:
        terms = {"regionCode": self._region, **_PLAIN_LINUX}
        with aws_errors():
            pages = self._price_list.get_paginator("get_products").paginate(
                ServiceCode="AmazonEC2",
                Filters=[{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in terms.items()],
            )
            return dict(price for page in pages for item in page["PriceList"] for price in on_demand_prices(item))


def on_demand_prices(price_list_item: str) -> Iterator[tuple[str, float]]:
    item = json.loads(price_list_item)
    instance_type = item["product"]["attributes"].get("instanceType")
    for term in item.get("terms", {}).get("OnDemand", {}).values():
        for dimension in term["priceDimensions"].values():
            # China's regions are priced in yuan, for spot too, so the two still compare.
            for price in map(float, dimension["pricePerUnit"].values()):
                if instance_type and price:
                    yield instance_type, price
