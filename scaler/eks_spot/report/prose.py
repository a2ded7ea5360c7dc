"""Wrapped lines, commands, amounts and long lists."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence

from rich.console import Console

from eks_spot.model.errors import listed
from eks_spot.model.prices import HOURS_A_MONTH


def say(console: Console, text: str, lead: str = "") -> None:
    """Hangs from `lead`. A name is never split, so that it can be copied."""
    lines = textwrap.wrap(
        text,
        max(console.width, len(lead) + 20),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
    console.print(printable("\n".join(lines)), soft_wrap=True)


def say_command(console: Console, words: Sequence[str], indent: int) -> None:
    """Continued with backslashes, so that its lines paste as one command."""
    console.print(printable("\n".join(_command_lines(words, indent, console.width))), soft_wrap=True)


def _command_lines(words: Sequence[str], indent: int, width: int) -> Iterator[str]:
    room, line = max(width, 40) - len(" \\"), " " * (indent - 1)
    for word in words:
        if len(line) + 1 + len(shlex.quote(word)) > room:
            yield f"{line} \\"
            line = " " * (indent + 1)
        line += " "
        # A word goes on at the very start of the next line, since a space would end it.
        while len(line) + len(shlex.quote(word)) > room:
            size = next(size for size in range(room, 0, -1) if len(line) + len(shlex.quote(word[:size])) <= room)
            size = word.rfind(",", 0, size) + 1 or size
            yield f"{line}{shlex.quote(word[:size])}\\"
            line, word = "", word[size:]
        line += shlex.quote(word)
    yield line


def printable(text: str) -> str:
    """A cluster's text must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_of(names: Sequence[str], most: int) -> list[str]:
    """One name takes no more room than saying that it was left out."""
    return list(names) if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]


def some_of(names: Sequence[str], most: int) -> str:
    return listed(first_of(names, most))


def a_month(usd_per_hour: float) -> str:
    return f"${usd_per_hour * HOURS_A_MONTH:,.2f} a month"


def rounded(dollars: float) -> float:
    return round(dollars, 6) + 0.0  # adding zero turns -0.0 into 0.0
