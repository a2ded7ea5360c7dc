"""The rules of the autoscaler's expanders, priority and least-waste."""

from collections.abc import Iterable, Sequence

from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.model.resources import Resources, total
from eks_spot.model.tiers import Tiers

_NEVER_WINS = -2


def level_of(group: Group, tiers: Tiers | None) -> int:
    """A priority below -1 counts for no more than none."""
    priority = tiers.priority_of(group.name) if tiers else None
    return _NEVER_WINS if priority is None else max(priority, _NEVER_WINS)


def is_ranked(group: Group, tiers: Tiers | None) -> bool:
    return level_of(group, tiers) > _NEVER_WINS


def by_priority(groups: Iterable[Group], tiers: Tiers | None) -> list[Sequence[Group]]:
    """The highest first. Every option passes if the ConfigMap is unusable or matches none."""
    levels: dict[int, list[Group]] = {}
    for group in groups:
        levels.setdefault(level_of(group, tiers), []).append(group)
    return [levels[level] for level in sorted(levels, reverse=True)]


def waste(pods: Iterable[Pod], bought: Resources) -> float:
    """The share of CPU that would be idle, plus that of memory."""
    used = total(pod.pod_class.requests for pod in pods)
    return 2 - used.cpu / bought.cpu - used.memory / bought.memory
