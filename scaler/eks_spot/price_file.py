"""Prices from a CSV file."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from eks_spot.files import parse_time, read_bytes, reading
from eks_spot.model.errors import BadInput, listed, one_of
from eks_spot.model.groups import Market
from eks_spot.model.prices import Prices

COLUMNS = ("time", "zone", "instance_type", "market", "usd_per_hour")


class _Row(NamedTuple):
    time: float
    market: Market
    instance_type: str
    zone: str
    price: float


class PriceHistory:
    """A file's prices as time goes on. Of the past it keeps only what still holds, as the file may be large."""

    def __init__(self, path: Path) -> None:
        with reading(path):
            rows = sorted(_rows(read_bytes(path).decode("utf-8-sig")), key=lambda row: row.time)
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


def read_prices(path: Path, now: float) -> Prices:
    return PriceHistory(path).advanced_to(now)


def _rows(text: str) -> Iterator[_Row]:
    lines = list(io.StringIO(text, newline=""))
    start, delimiter, header = _find_header(lines)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=delimiter != "\t")
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                with reading(f"line {start + 1 + reader.line_num}"):
                    if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
                        raise BadInput(f"has {len(cells)} cells where the header has {len(header)}")
                    yield _row({name: cell.strip() for name, cell in zip(header, cells, strict=False)})
    except csv.Error as error:
        raise BadInput(f"line {start + 1 + reader.line_num}: {error}") from error


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Spreadsheets put titles above it, and use semicolons where the decimal mark is a comma."""
    missing = list(COLUMNS)
    for number, line in enumerate(lines[:20]):
        for delimiter in ",;\t":
            names = [re.sub(r"[ -]+", "_", cell.strip().strip('"').strip().lower()) for cell in line.split(delimiter)]
            missing = min(missing, [column for column in COLUMNS if column not in names], key=len)
            if not missing:
                if twice := [column for column in COLUMNS if names.count(column) > 1]:
                    raise BadInput(f"has two columns named {twice[0]}; remove one")
                while not names[-1]:
                    names.pop()
                return number, delimiter, names
    raise BadInput(f"has no column {listed(missing, 'or')}; the header is {','.join(COLUMNS)}")


def _row(cells: Mapping[str, str]) -> _Row:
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
    return _Row(time, market, cells["instance_type"].lower(), cells["zone"].lower(), float(number))
