"""A file of prices: a table, or what the AWS CLI prints."""

import re
from pathlib import Path

from eks_spot.files import read_text, reading
from eks_spot.model.price_rows import PriceHistory, PriceRow, price_rows
from eks_spot.model.prices import Prices
from eks_spot.price_file.json_forms import prices_json, rows_of_json
from eks_spot.price_file.table import COLUMNS, prices_csv, rows_of_table

__all__ = [
    "COLUMNS",
    "PriceHistory",
    "PriceRow",
    "price_rows",
    "prices_csv",
    "prices_json",
    "read_price_rows",
    "read_prices",
]

_JSON = re.compile(r'\s*(\{|\[\s*[]\[{"])|.{0,1000}"(SpotPriceHistory|PriceList)"\s*:', re.DOTALL)
"""Also under a prompt or a comment that was copied with it, which the message then points at."""


def read_price_rows(path: Path) -> list[PriceRow]:
    """The oldest first. The file's name says nothing, since a snapshot's and the sidecar's are always prices.csv."""
    with reading(path):
        text = read_text(path)
        return sorted(rows_of_json(text) if _JSON.match(text) else rows_of_table(text), key=lambda row: row.time)


def read_prices(path: Path, now: float) -> Prices:
    return PriceHistory(read_price_rows(path)).advanced_to(now)
