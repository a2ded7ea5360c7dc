"""What the scaler remembers about replacing outdated nodes. Its size follows the number of groups, not of nodes."""

from collections.abc import Mapping

from msgspec import Struct


class Cohort(Struct, frozen=True, kw_only=True):
    """The outdated nodes of one group that were launched alike."""

    group: str
    launched_from: str
    """Empty for those that are only outdated by a rebalance hint."""
    since: float
    nodes: int
    overdue: bool = False


class Stop(Struct, frozen=True, kw_only=True):
    """The first node of a new version did not join."""

    group: str
    versions: tuple[str, ...]
    """That one, and those that changed with it."""
    at: float
    why: str


class Roll(Struct, frozen=True, kw_only=True):
    cohorts: tuple[Cohort, ...] = ()
    stop: Stop | None = None
    proven: tuple[str, ...] = ()
    """The groups' present versions of which a node has been seen Ready."""
    untried: Mapping[str, float] = {}
    """The others, and when each was first seen."""
    fresh: Mapping[str, float] = {}
    """Instances that moves have launched, and when. A hint that came soon after is no reason for another move."""

    @property
    def outdated_nodes(self) -> int:
        return sum(cohort.nodes for cohort in self.cohorts)

    @property
    def overdue_nodes(self) -> int:
        return sum(cohort.nodes for cohort in self.cohorts if cohort.overdue)

    @property
    def stopped(self) -> bool:
        return self.stop is not None
