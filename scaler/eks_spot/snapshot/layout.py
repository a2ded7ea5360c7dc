"""The files of a snapshot, and its header."""

from pathlib import Path

from msgspec import Struct

from eks_spot.model.groups import Market

VERSION = 1
HEADER, GROUPS, PRICES = "snapshot.json", "groups.json", "prices.csv"
CLUSTER = "cluster.json"
CLUSTER_NAMES = (CLUSTER, "cluster.yaml", "cluster.yml")


class Header(Struct):
    version: int
    taken_at: str
    cluster: str = ""
    region: str = ""
    all_prices_of: tuple[Market, ...] = ()
    """The markets in which a type with no price is known not to be offered."""


def present(folder: Path, *names: str) -> list[Path]:
    return [path for name in names for path in (folder / name, folder / f"{name}.gz") if path.exists()]
