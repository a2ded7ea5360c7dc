"""A group's place in the order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

_STEP = 10


@dataclass(frozen=True, slots=True)
class Rank:
    name: str
    priority: int
    reason: str
    price: float | None = None
    """What a launch was taken to cost, in dollars an hour."""
    pattern: str = ""
    """Given if it stands for all the groups that this matches."""


def numbered(tiers: Iterable[Sequence[Rank]]) -> list[Rank]:
    """The best tier comes first."""
    filled = [tier for tier in tiers if tier]
    return [
        replace(rank, priority=(len(filled) - place) * _STEP)
        for place, tier in enumerate(filled)
        for rank in sorted(tier, key=lambda rank: rank.name)
    ]
