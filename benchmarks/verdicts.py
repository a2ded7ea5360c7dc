"""Tables whose rows are printed as they are measured, each with the targets that it misses."""

import sys
from collections.abc import Iterable, Sequence


class Verdicts:
    def __init__(self) -> None:
        self.misses = 0
        self._columns: Sequence[str] = ()

    def table(self, title: str, *columns: str) -> None:
        """A column is as wide as its heading, spaces included. Those that end in a space are set to the left."""
        self._columns = columns
        self.say(f"\n{title}\n{'  '.join(columns)}  verdict")

    def row(self, cells: Sequence[object], misses: Iterable[str]) -> None:
        texts = (
            f"{cell!s:{'<' if column.endswith(' ') else '>'}{len(column)}}"
            for cell, column in zip(cells, self._columns, strict=True)
        )
        self.judge("  ".join(texts), misses)

    def judge(self, text: str, misses: Iterable[str]) -> None:
        found = list(misses)
        self.misses += len(found)
        self.say(f"{text}  {'MISS: ' + '; '.join(found) if found else 'ok'}")

    @staticmethod
    def say(text: str) -> None:
        sys.stdout.write(f"{text}\n")
        sys.stdout.flush()
