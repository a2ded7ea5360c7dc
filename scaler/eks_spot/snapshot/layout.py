"""The files of a snapshot, and the reading of those that every command needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from eks_spot.files import parse_time, read_document, read_pages, reading
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.groups import Market

VERSION = 1
HEADER, GROUPS, PRICES = "snapshot.json", "groups.json", "prices.csv"
CLUSTER = "cluster.json"
CLUSTER_NAMES = (CLUSTER, "cluster.yaml", "cluster.yml")

Record = TypeVar("Record")


class _Versioned(Struct):
    version: int


class Header(_Versioned):
    taken_at: str
    cluster: str = ""
    region: str = ""
    all_prices_of: tuple[Market, ...] = ()
    """The markets in which a type with no price is known not to be offered."""


def present(folder: Path, *names: str) -> list[Path]:
    return [path for name in names for path in (folder / name, folder / f"{name}.gz") if path.exists()]


def find(folder: Path, *names: str) -> Path:
    found = present(folder, *names)
    if not found:
        raise BadInput(f"{folder} has no {listed(names, 'or')}, gzipped or not; a snapshot needs one")
    if len(found) > 1:
        raise BadInput(f"{folder} has {listed(path.name for path in found)}; remove all but one")
    return found[0]


def read_header(folder: Path) -> tuple[Header, float]:
    """With the time at which it was taken."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder; give the folder that holds {HEADER}")
    with reading(path := find(folder, HEADER)):
        header = read_versioned(path, Header, VERSION)
        return header, parse_time("taken_at", header.taken_at)


def read_versioned(path: Path, kind: type[Record], known: int) -> Record:
    if (version := msgspec.convert(document := read_document(path), _Versioned, strict=False).version) != known:
        raise BadInput(f"version is {version}, and this release reads {known}; upgrade pulumi-eks-spot")
    return msgspec.convert(document, kind, strict=False)


@contextmanager
def group_descriptions(folder: Path) -> Iterator[dict[str, list[object]]]:
    """As one reply. An error that they cause within the block names their file."""
    with reading(path := find(folder, GROUPS)):
        yield read_pages(path, "AutoScalingGroups", "AutoScalingGroupName")
