"""CapacityQuotas, as the autoscaler counts them from 1.36."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from eks_spot.model import keys
from eks_spot.model.capacity_quotas import quota_resources
from eks_spot.model.groups import Group
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import Selector, selecting, selects
from eks_spot.model.snapshot import Snapshot


class Quota(NamedTuple):
    selector: Selector
    limits: Mapping[str, int]


def quotas_of(groups: Iterable[Group]) -> list[Quota]:
    """Those that the components declare for these groups' pools."""
    limits = {group.pool: quota_resources(group.pool_limits) for group in groups if group.pool}
    return [Quota(selecting({keys.POOL_LABEL: pool}), each) for pool, each in limits.items() if each]


def nodes_allowed(quotas: Sequence[Quota], snapshot: Snapshot, awaited: Container[str]) -> dict[str, int]:
    """By group. Every Node counts until it is deleted. One to come counts only in a group that is `awaited`."""
    allowed: dict[str, int] = {}
    for selector, limits in quotas:
        used, sizes = Counter[str](), {}
        for node in snapshot.cluster.nodes:
            if selects(selector, node.labels):
                used.update(_size(node.labels, node.allocatable))
        for group in snapshot.groups:
            if group.template and selects(selector, group.template.labels):
                size = sizes[group.name] = _size(group.template.labels, group.template.allocatable)
                joined = sum(each.id in snapshot.cluster.node_of_instance for each in group.members)
                to_come = max(0, group.desired - joined) if group.name in awaited else 0
                used.update({name: to_come * amount for name, amount in size.items()})
        for group_name, size in sizes.items():
            for name in size.keys() & limits.keys():
                fitting = max(0, limits[name] - used[name]) // size[name]
                allowed[group_name] = min(fitting, allowed.get(group_name, fitting))
    return allowed


def _size(labels: Mapping[str, str], offered: Resources) -> dict[str, int]:
    """The real one reads a Node's capacity, which the model lacks. For CPU, rounding up comes to the same."""
    size = {"nodes": 1, "cpu": math.ceil(offered.cpu / 1000), "memory": offered.memory}
    size[labels.get(keys.ACCELERATOR_LABEL, "")] = offered.gpus
    return {name: amount for name, amount in size.items() if name and amount}
