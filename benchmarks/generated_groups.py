"""Groups of real instance types, at drawn prices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

from benchmarks.documents import Document
from eks_spot.catalog.instance_types import Architecture, InstanceType, known_types
from eks_spot.catalog.shape import Shape
from eks_spot.model import keys
from eks_spot.model.groups import Market
from eks_spot.model.resources import Resources
from tests.builders import TEMPLATE

ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
Size = tuple[int, int, int]
"""vCPUs, GiB and GPUs."""

SPOT_SIZES: dict[str, Sequence[Size]] = {
    "wide": [(vcpus, vcpus * ratio, 0) for ratio in (2, 4, 8) for vcpus in (2, 4, 8, 16, 32)],
    "default": [(2, 8, 0), (4, 8, 0), (4, 32, 0), (8, 32, 0), (16, 32, 0), (16, 128, 0)],
}
ON_DEMAND_SIZES: dict[str, Sequence[Size]] = {"wide": [(4, 16, 0), (16, 64, 0)], "default": [(4, 16, 0), (16, 128, 0)]}
GPU_SIZES: Sequence[Size] = [(4, 16, 1), (8, 32, 1), (16, 64, 1), (32, 128, 1), (48, 192, 4)]

# On demand, in dollars an hour; near AWS's list prices.
_PER_VCPU, _PER_GIB, _PER_GPU = 0.034, 0.0037, 0.38
_SPOT_SHARE = 0.45


@dataclass(frozen=True, slots=True)
class Drawn:
    size: Size
    market: Market
    zone: str
    allocatable: Resources
    prices: dict[str, float]
    """By instance type."""
    document: Document


def draw_groups(random: Random, shapes: str, *, gpus: bool, max_size: int) -> list[Drawn]:
    premiums = {family: random.uniform(0.9, 1.3) for family in sorted({each.family for each in _plain_types()})}
    zone_shares = {zone: _SPOT_SHARE * random.uniform(0.95, 1.05) for zone in ZONES}
    wanted = [(Market.SPOT, size) for size in (*SPOT_SIZES[shapes], *(GPU_SIZES if gpus else ()))]
    groups = []
    for market, size in [*wanted, *((Market.ON_DEMAND, size) for size in ON_DEMAND_SIZES[shapes])]:
        shape = Shape.of(each for each in _plain_types() if (each.vcpus, each.memory_mib / 1024, each.gpus) == size)
        base = size[0] * _PER_VCPU + size[1] * _PER_GIB + size[2] * _PER_GPU
        listed = {each.name: base * premiums[each.family] for each in shape.types}
        popularity = random.uniform(0.93, 1.07)
        for zone in ZONES:
            prices = {
                name: price * zone_shares[zone] * popularity * random.lognormvariate(0, 0.08)
                if market is Market.SPOT
                else price
                for name, price in listed.items()
            }
            rounded = {name: round(price, 4) for name, price in prices.items()}
            document = _described(shape, market, zone, max_size)
            groups.append(Drawn(size, market, zone, shape.allocatable(), rounded, document))
    return groups


def price_rows(groups: Sequence[Drawn]) -> list[tuple[str, str, str, float]]:
    rows = {
        (group.zone if group.market is Market.SPOT else "", name, group.market.value, price)
        for group in groups
        for name, price in group.prices.items()
    }
    return sorted(rows)


@cache
def _plain_types() -> list[InstanceType]:
    return [
        each
        for each in known_types().values()
        if each.architecture is Architecture.X86_64
        and not each.traits
        and (each.family in ("g4dn", "g5") if each.gpus else each.generation <= 7)
    ]


def _described(shape: Shape, market: Market, zone: str, max_size: int) -> Document:
    tags = {f"{TEMPLATE}/resources/{name}": amount for name, amount in shape.allocatable().quantities().items()}
    if shape.gpus:
        tags[f"{TEMPLATE}/taint/{keys.GPU}"] = "true:NoSchedule"
    return {
        "AutoScalingGroupName": f"{market}-{shape.name}-{zone[-1]}",
        "MinSize": 0,
        "MaxSize": max_size,
        "DesiredCapacity": 0,
        "AvailabilityZones": [zone],
        "NewInstancesProtectedFromScaleIn": True,
        "MixedInstancesPolicy": {
            "LaunchTemplate": {"Overrides": [{"InstanceType": name} for name in shape.type_names]},
            "InstancesDistribution": {
                "OnDemandAllocationStrategy": "lowest-price",
                "OnDemandPercentageAboveBaseCapacity": 0 if market is Market.SPOT else 100,
                "SpotAllocationStrategy": "lowest-price",
                "SpotInstancePools": 1,
            },
        },
        "Instances": [],
        "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
    }
