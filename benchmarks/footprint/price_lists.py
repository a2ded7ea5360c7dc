"""The snapshot's prices, in replies as large as those of a big region."""

import json
import math
from datetime import UTC, datetime
from itertools import product

from werkzeug.wrappers import Response

from benchmarks.documents import Document
from benchmarks.generated_groups import ZONES
from eks_spot.catalog.instance_types import known_types
from tests.lab.cloud.replies import json_reply, xml_reply
from tests.lab.light.snapshot import Market

_REGION_ZONES = [f"{ZONES[0][:-1]}{letter}" for letter in "abcdef"]
_SPOT_PAGE, _PRODUCTS_PAGE, _ATTRIBUTES = 1000, 100, 36
_UNUSED_PRICE = 1.0
"""For the types and zones that no group has."""
_RESERVATIONS = list(
    product(("1yr", "3yr"), ("standard", "convertible"), ("No Upfront", "Partial Upfront", "All Upfront"))
)


class PriceLists:
    def __init__(self, market: Market) -> None:
        self._market = market

    def spot_history(self, query: dict[str, str]) -> Response:
        types = [value for key, value in query.items() if key.startswith("InstanceType.")] or list(known_types())
        pools, token = _page(list(product(types, _REGION_ZONES)), query, _SPOT_PAGE)
        records = [
            {
                "instanceType": name,
                "availabilityZone": zone,
                "productDescription": "Linux/UNIX",
                "spotPrice": _dollars(self._market.spot(name, zone)),
                "timestamp": datetime.now(UTC),
            }
            for name, zone in pools
        ]
        result = {"spotPriceHistorySet": records, "nextToken": token}
        return xml_reply({"DescribeSpotPriceHistoryResponse": result}, item="item")

    def products(self, request: Document) -> Response:
        """Every known type, as plain Linux, unless a filter names one."""
        named = [each["Value"] for each in request.get("Filters", []) if each["Field"] == "instanceType"]
        types, token = _page(named or list(known_types()), request, _PRODUCTS_PAGE)
        items = [json.dumps(_product(name, _dollars(self._market.on_demand(name)))) for name in types]
        return json_reply({"FormatVersion": "aws_v1", "PriceList": items, **({"NextToken": token} if token else {})})


def _product(name: str, price: str) -> Document:
    """About 9 kB, most of it the terms of reservations."""
    sku = name.upper().ljust(16, "X")

    def term(number: int, units: tuple[str, ...], attributes: Document) -> Document:
        code = f"{sku}.{number:010}"
        dimensions = {
            f"{code}.{unit:X<10}": {
                "unit": unit,
                "description": f"${price} for a Linux {name} instance",
                "appliesTo": [],
                "rateCode": f"{code}.{unit:X<10}",
                "pricePerUnit": {"USD": price},
            }
            for unit in units
        }
        dated = {"sku": sku, "effectiveDate": "2026-01-01T00:00:00Z", "offerTermCode": f"{number:010}"}
        return {code: {"priceDimensions": dimensions, **dated, "termAttributes": attributes}}

    reserved: Document = {}
    for number, (length, offering, option) in enumerate(_RESERVATIONS, 1):
        attributes = {"LeaseContractLength": length, "OfferingClass": offering, "PurchaseOption": option}
        reserved |= term(number, ("Hrs",) if option == "No Upfront" else ("Hrs", "Quantity"), attributes)
    others = {f"attribute{number}": "of no use here" for number in range(_ATTRIBUTES)}
    return {
        "product": {"productFamily": "Compute Instance", "attributes": {"instanceType": name, **others}, "sku": sku},
        "serviceCode": "AmazonEC2",
        "terms": {"OnDemand": term(0, ("Hrs",), {}), "Reserved": reserved},
    }


def _dollars(price: float) -> str:
    return f"{price if math.isfinite(price) else _UNUSED_PRICE:.6f}"


def _page(items: list, request: Document, size: int) -> tuple[list, str]:
    start = int(request.get("NextToken") or 0)
    end = start + min(int(request.get("MaxResults", size)), size)
    return items[start:end], str(end) if end < len(items) else ""
