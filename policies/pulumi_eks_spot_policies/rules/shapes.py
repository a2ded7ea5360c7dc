"""Rules about the instance types that a group lists."""

from collections.abc import Iterator
from contextlib import suppress

from eks_spot.catalog.choice import ShapeRequest, choose_shapes, differences
from eks_spot.catalog.instance_types import InstanceType
from eks_spot.catalog.shape import MEMORY_TOLERANCE
from eks_spot.model.errors import BadInput, listed
from pulumi_eks_spot_policies.reading.groups import Group, described, read_group, read_self_managed_group
from pulumi_eks_spot_policies.resources import NotChecked, Stack
from pulumi_eks_spot_policies.rule import Rule, Threshold


def unequal_shapes(group: Group, tolerance_percent: float) -> Iterator[str]:
    tolerance, types, doubt = tolerance_percent / 100, [], None
    for name in group.listed_types:
        try:
            types.append(described(name))
        except NotChecked as reason:
            doubt = reason
    if types and (found := list(differences(types, tolerance))):
        yield (
            f"lists types that differ in {listed(found)}; make a group for each shape. "
            f"`eks-spot shapes --like {types[0].name}` lists equal ones"
        )
    elif doubt:
        raise doubt
    for requirements in group.requirements:
        for key, slack in [("vcpuCount", 0), ("memoryMib", tolerance)]:
            least, most = requirements[key]["min"].count() or 0, requirements[key]["max"].count()
            if most is None or most > least * (1 + slack):
                yield f"takes any {key} from {least} {f'to {most}' if most else 'up'}; make its min and max equal"


def instance_weights(group: Group) -> Iterator[str]:
    weights = {each["weightedCapacity"].text("1") for each in group.overrides} - {"1"}
    if weights:
        yield f"has a weightedCapacity of {listed(sorted(weights))}; remove the weights, and list equal types"
    if (unit := group.inputs["desiredCapacityType"].text("units")) != "units":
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
        read=read_group,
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
