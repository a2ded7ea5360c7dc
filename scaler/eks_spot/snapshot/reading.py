"""Reading a snapshot folder."""

import logging
from pathlib import Path

from msgspec.structs import replace

from eks_spot.aws.group_descriptions import read_groups
from eks_spot.aws.outlines import read_outlines
from eks_spot.files import reading
from eks_spot.kube import wire
from eks_spot.kube.objects import KINDS, cluster_of
from eks_spot.kube.priorities import Priorities, read_priorities
from eks_spot.listing import read_items
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster
from eks_spot.model.errors import BadInput
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.model.tiers import Tiers
from eks_spot.price_file import read_prices
from eks_spot.snapshot import layout
from eks_spot.snapshot.inference import completed

log = logging.getLogger(__name__)


def read_snapshot(folder: Path, *, inferring: bool = True, price_file: Path | None = None) -> Snapshot:
    """Without `inferring`, its groups are as a running scaler sees them."""
    header, now = layout.read_header(folder)
    with layout.group_descriptions(folder) as reply:
        groups, outlines = read_groups(reply), read_outlines(reply)
    with reading(path := layout.find(folder, *layout.CLUSTER_NAMES)):
        cluster, state, priorities = _read_cluster(path)
    if inferring:
        groups = [completed(group, outlines[group.name], cluster) for group in groups]
    prices = read_prices(price_file or prices_path(folder), now)
    return Snapshot(
        now=now,
        name=header.cluster,
        cluster=cluster,
        groups=_tiers(priorities).applied_to(groups),
        prices=prices if price_file else replace(prices, complete=frozenset(header.all_prices_of)),
        state=state,
        priorities=priorities.text if priorities else None,
    )


def prices_path(folder: Path) -> Path:
    return layout.find(folder, layout.PRICES)


def _tiers(priorities: Priorities | None) -> Tiers:
    try:
        return Tiers.optional(priorities.tiers if priorities else "")
    except BadInput as error:
        log.warning("The priorities in ConfigMap %s are ignored: %s", keys.PRIORITY_CONFIG_MAP, error)
        return Tiers()


def _read_cluster(path: Path) -> tuple[Cluster, State, Priorities | None]:
    # By identity, so that an object which two pasted listings both hold counts once.
    objects = {}
    state, priorities = State(), None
    for item in read_items(path):
        name, namespace = item.metadata.name, item.metadata.namespace
        with reading(f"{item.kind} {name}"):
            if kind := KINDS.get(item.kind):
                objects[kind.path, namespace, name] = kind.read(item.as_a(kind.wire_type, strict=False))
            elif (item.kind, name) == ("ConfigMap", keys.STATE_CONFIG_MAP):
                state = State.load(item.as_a(wire.ConfigMap).data.get(keys.STATE_KEY, ""))
            elif (item.kind, name) == ("ConfigMap", keys.PRIORITY_CONFIG_MAP):
                priorities = read_priorities(item.as_a(wire.ConfigMap))
    return cluster_of(objects.values()), state, priorities
