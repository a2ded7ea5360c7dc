"""The rule about how large a stack's groups can get."""

from collections.abc import Iterator, Sequence

from pulumi_eks_spot_policies.reading.autoscalers import Autoscaler, read_autoscaler
from pulumi_eks_spot_policies.reading.groups import Group, read_group
from pulumi_eks_spot_policies.resources import NotChecked, Stack
from pulumi_eks_spot_policies.rule import Rule, Threshold


def vcpu_ceiling(group: Group, stack: Stack, ceiling: int) -> Iterator[str]:
    """The sum is the whole stack's, and is held against its largest group."""
    groups = stack.all(read_group)
    largest = stack.once(_largest)
    if group.resource is not largest.resource or sum(_reach(each, stack) for each in groups) <= ceiling:
        return
    total, free = 0, groups
    for autoscaler in stack.all(read_autoscaler):
        managed = [each for each in free if autoscaler.manages(each)]
        total += _reach_under(autoscaler, managed, stack)
        free = [each for each in free if each not in managed]
    if (total := total + sum(_reach(each, stack) for each in free)) > ceiling:
        yield (
            f"is the largest of groups that can reach {total} vCPUs, above {ceiling:g}; lower their maxSize, "
            "give the autoscaler --max-nodes-total or --cores-total, or raise maxVcpus"
        )


def _largest(stack: Stack) -> Group:
    return max(stack.all(read_group), key=lambda group: (_reach(group, stack), group.resource.urn))


def _reach_under(autoscaler: Autoscaler, groups: Sequence[Group], stack: Stack) -> int:
    nodes, cores = (_limit(autoscaler.flag(name)) for name in ("max-nodes-total", "cores-total"))
    left, total = nodes or sum(group.max_size for group in groups), 0
    for group in sorted(groups, key=lambda each: -_vcpus(each, stack)):
        count = min(left, group.max_size)
        left, total = left - count, total + count * _vcpus(group, stack)
    return min(total, cores or total)


def _limit(flag: str) -> int:
    most = flag.rpartition(":")[2]
    return int(most) if most.isascii() and most.isdecimal() else 0


def _reach(group: Group, stack: Stack) -> int:
    return group.max_size * _vcpus(group, stack)


def _vcpus(group: Group, stack: Stack) -> int:
    by_attribute = [each["vcpuCount"]["max"].count() or 0 for each in group.requirements]
    # A managed group that names no type gets t3.medium.
    if not (most := max([*(each.vcpus for each in group.types(stack)), *by_attribute, 2 * group.is_managed])):
        raise NotChecked(f"the stack does not say how large the nodes of {group.resource.name} are")
    return most


RULES = (
    Rule(
        id="vcpu-ceiling",
        finds="Groups that can reach too many vCPUs, within the autoscaler's limits",
        reason="A runaway workload buys every node that the limits allow.",
        read=read_group,
        check=vcpu_ceiling,
        needs_stack=True,
        threshold=Threshold("maxVcpus", 16_000, "The most vCPUs that the stack's groups may reach together."),
    ),
)
