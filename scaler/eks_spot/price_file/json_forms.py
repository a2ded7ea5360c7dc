"""Prices as `aws ec2 describe-spot-price-history` and `aws pricing get-products` print them, one after another.

What `eks-spot prices --json` prints is read too.
"""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Raw, Struct, field

from eks_spot.files import json_documents, reading
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.groups import Market
from eks_spot.model.price_records import LINUX_SPOT, PriceListItem
from eks_spot.model.price_rows import PriceRow
from eks_spot.model.times import parse_time, time_text
from eks_spot.price_file import fields

_LINUX = {name.lower() for name in LINUX_SPOT}


class _OwnRow(Struct):
    time: str
    zone: str | None
    instance_type: str
    market: Market
    usd_per_hour: float


class _Part(Struct, rename="pascal"):
    """A reply, or an entry of one: --query and jq leave those bare."""

    spot_price_history: list[Raw] | None = None
    price_list: list[Raw] | None = None
    prices: list[_OwnRow] | None = field(default=None, name="prices")
    spot_price: Raw = Raw()
    product: Raw = field(default=Raw(), name="product")


class _SpotRecord(Struct, rename="pascal"):
    availability_zone: str
    instance_type: str
    spot_price: str | float
    timestamp: str | float
    product_description: str = LINUX_SPOT[0]


_PART = msgspec.json.Decoder(_Part | list[Raw] | str)
_SPOT_RECORD = msgspec.json.Decoder(_SpotRecord)


def prices_json(rows: Iterable[PriceRow]) -> object:
    own = [_OwnRow(time_text(row.time), row.zone or None, row.instance_type, row.market, row.price) for row in rows]
    return msgspec.to_builtins(own)


def rows_of_json(text: str) -> list[PriceRow]:
    rows, regions, number = list[PriceRow](), set(), 0
    for number, (market, entry) in enumerate(_entries(json_documents(text.encode())), 1):
        with reading(f"price {number}"):
            if isinstance(entry, _OwnRow):
                rows.append(_own(entry))
            elif market is Market.SPOT:
                rows += _spot(_SPOT_RECORD.decode(entry))
            elif found := list(_on_demand(item := PriceListItem.parse(entry))):
                rows += found
                regions.add(item.region)
    if number and not rows:
        raise BadInput("has no price of a plain Linux instance; ask AWS for Linux/UNIX, or run eks-spot prices")
    if len(regions := regions - {""}) > 1:
        raise BadInput(f"has on-demand prices of {listed(sorted(regions))}; filter by one regionCode")
    return rows


def _entries(parts: Iterable[Raw]) -> Iterator[tuple[Market, Raw | _OwnRow]]:
    for raw in parts:
        try:
            part = _PART.decode(raw)
        except msgspec.ValidationError:
            part = None
        match part:
            case list(inner) | _Part(spot_price_history=list(inner)) | _Part(price_list=list(inner)):
                yield from _entries(inner)
            case _Part(prices=list(own)):
                yield from ((row.market, row) for row in own)
            case str(quoted) if quoted.startswith("{"):  # as the Price List API gives each item
                yield from _entries(json_documents(quoted.encode()))
            case _Part() if part.spot_price or part.product:
                yield Market.SPOT if part.spot_price else Market.ON_DEMAND, raw
            case _:
                raise BadInput(
                    f"holds {bytes(memoryview(raw)[:60]).decode(errors='ignore')!r}, which is no price; save what "
                    "`aws ec2 describe-spot-price-history` prints with no --query, or run eks-spot prices"
                )


def _own(row: _OwnRow) -> PriceRow:
    return PriceRow(
        parse_time("time", row.time),
        row.market,
        fields.instance_type("instance_type", row.instance_type),
        fields.zone("zone", row.zone or "") if row.market is Market.SPOT else "",
        fields.price("usd_per_hour", str(row.usd_per_hour)),
    )


def _spot(record: _SpotRecord) -> Iterator[PriceRow]:
    price = str(record.spot_price)
    # As from AWS itself, a price of 0 is none.
    if record.product_description.strip().lower() in _LINUX and not (price and set(price) <= set("0.")):
        yield PriceRow(
            parse_time("Timestamp", str(record.timestamp).removesuffix(".0")),
            Market.SPOT,
            fields.instance_type("InstanceType", record.instance_type),
            fields.zone("AvailabilityZone", record.availability_zone),
            fields.price("SpotPrice", price),
        )


def _on_demand(item: PriceListItem) -> Iterator[PriceRow]:
    for name, price, since in item.linux_prices():
        time = parse_time("effectiveDate", since) if since else 0
        name, price = fields.instance_type("instanceType", name), fields.price("pricePerUnit", str(price))
        yield PriceRow(time, Market.ON_DEMAND, name, "", price)
