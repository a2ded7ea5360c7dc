"""The rule about how large a stack's groups can get."""

from collections.abc import Iterator
from contextlib import suppress

from eks_spot.rules.ceiling import MOST_VCPUS, VCPU_CEILING, Size, above_ceiling, reach
from eks_spot.rules.command_lines import upper_limit
from eks_spot.rules.mistake import Fault, NotChecked
from pulumi_eks_spot_policies.reading.autoscalers import read_autoscaler
from pulumi_eks_spot_policies.reading.groups import Group, read_group
from pulumi_eks_spot_policies.resources import Stack
from pulumi_eks_spot_policies.rule import Rule, Threshold


def vcpu_ceiling(group: Group, stack: Stack, ceiling: int) -> Iterator[Fault]:
    """The sum is of all the groups whose size is known, and is held against the largest."""
    _size(group, stack)
    sizes = stack.once(_known_sizes)
    if group != next(iter(sizes)) or reach(sizes.values()) <= ceiling:
        return
    total, free = 0, dict(sizes)
    for autoscaler in stack.all(read_autoscaler):
        managed = [free.pop(each) for each in list(free) if autoscaler.manages(each)]
        nodes, cores = (upper_limit(autoscaler.flag(name)) for name in ("max-nodes-total", "cores-total"))
        total += reach(managed, nodes, cores)
    yield from above_ceiling(total + reach(free.values()), ceiling)


def _known_sizes(stack: Stack) -> dict[Group, Size]:
    """Largest first."""
    sizes = {}
    for group in stack.all(read_group):
        with suppress(NotChecked):
            sizes[group] = _size(group, stack)
    return dict(sorted(sizes.items(), key=lambda entry: (-reach([entry[1]]), entry[0].resource.urn)))


def _size(group: Group, stack: Stack) -> Size:
    by_attribute = [each["vcpuCount"]["max"].count() or 0 for each in group.requirements]
    if not (most := max([*(each.vcpus for each in group.types(stack)), *by_attribute], default=0)):
        raise NotChecked("the stack does not say how large its nodes are")
    return Size(most, group.max_size)


RULES = (
    Rule(
        VCPU_CEILING,
        read=read_group,
        check=vcpu_ceiling,
        needs_stack=True,
        threshold=Threshold("maxVcpus", MOST_VCPUS, "The most vCPUs that the stack's groups may reach together."),
    ),
)
