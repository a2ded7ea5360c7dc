"""A cluster as it would be with the product's general pool, for those who have yet to install anything."""

from collections import Counter
from dataclasses import replace

from msgspec import structs

from eks_spot.catalog.pool_layout import DEFAULT_MAX_NODES, DEFAULT_ZONE_COUNT
from eks_spot.conditions.default_groups import general_pool
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Market
from eks_spot.model.snapshot import Snapshot


def as_installed(snapshot: Snapshot) -> Snapshot:
    """With the pool in its most used zones, with room for twice its nodes, and with AZRebalance suspended."""
    if ours := next((group for group in snapshot.groups if group.pool), None):
        raise BadInput(f"--as-installed is for a cluster with no pool yet, and this has {ours.pool!r}; leave it out")
    if not snapshot.groups:
        raise BadInput("--as-installed puts a pool beside the cluster's groups, and none is found; leave it out")
    used = Counter(zone for group in snapshot.groups for zone in (*group.zones, *(each.zone for each in group.members)))
    zones = sorted(zone for zone, _ in used.most_common(DEFAULT_ZONE_COUNT))
    pool = []
    for group in general_pool(zones, max(DEFAULT_MAX_NODES, 2 * len(snapshot.members))):
        types = tuple(name for name in group.types if snapshot.prices.of_type(name, group.zones[0], group.market))
        if types and group.name not in snapshot.group_named:
            pool.append(structs.replace(group, types=types))
    if not any(group.market is Market.SPOT for group in pool):
        raise BadInput("--as-installed lacks spot prices for the general pool; give --prices from `eks-spot prices`")
    theirs = (structs.replace(group, rebalances_zones=False) for group in snapshot.groups)
    return replace(snapshot, groups=[*theirs, *pool])
