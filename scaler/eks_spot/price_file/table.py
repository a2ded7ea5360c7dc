"""Prices as CSV."""

import re
from collections.abc import Iterable
from decimal import Decimal

from eks_spot.csv_file import Cells, rows_in
from eks_spot.files import reading
from eks_spot.model.errors import BadInput, one_of
from eks_spot.model.groups import Market
from eks_spot.model.price_rows import PriceRow
from eks_spot.model.times import date_orders, parse_time, time_text
from eks_spot.price_file import fields

COLUMNS = ("time", "zone", "instance_type", "market", "usd_per_hour")


def prices_csv(rows: Iterable[PriceRow]) -> str:
    lines = (
        f"{time_text(row.time)},{row.zone},{row.instance_type},{row.market},{Decimal(str(row.price)):f}\n"
        for row in rows
    )
    return ",".join(COLUMNS) + "\n" + "".join(lines)


def rows_of_table(text: str) -> list[PriceRow]:
    if text.startswith(("SPOTPRICEHISTORY\t", "SpotPriceHistory:")):
        raise BadInput("is the AWS CLI's text or YAML; run that command again with --output json")
    first_lines: dict[str, int] = {}

    def undated(cells: Cells) -> tuple[str, tuple[Market, str, str, float]]:
        first_lines.setdefault(cells["time"], cells.line)
        return cells["time"], _priced_pool(cells)

    # The times come last, since a later row may show whether the day or the month is first.
    rows, times, orders = list(rows_in(text, COLUMNS, undated)), {}, date_orders(first_lines)
    for written, line in first_lines.items():
        with reading(f"line {line}"):
            times[written] = parse_time("time", written, orders)
    return [PriceRow(times[written], *rest) for written, rest in rows]


def _priced_pool(cells: Cells) -> tuple[Market, str, str, float]:
    market = one_of(Market, "market", re.sub(r"on[ _]?demand", "on-demand", cells["market"].lower()))
    return (
        market,
        fields.instance_type("instance_type", cells["instance_type"]),
        fields.zone("zone", cells["zone"]) if market is Market.SPOT else "",
        fields.price("usd_per_hour", cells["usd_per_hour"]),
    )
