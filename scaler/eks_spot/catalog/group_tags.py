"""The tags by which the autoscaler and the scaler find a pool's groups, and AWS's limits on tags."""

import math

from eks_spot.model import keys
from eks_spot.model.pool_sizes import PoolSize

MOST_TAGS = 50
LONGEST_TAG_KEY, LONGEST_TAG_VALUE = 128, 256


def pool_tags(pool: str, priority: int, limits: PoolSize) -> dict[str, str]:
    each_limit = zip(keys.POOL_LIMIT_TAGS, limits, strict=True)
    return {
        keys.POOL_TAG: pool,
        keys.ENABLED_TAG: "true",
        keys.PRIORITY_TAG: str(priority),
        **{tag: str(most) for tag, most in each_limit if most < math.inf},
    }


def cluster_tags(cluster: str) -> dict[str, str]:
    return {owner_tag(cluster): "owned", keys.cluster_tag(cluster): "owned"}


def owner_tag(cluster: str) -> str:
    return f"kubernetes.io/cluster/{cluster}"


def propagated_tags(cluster: str) -> tuple[str, ...]:
    """Those of a group's tags that its instances get too."""
    return owner_tag(cluster), keys.POOL_TAG
