"""How large the groups can get together."""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from eks_spot.rules.mistake import Fault, Mistake

VCPU_CEILING = Mistake(
    "vcpu-ceiling",
    "Groups that can reach too many vCPUs, within the autoscaler's limits",
    "A runaway workload buys every node that the limits allow.",
)

MOST_VCPUS = 16_000


class Size(NamedTuple):
    vcpus: int
    """Of the group's largest type."""
    nodes: int


def reach(sizes: Iterable[Size], most_nodes: int = 0, most_vcpus: int = 0) -> int:
    """A limit of 0 is none, as in the autoscaler's flags."""
    total, nodes_left = 0, most_nodes or sys.maxsize
    for vcpus, nodes in sorted(sizes, reverse=True):
        count = min(nodes_left, nodes)
        nodes_left, total = nodes_left - count, total + count * vcpus
    return min(total, most_vcpus or total)


def above_ceiling(total: int, ceiling: int) -> Iterator[Fault]:
    if total > ceiling:
        yield Fault(
            f"is the largest of groups that can reach {total} vCPUs, above {ceiling:g}",
            "lower their maxSize, or give the autoscaler --max-nodes-total or --cores-total",
        )
