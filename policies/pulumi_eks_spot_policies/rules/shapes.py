"""Rules about the instance types that a group lists."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain

from eks_spot.catalog.choice import ShapeRequest, choose_shapes, differences
from eks_spot.catalog.instance_types import InstanceType, known_types
from eks_spot.catalog.shape import MEMORY_TOLERANCE
from eks_spot.model.errors import BadInput, listed
from pulumi_eks_spot_policies.reading.groups import (
    LAUNCH_TEMPLATE,
    Group,
    described,
    read_group,
    read_self_managed_group,
)
from pulumi_eks_spot_policies.resources import NotChecked, Resource, Stack, Value
from pulumi_eks_spot_policies.rule import Rule, Threshold


def unequal_shapes(subject: Group | Resource, tolerance_percent: float) -> Iterator[str]:
    tolerance = tolerance_percent / 100
    if isinstance(subject, Resource):
        yield from _unequal_by_attributes(subject.inputs["instanceRequirements"], tolerance)
        return
    types, doubt = [], None
    for name in subject.listed_types:
        try:
            types.append(described(name))
        except NotChecked as reason:
            doubt = reason
    by_attributes = (found for each in subject.requirements for found in _unequal_by_attributes(each, tolerance))
    for found in chain(_unequal(types, tolerance), by_attributes):
        if subject.can_grow:
            yield found
            return
    if doubt:
        raise doubt


def _unequal(types: Sequence[InstanceType], tolerance: float) -> Iterator[str]:
    if types and (found := list(differences(types, tolerance))):
        yield (
            f"takes types that differ in {listed(found)}; make a group for each shape. "
            f"`eks-spot shapes --like {types[0].name}` lists equal ones"
        )


def _unequal_by_attributes(wanted: Value, tolerance: float) -> Iterator[str]:
    def bounds(key: str) -> tuple[float, float]:
        return wanted[key]["min"].number() or 0, wanted[key]["max"].number() or math.inf

    def allows(key: str, amount: float) -> bool:
        return bounds(key)[0] <= amount <= bounds(key)[1]

    if not wanted.is_given:
        return
    if patterns := wanted["allowedInstanceTypes"].texts():
        named = (each for name, each in known_types().items() if any(fnmatchcase(name, one) for one in patterns))
        sized = [each for each in named if allows("vcpuCount", each.vcpus) and allows("memoryMib", each.memory_mib)]
        yield from _unequal(sized, tolerance)
        return
    for keys, slack in [(["vcpuCount"], 0), (["memoryMib", "memoryGibPerVcpu"], tolerance)]:
        if all(most > least * (1 + slack) for least, most in map(bounds, keys)):
            least, most = bounds(keys[0])
            end = "up" if math.isinf(most) else f"to {most:g}"
            yield f"takes any {keys[0]} from {least:g} {end}; make its min and max equal"


def _read_group_or_template(resource: Resource) -> Group | Resource | None:
    return resource if resource.type == LAUNCH_TEMPLATE else read_group(resource)


def instance_weights(group: Group) -> Iterator[str]:
    weights = {each["weightedCapacity"].text("1") for each in group.overrides} - {"1"}
    if weights and group.can_grow:
        yield f"has a weightedCapacity of {listed(sorted(weights))}; remove the weights, and list equal types"
    if (unit := group.inputs["desiredCapacityType"].text("units")) != "units" and group.can_grow:
        yield f"counts its capacity in {unit}; remove desiredCapacityType"


def too_few_types(group: Group, stack: Stack, minimum: int) -> Iterator[str]:
    if not group.buys_spot(stack) or any(each.is_given for each in group.requirements):
        return
    if len({name.text() for name in group.listed_types}) >= minimum or not (types := set(group.types(stack))):
        return
    # A shape with no more types to offer, as with many GPUs, is no mistake.
    if len(types) < minimum and (more := _equal_to(types)):
        yield (
            f"buys spot of only {listed(sorted(each.name for each in types))}; "
            f"list at least {minimum:g} equal types. These would do: {', '.join(more[:5])}"
        )


def _equal_to(types: set[InstanceType]) -> list[str]:
    names = sorted(each.name for each in types)
    with suppress(BadInput):
        return [name for name in choose_shapes(ShapeRequest(like=names[:1])).shapes[0].type_names if name not in names]
    return []


RULES = (
    Rule(
        id="unequal-shapes",
        finds="Types in one group that differ in vCPUs, memory, architecture or GPUs",
        reason="The autoscaler sizes a group from one node, so the instance that arrives may be too small for the pod.",
        read=_read_group_or_template,
        check=unequal_shapes,
        mandatory=True,
        threshold=Threshold(
            "memoryTolerancePercent",
            round(MEMORY_TOLERANCE * 100),
            "How much more memory a type may have than another.",
        ),
    ),
    Rule(
        id="instance-weights",
        finds="Weights, or a capacity counted in vCPUs or memory",
        reason="The autoscaler reads a group's capacity as a count of nodes.",
        read=read_self_managed_group,
        check=instance_weights,
        mandatory=True,
    ),
    Rule(
        id="too-few-types",
        finds="A spot group with few types, where equal ones exist",
        reason="With few types, one spot shortage empties the group.",
        read=read_group,
        check=too_few_types,
        needs_stack=True,
        threshold=Threshold("minTypes", 3, "The fewest instance types in a spot group."),
    ),
)
