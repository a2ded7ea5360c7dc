"""A progress bar on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn


@contextmanager
def progress_bar(steps: int) -> Iterator[Callable[[str, float], None]]:
    """Gives a function to call with a step's name and its share done. Only a terminal shows anything."""
    shares: dict[str, float] = {}
    columns = TextColumn("{task.description:<10}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=steps)

        def note(step: str, share: float) -> None:
            shares[step] = share
            bar.update(task, description=step, completed=sum(shares.values()))

        yield note
