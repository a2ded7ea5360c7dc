"""Rows from a CSV file, as people and spreadsheets save one."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from eks_spot.files import read_bytes, reading
from eks_spot.model.errors import BadInput, listed

MOST_MIB = 256

Row = TypeVar("Row")


class Cells(dict[str, str]):
    """One row's, by column."""

    decimal_comma = False
    """Spreadsheets part cells with semicolons where the decimal mark is a comma."""


def read_rows(
    path: Path, columns: Sequence[str], convert: Callable[[Cells], Row], optional: Collection[str] = ()
) -> list[Row]:
    """An optional column may be left out. An error from `convert` gets the file's name and the line's number."""
    with reading(path):
        lines = list(io.StringIO(read_bytes(path, MOST_MIB).decode("utf-8-sig"), newline=""))
        return list(_rows(lines, columns, convert, optional))


def _rows(
    lines: list[str], columns: Sequence[str], convert: Callable[[Cells], Row], optional: Collection[str]
) -> Iterator[Row]:
    start, delimiter, header = _find_header(lines, columns, optional)
    # A row that is typed may stop short of the optional cells at its end.
    fewest = max(place for place, name in enumerate(header, 1) if name not in optional)
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=delimiter != "\t")
    try:
        for texts in reader:
            if any(text.strip() for text in texts):
                if len(texts) < fewest or any(text.strip() for text in texts[len(header) :]):
                    raise BadInput(f"has {len(texts)} cells where the header has {len(header)}")
                cells = Cells((name, "") for name in optional)
                cells.update(zip(header, map(str.strip, texts), strict=False))
                cells.decimal_comma = delimiter == ";"
                yield convert(cells)
    except (csv.Error, ValueError) as error:
        raise BadInput(f"line {start + 1 + reader.line_num}: {error}") from error


def _find_header(lines: list[str], columns: Sequence[str], optional: Collection[str]) -> tuple[int, str, list[str]]:
    """Spreadsheets put titles above it."""
    missing = needed = [column for column in columns if column not in optional]
    for number, line in enumerate(lines[:20]):
        for delimiter in ",;\t":
            names = [re.sub(r"[ -]+", "_", cell.strip().strip('"').strip().lower()) for cell in line.split(delimiter)]
            missing = min(missing, [column for column in needed if column not in names], key=len)
            if not missing:
                if twice := [column for column in columns if names.count(column) > 1]:
                    raise BadInput(f"has two columns named {twice[0]}; remove one")
                while not names[-1]:
                    names.pop()
                # It may be a slip for the optional one, whose values would then be lost without a word.
                absent = [column for column in optional if column not in names]
                if absent and (others := [name for name in names if name and name not in columns]):
                    raise BadInput(f"has a column {others[0]!r} and no {listed(absent, 'or')}; rename it, or add that")
                return number, delimiter, names
    raise BadInput(f"has no column {listed(missing, 'or')}; the header is {','.join(columns)}")
