"""Wrapped lines, amounts and long lists."""

import textwrap
from collections.abc import Sequence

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
    console.print("\n".join(lines), soft_wrap=True)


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
