"""The groups that the components declare by default, with no Pulumi."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from eks_spot.aws.group_descriptions import read_groups
from eks_spot.catalog.choice import ShapeRequest, choose_shapes
from eks_spot.catalog.instance_types import Architecture, known_types
from eks_spot.catalog.node_template import node_labels, template_tags, with_gpu_taint
from eks_spot.catalog.pool_layout import (
    DEFAULT_MAX_NODES,
    DEFAULT_ZONE_COUNT,
    ON_DEMAND_STRATEGY,
    SPOT_STRATEGY,
    PlannedGroup,
    plan_groups,
)
from eks_spot.catalog.shape import Shape
from eks_spot.model import keys
from eks_spot.model.groups import Group, Market
from eks_spot.model.pool_sizes import PoolSize
from eks_spot.model.prices import Prices
from eks_spot.model.resources import Resources


def general_pool(zones: Sequence[str], max_nodes: int = DEFAULT_MAX_NODES) -> list[Group]:
    """The ready stack's, where each zone offers every type."""
    return _pool("general", [ShapeRequest()], zones, max_nodes)


def gpu_pool(
    requests: Iterable[Resources], types: Collection[str], zones: Sequence[str], max_nodes: int = DEFAULT_MAX_NODES
) -> list[Group]:
    """For each request, the smallest shape that holds it and has one of these types."""
    usable = (known_types()[name] for name in gpu_types() if name in types)
    sizes = {(each.gpus, each.vcpus, each.memory_mib) for each in usable}
    asked = [ShapeRequest(gpus=[gpus], vcpus=vcpus, memory_gib=mib / 1024) for gpus, vcpus, mib in sorted(sizes)]
    shapes: list[Shape] = [choose_shapes(request).shapes[0] for request in asked]
    rooms = [shape.allocatable() for shape in shapes]
    needed = {next((place for place, room in enumerate(rooms) if each.fits_in(room)), None) for each in set(requests)}
    return _pool("gpu", [request for place, request in enumerate(asked) if place in needed], zones, max_nodes)


def general_types() -> set[str]:
    return {name for group in general_pool(["any"]) for name in group.types}


def gpu_types() -> set[str]:
    plain = (each for each in known_types().values() if each.architecture is Architecture.X86_64 and not each.traits)
    return {each.name for each in plain if each.gpus}


def default_zones(prices: Prices) -> list[str]:
    """A region's first three by name, as in the ready stack, but for any that has few types."""
    pools = Counter(zone for _, zone in prices.spot)
    zones = sorted(zone for zone, count in pools.items() if 2 * count >= max(pools.values()))
    stems = Counter(map(_stem, zones))
    return [zone for zone in zones if _stem(zone) == stems.most_common(1)[0][0]][:DEFAULT_ZONE_COUNT]


def _stem(zone: str) -> str:
    """What it shares with its region's other zones, by name or by id. A Local Zone has its own."""
    return re.sub(r"[a-z]$|-az[0-9]+$", "", zone)


def _pool(name: str, requests: Sequence[ShapeRequest], zones: Sequence[str], max_nodes: int) -> list[Group]:
    offered = dict.fromkeys(zones, known_types())
    planned = [group for request in requests for group in plan_groups(name, request, offered)]
    # Read as the scaler would read them back from AWS.
    return read_groups({"AutoScalingGroups": [_description(group, max_nodes) for group in planned]})


def _description(group: PlannedGroup, max_nodes: int) -> dict[str, object]:
    shape = group.shape
    labels, taints = node_labels(group.pool, group.market, shape), with_gpu_taint(()) if shape.gpus else ()
    tags = {
        keys.POOL_TAG: group.pool,
        keys.POOL_MAX_NODES_TAG: str(max_nodes),
        **template_tags(shape, group.zone, labels, taints, shape.allocatable()),
    }
    return {
        "AutoScalingGroupName": group.name,
        "MinSize": group.min_size,
        "MaxSize": group.max_size(PoolSize(max_nodes)),
        "DesiredCapacity": 0,
        "AvailabilityZones": [group.zone],
        "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
        "MixedInstancesPolicy": {
            "LaunchTemplate": {"Overrides": [{"InstanceType": name} for name in group.types]},
            "InstancesDistribution": {
                "OnDemandPercentageAboveBaseCapacity": 0 if group.market is Market.SPOT else 100,
                "OnDemandAllocationStrategy": ON_DEMAND_STRATEGY,
                "SpotAllocationStrategy": SPOT_STRATEGY,
            },
        },
    }
