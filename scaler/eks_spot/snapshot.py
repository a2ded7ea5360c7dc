"""Reading a snapshot folder."""

from pathlib import Path

import msgspec

from eks_spot.aws.group_descriptions import read_groups
from eks_spot.files import parse_time, read_documents, reading
from eks_spot.kube import wire
from eks_spot.kube.objects import cluster_of
from eks_spot.kube.priorities import Priorities, read_priorities
from eks_spot.listing import kind_named, read_items
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.model.tiers import Tiers
from eks_spot.price_file import read_prices

VERSION = 1


class _Header(msgspec.Struct):
    version: int
    taken_at: str


def read_snapshot(folder: Path) -> Snapshot:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder; give the folder that holds snapshot.json")
    with reading(path := _find(folder, "snapshot.json")):
        header = msgspec.convert(_only_document(path), _Header, strict=False)
        if header.version != VERSION:
            raise BadInput(f"version is {header.version}, and this release reads {VERSION}; upgrade pulumi-eks-spot")
        now = parse_time("taken_at", header.taken_at)
    with reading(path := _find(folder, "groups.json")):
        groups = read_groups(_only_document(path))
    with reading(path := _find(folder, "cluster.json", "cluster.yaml", "cluster.yml")):
        cluster, state, priorities = _read_cluster(path)
    prices = read_prices(prices_path(folder), now)
    groups = Tiers.optional(priorities.tiers if priorities else "").applied_to(groups)
    text = priorities.text if priorities else None
    return Snapshot(now=now, cluster=cluster, groups=groups, prices=prices, state=state, priorities=text)


def prices_path(folder: Path) -> Path:
    return _find(folder, "prices.csv")


def _find(folder: Path, *names: str) -> Path:
    found = [path for name in names for path in (folder / name, folder / f"{name}.gz") if path.exists()]
    if not found:
        raise BadInput(f"{folder} has no {listed(names, 'or')}, gzipped or not; a snapshot needs one")
    if len(found) > 1:
        raise BadInput(f"{folder} has {listed(path.name for path in found)}; remove all but one")
    return found[0]


def _only_document(path: Path) -> object:
    return next(iter(read_documents(path)), None)


def _read_cluster(path: Path) -> tuple[Cluster, State, Priorities | None]:
    # By identity, so that an object which two pasted listings both hold counts once.
    objects = {}
    state, priorities = State(), None
    for item in read_items(path):
        name, namespace = item.metadata.name, item.metadata.namespace
        with reading(f"{item.kind} {name}"):
            if kind := kind_named(item.kind):
                objects[kind.path, namespace, name] = kind.read(item.as_a(kind.wire_type, strict=False))
            elif (item.kind, name) == ("ConfigMap", keys.STATE_CONFIG_MAP):
                state = State.load(item.as_a(wire.ConfigMap).data.get(keys.STATE_KEY, ""))
            elif (item.kind, name) == ("ConfigMap", keys.PRIORITY_CONFIG_MAP):
                priorities = read_priorities(item.as_a(wire.ConfigMap))
    return cluster_of(objects.values()), state, priorities
