"""The groups and limits that a pool's arguments give on a cluster."""

from collections.abc import Sequence

import pulumi

from eks_spot.catalog.choice import ShapeRequest
from eks_spot.catalog.pool_layout import PlannedGroup, plan_groups
from pulumi_eks_spot.cluster_base import Cluster
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.pool_limits import PoolLimits, check_floor, checked_floor, checked_limits


def plan_pool(
    name: str,
    cluster: Cluster,
    request: ShapeRequest,
    zones: Sequence[str],
    *,
    on_demand_fallback: bool = True,
    min_on_demand_nodes: int,
    max_nodes: pulumi.Input[int],
    max_vcpus: pulumi.Input[int] | None,
    max_gpus: pulumi.Input[int] | None = None,
) -> tuple[list[PlannedGroup], pulumi.Input[PoolLimits]]:
    groups = plan_groups(
        name,
        request,
        cluster._offered_types(zones),
        on_demand_fallback=on_demand_fallback,
        floor=checked_floor(min_on_demand_nodes),
        lookup=cluster._look_up_type,
    )
    limits = derive(checked_limits, max_nodes, max_vcpus, max_gpus, [group.shape for group in groups])
    return groups, derive(check_floor, groups, limits)
