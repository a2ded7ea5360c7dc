"""The answer for a pending pod. The values of these enumerations are public, as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from eks_spot.model.groups import Group


class Outcome(StrEnum):
    RUNNING_NODE = "running-node"
    BOOTING_NODE = "booting-node"
    SCALE_UP = "scale-up"
    NO_GROUP = "no-group"
    IGNORED = "ignored"
    """The autoscaler buys no node for a DaemonSet's pod."""


class Reason(StrEnum):
    TAINT = "taint"
    NODE_SELECTOR = "node-selector"
    VOLUME_ZONE = "volume-zone"
    SIZE = "size"
    HOST_PORT = "host-port"
    POD_AFFINITY = "pod-affinity"
    POD_ANTI_AFFINITY = "pod-anti-affinity"
    TOPOLOGY_SPREAD = "topology-spread"
    NO_TEMPLATE = "no-template"
    MAX_SIZE = "max-size"
    POOL_LIMIT = "pool-limit"
    FAILING = "failing"


class Misfit(NamedTuple):
    reason: Reason
    detail: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Fit:
    group: Group
    priority: int | None
    misfits: tuple[Misfit, ...]
    """Why its nodes would not hold the pod."""
    obstacles: tuple[Misfit, ...]
    """Why it cannot grow."""
    doubt: str = ""
    """Why the autoscaler may judge it otherwise."""

    @property
    def is_option(self) -> bool:
        return not (self.misfits or self.obstacles)


class Priorities(StrEnum):
    """How the ConfigMap stands."""

    USED = "used"
    MISSING = "missing"
    INVALID = "invalid"
    UNMATCHED = "unmatched"
    """It gives no option a priority that can win."""


class ChosenBy(StrEnum):
    ONLY_OPTION = "only-option"
    PRIORITY = "priority"
    LEAST_WASTE = "least-waste"
    RANDOM = "random"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    groups: tuple[str, ...]
    """The one that wins, or those of which any may."""
    by: ChosenBy
    why: str
    nodes: int
    pods: int
    """Both of the first of the groups."""
    after: tuple[str, ...] = ()
    """Groups that are grown first, for other pods."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Prospects:
    outcome: Outcome
    running: tuple[str, ...]
    """The nodes that have room for it, other pending pods aside."""
    booting: Mapping[str, int]
    """How many such nodes each group has on their way."""
    fits: tuple[Fit, ...]
    priorities: Priorities
    priorities_fault: str = ""
    choice: Choice | None
    """If a node has room: what it would be for this pod alone, were there none."""
    doubts: tuple[str, ...]
