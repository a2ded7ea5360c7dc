"""Files that say when a zone had spot capacity, in the form of SkyPilot's spot traces."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from eks_spot.files import read_document, reading
from eks_spot.model.errors import BadInput
from eks_spot.model.trace import Availability

_ZONE = re.compile(r"(?<![a-z])[a-z]{2}(?:-gov)?-[a-z]+-[0-9][a-z](?![a-z])")
_FORM = '{"metadata": {"gap_seconds": 60}, "data": [1, 1, 0]}'


class _Metadata(msgspec.Struct):
    gap_seconds: Annotated[float, msgspec.Meta(ge=1, le=86_400 * 366)]


class _File(msgspec.Struct):
    metadata: _Metadata
    data: Annotated[list[Annotated[int, msgspec.Meta(ge=0)] | bool], msgspec.Meta(min_length=1)]
    """How many instances could be had at each step."""


def read_availability(path: Path) -> Availability:
    with reading(path):
        try:
            file = msgspec.convert(read_document(path), _File, strict=False)
        except msgspec.ValidationError as error:
            raise BadInput(f"{error}; write it as in {_FORM}") from error
    return Availability(file.metadata.gap_seconds, tuple(map(bool, file.data)))


def availability_by_zone(assignments: Sequence[str]) -> dict[str, Availability]:
    """Each is ZONE=FILE, or a FILE whose name holds its zone."""
    found = {}
    for assignment in assignments:
        zone, equals, file = assignment.partition("=")
        if not equals or os.path.exists(assignment):  # noqa: PTH110, as Path's raises on a long name
            named, file = set(_ZONE.findall(Path(assignment).name.lower())), assignment
            if len(named) != 1:
                raise BadInput(f"--availability is {assignment!r}, which names no one zone; write ZONE=FILE")
            zone = named.pop()
        if (zone := zone.strip().lower()) in found:
            raise BadInput(f"--availability has {zone} twice; give one file for each zone")
        found[zone] = read_availability(Path(os.path.expanduser(file)))  # noqa: PTH111, and on an unknown user
    return dict(sorted(found.items()))
