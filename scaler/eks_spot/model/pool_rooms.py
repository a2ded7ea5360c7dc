"""How far each group may still grow under its pool's limits."""

import sys
from collections.abc import Callable, Sequence

from eks_spot.model.groups import Group
from eks_spot.model.pool_sizes import LIMIT_NAMES, NO_LIMITS, PoolSize


class PoolRooms:
    def __init__(self, groups: Sequence[Group], nodes_in: Callable[[Group], int] = lambda group: group.desired) -> None:
        self._limits: dict[str, PoolSize] = {}
        for group in groups:
            if group.pool_limits != NO_LIMITS:
                # While an update is under way, its groups may disagree.
                self._limits[group.kin] = PoolSize.least([self._limits.get(group.kin, NO_LIMITS), group.pool_limits])
        self.left = dict(self._limits)
        """Of each pool that has a limit."""
        for group in groups:
            if group.kin in self.left:
                self.left[group.kin] = self.left[group.kin].less(group.node_size, nodes_in(group))

    def nodes_for(self, group: Group) -> int:
        """Whatever the group's own maximum."""
        return self.left[group.kin].holds(group.node_size) if group.kin in self.left else sys.maxsize

    def growth_of(self, group: Group, bought: int = 0) -> int:
        """Under the group's own maximum too, of which `bought` nodes are taken beyond its desired capacity."""
        return min(group.max_size - group.desired - bought, self.nodes_for(group))

    def reached_by(self, group: Group) -> str:
        """The limit that one more of its nodes would pass, such as "max_vcpus of 64". Empty if none."""
        field = self.left[group.kin].short_of(group.node_size) if group.kin in self.left else None
        return "" if field is None else f"{LIMIT_NAMES[field]} of {self._limits[group.kin][field]}"
