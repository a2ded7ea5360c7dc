"""Mistakes in the instance types that a group lists."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from eks_spot.catalog.choice import ShapeRequest, choose_shapes, differences
from eks_spot.catalog.instance_types import InstanceType, known_types
from eks_spot.model.errors import BadInput, listed
from eks_spot.rules.mistake import Fault, Mistake, NotChecked

UNEQUAL_SHAPES = Mistake(
    "unequal-shapes",
    "Types in one group that differ in vCPUs, memory, architecture or GPUs",
    "The autoscaler sizes a group from one node, so the instance that arrives may be too small for the pod.",
    broken=True,
)
INSTANCE_WEIGHTS = Mistake(
    "instance-weights",
    "Weights, or a capacity counted in vCPUs or memory",
    "The autoscaler reads a group's capacity as a count of nodes.",
    broken=True,
)
TOO_FEW_TYPES = Mistake(
    "too-few-types",
    "A spot group with few types, where equal ones exist",
    "With few types, one spot shortage empties the group.",
)

FEWEST_TYPES = 3
VCPUS, MEMORY, MEMORY_PER_VCPU = "vcpuCount", "memoryMib", "memoryGibPerVcpu"


def described(name: str) -> InstanceType:
    if (found := known_types().get(name.strip().lower())) is None:
        raise NotChecked(f"the table of instance types lacks {name!r}")
    return found


def unequal_types(types: Sequence[InstanceType], tolerance: float) -> Iterator[Fault]:
    if types and (found := list(differences(types, tolerance))):
        yield Fault(
            f"takes types that differ in {listed(found)}",
            f"make a group for each shape. `eks-spot shapes --like {types[0].name}` lists equal ones",
        )


def unequal_attributes(
    range_of: Callable[[str], tuple[float | None, float | None]], patterns: Sequence[str], tolerance: float
) -> Iterator[Fault]:
    """Of a group that chooses its types by ranges of VCPUS, MEMORY and MEMORY_PER_VCPU, and by patterns."""

    def bounds(key: str) -> tuple[float, float]:
        least, most = range_of(key)
        return least or 0, most or math.inf

    def allows(key: str, amount: float) -> bool:
        return bounds(key)[0] <= amount <= bounds(key)[1]

    if patterns:
        named = (each for name, each in known_types().items() if any(fnmatchcase(name, one) for one in patterns))
        sized = [each for each in named if allows(VCPUS, each.vcpus) and allows(MEMORY, each.memory_mib)]
        yield from unequal_types(sized, tolerance)
        return
    for keys, slack in [([VCPUS], 0), ([MEMORY, MEMORY_PER_VCPU], tolerance)]:
        if all(most > least * (1 + slack) for least, most in map(bounds, keys)):
            least, most = bounds(keys[0])
            end = "up" if math.isinf(most) else f"to {most:g}"
            yield Fault(f"takes any {keys[0]} from {least:g} {end}", "make its min and max equal")


def uncounted_nodes(weights: Collection[str], unit: str) -> Iterator[Fault]:
    if odd := sorted(set(weights) - {"1"}):
        yield Fault(f"has a weightedCapacity of {listed(odd)}", "remove the weights, and list equal types")
    if unit != "units":
        yield Fault(f"counts its capacity in {unit}", "remove desiredCapacityType")


def too_few_types(types: Collection[InstanceType], fewest: int) -> Iterator[Fault]:
    names = sorted({each.name for each in types})
    # A shape with no more types to offer, as with many GPUs, is no mistake.
    if 0 < len(names) < fewest and (more := _equal_to(names)):
        yield Fault(
            f"buys spot of only {listed(names)}",
            f"list at least {fewest:g} equal types. These would do: {', '.join(more[:5])}",
        )


def _equal_to(names: Sequence[str]) -> list[str]:
    with suppress(BadInput):
        return [name for name in choose_shapes(ShapeRequest(like=names[:1])).shapes[0].type_names if name not in names]
    return []
