"""Facts about EC2 instance types, from a table in the package."""

import csv
import difflib
import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from eks_spot.model.errors import BadInput, listed

TABLE = Path(__file__).with_name("instance_types.csv")
UNLISTED = 1_000_000
"""The edition of a type that only AWS knows of."""


class Architecture(StrEnum):
    X86_64 = "x86_64"
    ARM64 = "arm64"

    @property
    def in_kubernetes(self) -> str:
        return "amd64" if self is Architecture.X86_64 else "arm64"


class Trait(StrEnum):
    """What sets a type apart from the plain c, m, r and g families. Such types stay out unless asked for."""

    BURSTABLE = "burstable"
    FLEX = "flex"
    METAL = "metal"
    ACCELERATOR = "accelerator"
    STORAGE = "storage"
    OLD = "old"
    P_FAMILY = "p-family"
    SPECIALISED = "specialised"


class InstanceType(Struct, frozen=True, kw_only=True):
    name: str
    vcpus: int
    memory_mib: int
    architecture: Architecture
    gpus: int = 0
    """Whole NVIDIA GPUs. Any other device makes it an accelerator."""
    gpu_model: str = ""
    gpu_memory_mib: int = 0
    """Of one GPU."""
    interfaces: int
    """On the default network card, the only one that pods get addresses from."""
    addresses_per_interface: int
    spot: bool = True
    burstable: bool = False
    metal: bool = False
    xen: bool = False
    edition: int = UNLISTED
    """Of the table that first had it. Older types settle a shape's size and name, so a newer table renames nothing."""

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]

    @property
    def generation(self) -> int:
        # AWS's CurrentGeneration flag is false for c5, m6i and g5, which make up much of the spot market.
        digits = re.match(r"[a-z]+(\d+)", self.name)
        return int(digits[1]) if digits else 0

    @property
    def traits(self) -> frozenset[Trait]:
        series = re.split(r"[\d-]", self.name)[0]
        general = series in ("a", "c", "m", "r")
        accelerator = not self.gpus and series in ("dl", "f", "g", "gr", "inf", "p", "trn", "vt")
        storage = series in ("d", "h", "i", "im", "is")
        found = {
            Trait.BURSTABLE: self.burstable,
            Trait.FLEX: self.family.endswith("-flex"),
            Trait.METAL: self.metal,
            Trait.ACCELERATOR: accelerator,
            Trait.STORAGE: storage,
            Trait.OLD: self.xen or (general and self.generation < 5),
            Trait.P_FAMILY: series == "p",
            Trait.SPECIALISED: not (general or accelerator or storage or self.burstable or self.gpus),
        }
        return frozenset(trait for trait, present in found.items() if present)

    @property
    def runs_al2023(self) -> bool:
        return self.family not in ("a1", "g2", "g3", "g3s", "p2") and not self.family.startswith("mac")


Lookup = Callable[[str], InstanceType]
"""Asks AWS about a type that the table lacks. It raises Unavailable if AWS has no answer."""


@cache
def known_types() -> Mapping[str, InstanceType]:
    with TABLE.open(encoding="utf-8", newline="") as table:
        rows = msgspec.convert(list(csv.DictReader(table)), list[InstanceType], strict=False)
    return {row.name: row for row in rows}


def unknown_type(field: str, name: str, answer: str) -> BadInput:
    near = difflib.get_close_matches(name, known_types(), n=2)
    remedy = f"did you mean {listed(near, 'or')}?" if near else "write a name such as m6i.xlarge"
    return BadInput(f"{field} has {name!r}, which is not a known instance type{answer}; {remedy}")
