"""The rules of the autoscaler's expanders, priority and least-waste."""

from collections.abc import Iterable, Sequence

from eks_spot.model.groups import Group
from eks_spot.model.resources import Resources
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


def waste(used: Resources, bought: Resources) -> float:
    """The share of CPU that would be idle, plus that of memory."""
    return 2 - used.cpu / max(bought.cpu, 1) - used.memory / max(bought.memory, 1)
