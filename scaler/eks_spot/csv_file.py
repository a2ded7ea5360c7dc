"""Rows of CSV, as people and spreadsheets save it."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from inspect import GEN_CLOSED, getgeneratorstate
from itertools import islice
from typing import TypeVar

from eks_spot.files import limits
from eks_spot.model.errors import BadInput, listed

_MOST_TITLE_LINES = 100

Row = TypeVar("Row")


class Cells(dict[str, str]):
    """One row's, by column."""

    line = 0
    decimal_comma = False
    """Spreadsheets part cells with semicolons where the decimal mark is a comma."""


def rows_in(
    text: str, columns: Sequence[str], convert: Callable[[Cells], Row], optional: Collection[str] = ()
) -> Iterator[Row]:
    """An optional column may be left out. An error from `convert` gets the line's number."""
    lines = (found[0] for found in re.finditer(r".+\n?|\n", text))
    start, delimiter, header = _find_header(lines, columns, optional)
    places = {name: place for place, name in enumerate(header) if name in columns}
    # A row that is typed may stop short of the optional cells at its end.
    fewest = max(place for place, name in enumerate(header, 1) if name not in optional)
    reader = csv.reader(map(_checked, lines), delimiter=delimiter, skipinitialspace=delimiter != "\t")
    line = start + 1
    try:
        for texts in reader:
            if getgeneratorstate(lines) == GEN_CLOSED:  # the reader has looked beyond the last line
                raise csv.Error("a cell takes in all the lines that follow")
            if "".join(texts).strip() and not _repeats(header, texts):
                if len(texts) < fewest or "".join(texts[len(header) :]).strip():
                    raise BadInput(f"has {len(texts)} cells where the header has {len(header)}; mend or remove it")
                cells = Cells((name, "") for name in optional)
                cells.update((name, _cell(name, texts[at])) for name, at in places.items() if at < len(texts))
                cells.line, cells.decimal_comma = line, delimiter == ";"
                yield convert(cells)
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"line {line}: {error}; close the quotation mark") from error
    except ValueError as error:
        raise BadInput(f"line {line}: {error}") from error


def _checked(line: str) -> str:
    if len(line) > limits.LINE_CHARACTERS:
        raise BadInput(f"has a line of more than {limits.LINE_CHARACTERS:,} characters, which is the limit")
    return line


def _cell(column: str, text: str) -> str:
    if len(text) > limits.CELL_CHARACTERS:
        raise BadInput(f"{column} has more than {limits.CELL_CHARACTERS:,} characters, which is the limit")
    return text.strip()


def _repeats(header: Sequence[str], texts: Sequence[str]) -> bool:
    """As where two files were joined."""
    return len(texts) >= len(header) and all(_bare(a) == _bare(b) for a, b in zip(header, texts, strict=False))


def _bare(name: str) -> str:
    """The same for instance_type, InstanceType and "Instance type"."""
    return re.sub(r"[\W_]+", "", name.lower())


def _find_header(lines: Iterator[str], columns: Sequence[str], optional: Collection[str]) -> tuple[int, str, list[str]]:
    """Its line, the delimiter, and the names. Spreadsheets put titles above it."""
    known = {_bare(column): column for column in columns}
    missing = needed = [column for column in columns if column not in optional]
    for number, line in enumerate(map(_checked, islice(lines, _MOST_TITLE_LINES)), 1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"))
            names = [known.get(_bare(cell), cell.strip()) for cell in cells]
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
