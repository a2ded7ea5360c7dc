"""Reads settings by name. The command line, the components and groups' tags all come through here."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from eks_spot.model.errors import BadInput, listed

_LONGEST = 4096
_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"
"""The byte-order mark, which comes unseen with what is pasted from a file."""


@dataclass(frozen=True, slots=True)
class PerCluster:
    """Marks a field that users may set, and says how its text is read."""

    read: Callable[[str], Any]


class PerPool(PerCluster):
    """A pool may override it, too."""


def read_settings(
    written: Iterable[tuple[str, str]], known: Mapping[str, PerCluster], where: str, *, of_pool: bool = False
) -> dict[str, Any]:
    """Values by field. For messages, `where` says where the user wrote a name, with {} in its place."""
    allowed = [name for name, setting in known.items() if isinstance(setting, PerPool) or not of_pool]
    values = {}
    for spelling, text in written:
        name, field = field_name(spelling), where.format(spelling)
        if len(spelling) + len(text) > _LONGEST:
            raise BadInput(f"{field:.80} has more than {_LONGEST:,} characters, which is the limit")
        try:
            if name not in known:
                raise BadInput(f"there is no such setting; {_suggestion(name, known, allowed)}")
            if name not in allowed:
                raise BadInput("that is a setting of the whole cluster; give it to the scaler, not to a pool")
            if name in values:
                raise BadInput("that setting is given twice; give it once, with commas between the items of a list")
            if of_pool and re.fullmatch(r"[^,:]*[0-9],[0-9][^:]*", text):
                raise BadInput("a pool's settings become tags, in which a comma parts a list; write a decimal point")
            values[name] = known[name].read(text.replace(_MARK, "").strip())
        except BadInput as remedy:
            raise BadInput(f"{field} is {text!r}; {remedy}") from None
    return values


def field_name(spelling: str) -> str:
    """The same for max-moves-per-hour, maxMovesPerHour and MAX_MOVES_PER_HOUR."""
    return re.sub(r"[-\s]+|(?<=[a-z])(?=[A-Z])", "_", spelling.replace(_MARK, "").strip()).lower()


def _suggestion(name: str, known: Iterable[str], allowed: Iterable[str]) -> str:
    nearest = get_close_matches(name, known, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"use {listed(allowed, 'or')}"
