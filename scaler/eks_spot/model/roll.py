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
    """The first node of a new version was of no use."""

    group: str
    versions: tuple[str, ...]
    """That one, and those that changed with it."""
    at: float
    why: str


class Trial(Struct, frozen=True, kw_only=True):
    """An instance of an untried version that the roll has launched."""

    instance_id: str
    group: str
    version: str
    replaces: str
    desired: int
    """Its group's capacity when it came."""
    at: float


class Roll(Struct, frozen=True, kw_only=True):
    cohorts: tuple[Cohort, ...] = ()
    stop: Stop | None = None
    proven: tuple[str, ...] = ()
    """The groups' present versions of which a node has been seen usable."""
    untried: Mapping[str, float] = {}
    """The others, and when each was first seen."""
    trials: tuple[Trial, ...] = ()
    lost: tuple[str, ...] = ()
    """Untried versions whose first instance was taken away."""
    resizing: Mapping[str, float] = {}
    """Since when each group with outdated nodes has been changing size."""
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
