"""The rule about how large a stack's groups can get."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from pulumi_eks_spot_policies.reading.autoscalers import read_autoscaler
from pulumi_eks_spot_policies.reading.groups import Group, read_group
from pulumi_eks_spot_policies.resources import NotChecked, Stack, Value
from pulumi_eks_spot_policies.rule import Rule, Threshold


class _Size(NamedTuple):
    vcpus: int
    nodes: int


def vcpu_ceiling(group: Group, stack: Stack, ceiling: int) -> Iterator[str]:
    """The sum is of all the groups whose size is known, and is held against the largest."""
    _size(group, stack)
    sizes = stack.once(_known_sizes)
    if group != next(iter(sizes)) or _reach(sizes.values()) <= ceiling:
        return
    total, free = 0, dict(sizes)
    for autoscaler in stack.all(read_autoscaler):
        managed = [free.pop(each) for each in list(free) if autoscaler.manages(each)]
        nodes, cores = (_limit(autoscaler.flag(name)) for name in ("max-nodes-total", "cores-total"))
        total += min(_reach(managed, nodes), cores)
    if (total := total + _reach(free.values())) > ceiling:
        yield (
            f"is the largest of groups that can reach {total} vCPUs, above {ceiling:g}; lower their maxSize, "
            "give the autoscaler --max-nodes-total or --cores-total, or raise maxVcpus"
        )


def _known_sizes(stack: Stack) -> dict[Group, _Size]:
    """Largest first."""
    sizes = {}
    for group in stack.all(read_group):
        with suppress(NotChecked):
            sizes[group] = _size(group, stack)
    return dict(sorted(sizes.items(), key=lambda entry: (-_reach([entry[1]]), entry[0].resource.urn)))


def _reach(sizes: Iterable[_Size], most_nodes: int = sys.maxsize) -> int:
    total = 0
    for vcpus, nodes in sorted(sizes, reverse=True):
        count = min(most_nodes, nodes)
        most_nodes, total = most_nodes - count, total + count * vcpus
    return total


def _limit(flag: str) -> int:
    most = flag.rpartition(":")[2]
    return Value(most).count() or sys.maxsize


def _size(group: Group, stack: Stack) -> _Size:
    by_attribute = [each["vcpuCount"]["max"].count() or 0 for each in group.requirements]
    if not (most := max([*(each.vcpus for each in group.types(stack)), *by_attribute], default=0)):
        raise NotChecked("the stack does not say how large its nodes are")
    return _Size(most, group.max_size)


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
