"""How every table and line is printed."""

import os
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from eks_spot.report.prose import printable


def new_console() -> Console:
    # Names and details come from the user's cluster, and must not be read as markup.
    return Console(
        markup=False, emoji=False, highlight=False, color_system=None if os.environ.get("NO_COLOR") else "auto"
    )


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], numbers: Sequence[str] = ()) -> Table:
    columns = (Column(header, justify="right" if header in numbers else "left", overflow="fold") for header in headers)
    result = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        result.add_row(*(printable(str(cell)) for cell in row))
    return result
