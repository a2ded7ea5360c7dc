"""Reading once what all of a workload's replicas have in common."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import msgspec

Parts = ParamSpec("Parts")
Read = TypeVar("Read")

_MOST_KEPT = 16384


def once_if_alike(read: Callable[Parts, Read]) -> Callable[Parts, Read]:
    """Like functools.cache, for wire structs. They cannot be hashed, but are quick to encode."""
    known: dict[bytes, Read] = {}

    @wraps(read)
    def reader(*parts: Parts.args, **named: Parts.kwargs) -> Read:
        if (found := known.get(key := msgspec.json.encode((parts, named)))) is None:
            if len(known) >= _MOST_KEPT:
                known.clear()
            found = known[key] = read(*parts, **named)
        return found

    return reader
