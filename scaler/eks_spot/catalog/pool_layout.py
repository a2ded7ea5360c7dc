"""Which groups a pool has: its shapes in each market, in each zone that offers them, and its on-demand floor."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from eks_spot.catalog.choice import GENERAL_FALLBACK_SIZES, GENERAL_SIZES, ShapeRequest, choose_shapes
from eks_spot.catalog.instance_types import Lookup
from eks_spot.catalog.shape import Shape
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.groups import Group, Market, Template
from eks_spot.model.names import short_hash
from eks_spot.model.pool_sizes import PoolSize

DEFAULT_ZONE_COUNT = 3
DEFAULT_MAX_NODES, MOST_NODES = 50, 10_000
HIGHEST_PRIORITY = 1_000_000
ON_DEMAND_STRATEGY = "lowest-price"
SPOT_STRATEGY = "price-capacity-optimized"
SPOT_GROUP_NAMES = r"-spot-[0-9]+x[0-9.-]+-(arm64-)?([0-9]+gpu-)?[a-z]+(-[a-z]+)+-[0-9]+[^0-9x]"
"""Matches the real name of every pool's spot groups, whether Pulumi, Terraform or eksctl made them.

It goes on through the shape to the region, or it would take the on-demand groups of a pool named batch-spot-8x32.
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class PlannedGroup:
    pool: str
    market: Market
    shape: Shape
    zone: str
    types: tuple[str, ...]
    min_size: int = 0
    only_floor: bool = False

    @property
    def kind_name(self) -> str:
        return f"{self.pool}-{self.market}-{self.shape.name}"

    @property
    def name(self) -> str:
        return f"{self.kind_name}-{self.zone}"

    def max_size(self, limits: PoolSize) -> int:
        most = limits.holds(PoolSize(1, self.shape.vcpus, self.shape.gpus))
        # One more than the floor, or a node could not be replaced new before old.
        return min(most, self.min_size + 1) if self.only_floor else most

    def described(self) -> Group:
        return Group(
            name=self.name,
            zones=(self.zone,),
            types=self.types,
            market=self.market,
            template=Template(self.shape.allocatable()),
            min_size=self.min_size,
            max_size=0,
            pool=self.pool,
        )


def real_group_name(name: str, cluster_name: str) -> str:
    """Known without the group itself. Otherwise a pool that depends on its cluster would wait for the priority
    ConfigMap, which would wait for the pool."""
    return f"{name}-{short_hash(cluster_name)}"


def plan_groups(
    pool: str,
    request: ShapeRequest,
    offered: Mapping[str, Collection[str]],
    *,
    on_demand_fallback: bool = True,
    floor: int = 0,
    lookup: Lookup | None = None,
) -> list[PlannedGroup]:
    """`offered` has the instance types of each zone, and `floor` is how many on-demand nodes always run."""
    shapes = choose_shapes(request, lookup).shapes
    spot = [group for shape in shapes for group in _in_zones(pool, Market.SPOT, shape, offered)]
    if not (on_demand_fallback or floor):
        return spot
    # By size, so that the order of a list does not move the floor.
    smallest, *larger = sorted(
        _on_demand_shapes(request, shapes), key=lambda each: (each.gpus, each.vcpus, each.memory_mib, each.name)
    )
    homes = _in_zones(pool, Market.ON_DEMAND, smallest, offered)
    homes = [replace(group, min_size=len(range(place, floor, len(homes)))) for place, group in enumerate(homes)]
    if not on_demand_fallback:
        # In every zone, so that a lower floor or a new zone deletes no group that has nodes.
        return [*spot, *(replace(group, only_floor=True) for group in homes)]
    return [*spot, *homes, *(group for shape in larger for group in _in_zones(pool, Market.ON_DEMAND, shape, offered))]


def _on_demand_shapes(request: ShapeRequest, spot: Sequence[Shape]) -> list[Shape]:
    shapes = [] if request.is_general else list(spot)
    # The general pool falls back on two shapes that between them take any of its pods. It keeps them when it is given
    # more sizes, as their groups would otherwise be deleted.
    if request.is_general or {*GENERAL_SIZES} <= {*request.sizes}:
        usual = choose_shapes(replace(request, sizes=GENERAL_FALLBACK_SIZES)).shapes
        shapes += [each for each in usual if each.name not in {shape.name for shape in shapes}]
    return shapes


def _in_zones(pool: str, market: Market, shape: Shape, offered: Mapping[str, Collection[str]]) -> list[PlannedGroup]:
    """AWS refuses a group that lists a type which its region lacks."""
    types = {zone: tuple(name for name in shape.type_names if name in offered[zone]) for zone in sorted(offered)}
    if not any(types.values()):
        raise BadInput(
            f"the shape {shape.name} has {listed(shape.type_names)}, none of which is offered in "
            f"{listed(types, 'or')}; choose another shape"
        )
    return [
        PlannedGroup(pool=pool, market=market, shape=shape, zone=zone, types=own) for zone, own in types.items() if own
    ]
