"""How large a whole pool may grow."""

from collections.abc import Sequence
from dataclasses import dataclass

from eks_spot.catalog.pool_layout import MOST_NODES, PlannedGroup
from eks_spot.catalog.shape import Shape
from eks_spot.model.errors import BadInput
from eks_spot.model.pool_sizes import PoolSize
from pulumi_eks_spot.arguments import whole_number


@dataclass(frozen=True, slots=True)
class PoolLimits:
    nodes: int
    vcpus: int | None = None
    gpus: int | None = None

    @property
    def size(self) -> PoolSize:
        return PoolSize.at_most(self.nodes, self.vcpus, self.gpus)

    def nodes_of(self, shape: Shape) -> int:
        """If the pool had no other. Each group may grow to this, so that no zone is starved."""
        return self.size.holds(PoolSize(1, shape.vcpus, shape.gpus))


def checked_limits(max_nodes: object, max_vcpus: object, max_gpus: object, shapes: Sequence[Shape]) -> PoolLimits:
    if max_gpus is not None and not any(shape.gpus for shape in shapes):
        raise BadInput(f"max_gpus is {max_gpus!r}, but the pool's nodes have no GPU; give gpus, or leave it out")
    limits = PoolLimits(
        whole_number("max_nodes", max_nodes, 1, MOST_NODES),
        None if max_vcpus is None else whole_number("max_vcpus", max_vcpus, 1, 1_000_000),
        None if max_gpus is None else whole_number("max_gpus", max_gpus, 1, 100_000),
    )
    for shape in shapes:
        for field, most, each in (("max_vcpus", limits.vcpus, shape.vcpus), ("max_gpus", limits.gpus, shape.gpus)):
            if most is not None and most < each:
                raise BadInput(
                    f"{field} is {most}, and one node of the shape {shape.name} has {each}; raise it, or drop the shape"
                )
    return limits


def checked_floor(min_on_demand_nodes: object) -> int:
    return whole_number("min_on_demand_nodes", min_on_demand_nodes, 0, MOST_NODES)


def check_floor(groups: Sequence[PlannedGroup], limits: PoolLimits) -> PoolLimits:
    floor = sum(group.min_size for group in groups)
    for group in groups:
        if group.min_size and floor > (most := limits.nodes_of(group.shape)):
            raise BadInput(
                f"min_on_demand_nodes is {floor}, and the pool's limits allow {most} of the shape {group.shape.name}; "
                "lower it, or raise max_nodes, max_vcpus or max_gpus"
            )
    return limits
