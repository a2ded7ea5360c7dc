"""A pool's size in nodes, vCPUs and GPUs, and what its limits leave."""

import math
import sys
from collections.abc import Iterable
from typing import NamedTuple

LIMIT_NAMES = ("max_nodes", "max_vcpus", "max_gpus")
"""A pool's arguments for the fields of PoolSize, in their order."""


class PoolSize(NamedTuple):
    """Whole numbers, or infinity where there is no limit."""

    nodes: float = math.inf
    vcpus: float = math.inf
    gpus: float = math.inf

    @staticmethod
    def at_most(nodes: int | None, vcpus: int | None, gpus: int | None) -> "PoolSize":
        return PoolSize(*(math.inf if most is None else most for most in (nodes, vcpus, gpus)))

    @staticmethod
    def least(sizes: Iterable["PoolSize"]) -> "PoolSize":
        return PoolSize(*map(min, zip(*sizes, strict=True)))

    def less(self, node: "PoolSize", count: int) -> "PoolSize":
        return PoolSize(self[0] - count * node[0], self[1] - count * node[1], self[2] - count * node[2])

    def holds(self, node: "PoolSize") -> int:
        """How many such nodes."""
        return max(0, int(min(sys.maxsize, *[left / each for left, each in zip(self, node, strict=True) if each])))

    def short_of(self, node: "PoolSize") -> int | None:
        """The first field that has no room for such a node."""
        return next((index for index, each in enumerate(node) if each and each > self[index]), None)


NO_LIMITS = PoolSize()
