"""Pools with limits, as the components make them."""

from eks_spot.catalog.group_tags import pool_tags
from eks_spot.model import keys
from eks_spot.model.pool_sizes import PoolSize
from tests.builders import ZONE, group

TYPES = {
    (4, 0): "m5.xlarge",
    (8, 0): "m5.2xlarge",
    (16, 0): "m5.4xlarge",
    (4, 1): "g5.xlarge",
    (48, 4): "g5.12xlarge",
}


def pooled(pool, limits, vcpus, price, *, gpus=0, market="spot", zone=ZONE, **fields):
    """One of the pool's groups. It may grow to the whole of the limits."""
    return group(
        f"{pool}-{market}-{vcpus}-{zone[-1]}",
        f"{vcpus * 1000 - 80}m",
        {TYPES[vcpus, gpus]: price},
        memory=f"{vcpus * 3500}Mi",
        gpus=gpus,
        market=market,
        zone=zone,
        labels={keys.POOL_LABEL: pool, **({keys.ACCELERATOR_LABEL: keys.ACCELERATOR} if gpus else {})},
        tags=pool_tags(pool, 0, limits.size),
        **{"MaxSize": limits.size.holds(PoolSize(1, vcpus, gpus)), **fields},
    )


def on(pool, **labels):
    return {"nodeSelector": {keys.POOL_LABEL: pool, **labels}}
