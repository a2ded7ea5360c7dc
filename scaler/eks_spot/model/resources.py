"""Amounts of what a node offers and a pod asks for, in whole units."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from eks_spot.model import keys
from eks_spot.model.errors import BadInput

MIB = 2**20
GIB = 2**30
RESOURCE_NAMES = ("cpu", "memory", "ephemeral-storage", keys.GPU, "pods")
"""Kubernetes' names for the fields of Resources, in their order."""

Quantity = str | int | float
Extras = tuple[tuple[str, int], ...]
"""Amounts of the rarer resources, such as huge pages and devices, by name."""

_QUANTITY = re.compile(r"\+?((?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,10})?)([KMGTPE]i|[numkMGTPE]?)", re.ASCII)
_LARGEST = Decimal(2**63 - 1)
_SUFFIXES = {
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
    **{letter: Decimal(1000) ** power for power, letter in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
}


@lru_cache(maxsize=4096)
def parse_quantity(name: str, quantity: Quantity) -> int:
    """Millicores for cpu, and bytes or a count for the rest; rounded up, as the scheduler does."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if not match:
        raise BadInput(f"{name} is {quantity!r}; write a Kubernetes quantity such as 500m, 2 or 4Gi")
    # The API server lets in 1e999, which no float holds.
    number = min(Decimal(match[1]), _LARGEST)
    return math.ceil(number * _SUFFIXES[match[2]] * (1000 if name.rpartition(".")[2] == "cpu" else 1))


def parse_amounts(quantities: Mapping[str, Quantity]) -> Counter[str]:
    return Counter({name: parse_quantity(name, quantity) for name, quantity in quantities.items()})


def extras_among(amounts: Mapping[str, int]) -> Extras:
    return tuple(sorted((name, amount) for name, amount in amounts.items() if amount and name not in RESOURCE_NAMES))


class Resources(NamedTuple):
    cpu: int = 0
    """Millicores."""
    memory: int = 0
    storage: int = 0
    gpus: int = 0
    pods: int = 0

    @staticmethod
    def parse(quantities: Mapping[str, Quantity]) -> "Resources":
        return Resources(*(parse_quantity(name, quantities.get(name, 0)) for name in RESOURCE_NAMES))

    @staticmethod
    def among(amounts: Mapping[str, int]) -> "Resources":
        return Resources(*(amounts.get(name, 0) for name in RESOURCE_NAMES))

    def quantities(self) -> dict[str, str]:
        """The reverse of parse, for amounts in whole MiB."""
        written = (f"{self.cpu}m", f"{self.memory // MIB}Mi", f"{self.storage // MIB}Mi", self.gpus, self.pods)
        return {name: str(text) for name, text, amount in zip(RESOURCE_NAMES, written, self, strict=True) if amount}

    # The three that the planner calls most are written out, which is several times as fast as a loop.
    def plus(self, other: "Resources") -> "Resources":
        a, b, c, d, e = self
        v, w, x, y, z = other
        return tuple.__new__(Resources, (a + v, b + w, c + x, d + y, e + z))

    def minus(self, other: "Resources") -> "Resources":
        """Never below zero: an overdrawn resource only stops the pods that ask for it."""
        a, b, c, d, e = self
        v, w, x, y, z = other
        left = a - v, b - w, c - x, d - y, e - z
        overdrawn = a < v or b < w or c < x or d < y or e < z
        return tuple.__new__(Resources, [max(each, 0) for each in left] if overdrawn else left)

    def fits_in(self, room: "Resources") -> bool:
        return (
            self.cpu <= room.cpu
            and self.memory <= room.memory
            and self.pods <= room.pods
            and self.storage <= room.storage
            and self.gpus <= room.gpus
        )

    def times(self, count: int) -> "Resources":
        return Resources(*(amount * count for amount in self))

    def at_least(self, other: "Resources") -> "Resources":
        return Resources(*map(max, self, other))

    def share_of(self, whole: "Resources") -> float:
        """The largest part that this takes of any one resource."""
        return max((part / size for part, size in zip(self, whole, strict=True) if size), default=0.0)

    @property
    def size(self) -> float:
        """In vCPUs, to compare unlike things. By AWS's list prices a vCPU is worth about 10 GiB, and a GPU 10 vCPUs."""
        return self.cpu / 1000 + self.memory / (10 * GIB) + self.gpus * 10


def total(amounts: Iterable[Resources]) -> Resources:
    return Resources(*map(sum, zip(*amounts, strict=True)))
