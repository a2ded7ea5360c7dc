"""Rules about the instance types that a group lists."""

from collections.abc import Iterator
from itertools import chain

from eks_spot.catalog.shape import MEMORY_TOLERANCE
from eks_spot.rules import shapes
from eks_spot.rules.mistake import Fault, NotChecked
from pulumi_eks_spot_policies.reading.groups import (
    LAUNCH_TEMPLATE,
    Group,
    read_group,
    read_self_managed_group,
)
from pulumi_eks_spot_policies.resources import Resource, Stack, Value
from pulumi_eks_spot_policies.rule import Rule, Threshold


def unequal_shapes(subject: Group | Resource, tolerance_percent: float) -> Iterator[Fault]:
    tolerance = tolerance_percent / 100
    if isinstance(subject, Resource):
        yield from _unequal_by_attributes(subject.inputs["instanceRequirements"], tolerance)
        return
    types, doubt = [], None
    for name in subject.listed_types:
        try:
            types.append(shapes.described(name.text()))
        except NotChecked as reason:
            doubt = reason
    by_attributes = (found for each in subject.requirements for found in _unequal_by_attributes(each, tolerance))
    for found in chain(shapes.unequal_types(types, tolerance), by_attributes):
        if subject.can_grow:
            yield found
            return
    if doubt:
        raise doubt


def _unequal_by_attributes(wanted: Value, tolerance: float) -> Iterator[Fault]:
    def range_of(key: str) -> tuple[float | None, float | None]:
        return wanted[key]["min"].number(), wanted[key]["max"].number()

    if wanted.is_given:
        yield from shapes.unequal_attributes(range_of, wanted["allowedInstanceTypes"].texts(), tolerance)


def _read_group_or_template(resource: Resource) -> Group | Resource | None:
    return resource if resource.type == LAUNCH_TEMPLATE else read_group(resource)


def instance_weights(group: Group) -> Iterator[Fault]:
    weights = [each["weightedCapacity"].text("1") for each in group.overrides]
    for fault in shapes.uncounted_nodes(weights, group.inputs["desiredCapacityType"].text("units")):
        if group.can_grow:
            yield fault


def too_few_types(group: Group, stack: Stack, fewest: int) -> Iterator[Fault]:
    if not group.buys_spot(stack) or any(each.is_given for each in group.requirements):
        return
    if len({name.text() for name in group.listed_types}) < fewest:
        yield from shapes.too_few_types(group.types(stack), fewest)


RULES = (
    Rule(
        shapes.UNEQUAL_SHAPES,
        read=_read_group_or_template,
        check=unequal_shapes,
        threshold=Threshold(
            "memoryTolerancePercent",
            round(MEMORY_TOLERANCE * 100),
            "How much more memory a type may have than another.",
        ),
    ),
    Rule(
        shapes.INSTANCE_WEIGHTS,
        read=read_self_managed_group,
        check=instance_weights,
    ),
    Rule(
        shapes.TOO_FEW_TYPES,
        read=read_group,
        check=too_few_types,
        needs_stack=True,
        threshold=Threshold("minTypes", shapes.FEWEST_TYPES, "The fewest instance types in a spot group."),
    ),
)
