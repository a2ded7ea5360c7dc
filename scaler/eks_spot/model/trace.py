"""What a replay is given: the pods that came and went, and the market that they ran in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from eks_spot.model.groups import Group
from eks_spot.model.prices import Prices
from eks_spot.model.resources import MIB, Resources

MOST_DAYS = 366
NODE_AGENTS = Resources(cpu=180, memory=120 * MIB, pods=4)
"""What the add-ons' DaemonSets take of every node in a replay."""


class PodKind(StrEnum):
    SERVICE = "service"
    """It may be moved."""
    JOB = "job"
    """It loses its work if it is moved, and starts again."""


class TracePod(NamedTuple):
    workload: str
    kind: PodKind
    start: float
    """In seconds, like `end`, from the start of the trace."""
    end: float
    requests: Resources
    max_per_node: int = 0
    """Of its workload's pods. 0 is no limit."""


class Availability(NamedTuple):
    """Whether spot could be had, at even steps from the start of the trace. It repeats if the trace is longer."""

    step_seconds: float
    steps: Sequence[bool]


@dataclass(frozen=True, kw_only=True)
class Trouble:
    """What the spot market does to a replay. By default, nothing."""

    at_seconds: float | None = None
    """When the next two strike, from the start of the trace. None is halfway."""
    interrupted_share: float = 0
    """Of the spot nodes, which all get their notice at once."""
    no_spot_seconds: float = 0
    """For so long, no spot launch succeeds."""
    monthly_share: float = 0
    """The share of the spot nodes that is reclaimed in a month, each at a random time."""
    availability: Mapping[str, Availability] = field(default_factory=dict)
    """By zone. While a zone has none, its spot nodes are reclaimed and its spot launches fail."""


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """Every policy of a comparison meets the same."""

    trace: Sequence[TracePod]
    groups: Sequence[Group]
    """They start empty, whatever instances they list."""
    start: float
    """When the trace starts, on the prices' clock."""
    prices: Sequence[tuple[float, Prices]]
    """Each holds from its time until the next. The first holds at the start."""
    trouble: Trouble = field(default_factory=Trouble)
    seed: int = 0

    @property
    def seconds(self) -> float:
        return max(pod.end for pod in self.trace)

    @property
    def pod_days(self) -> float:
        """The pods' lifetimes, summed."""
        return sum(pod.end - pod.start for pod in self.trace) / 86_400
