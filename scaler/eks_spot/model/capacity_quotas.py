"""A pool's limits, under the names that the autoscaler's CapacityQuota has for them."""

import math

from eks_spot.model import keys
from eks_spot.model.pool_sizes import PoolSize


def quota_resources(limits: PoolSize) -> dict[str, int]:
    # It enforces GPUs under the value of a node's accelerator label, but reports their use under the resource's name.
    named = {"nodes": limits.nodes, "cpu": limits.vcpus, keys.ACCELERATOR: limits.gpus, keys.GPU: limits.gpus}
    return {name: int(most) for name, most in named.items() if most < math.inf}
