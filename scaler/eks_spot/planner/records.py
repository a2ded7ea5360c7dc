"""The planner's results. Logs, tables and JSON all render these."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from eks_spot.model.errors import listed


class Reason(StrEnum):
    SYSTEM_NODE = "system-node"
    NOT_READY = "not-ready"
    CORDONED = "cordoned"
    LEAVING = "leaving"
    OPTED_OUT = "opted-out"
    NO_PRICE = "no-price"
    GROUP_MINIMUM = "group-minimum"
    ZONE_REBALANCING = "zone-rebalancing"
    TOO_YOUNG = "too-young"
    BACKED_OFF = "backed-off"
    NOT_REPLICATED = "not-replicated"
    SINGLE_REPLICA = "single-replica"
    LOCAL_DATA = "local-data"
    UNJUDGED_RULE = "unjudged-rule"
    BUDGET = "disruption-budget"
    UNSETTLED = "workload-unsettled"
    COOLDOWN = "cooldown"
    SCALED_UP = "scaled-up"
    BAD_SETTING = "bad-setting"
    RUNNING_DRY = "running-dry"
    PREFERENCE = "preference"
    HEADROOM = "headroom"
    EXPOSURE = "exposure"
    RISK = "risk"
    OUT_OF_TIME = "out-of-time"
    NO_ROOM = "no-room"
    NOTHING_CHEAPER = "nothing-cheaper"
    SAVING_TOO_SMALL = "saving-too-small"


@dataclass(frozen=True, slots=True)
class Kept:
    node: str
    reason: Reason
    detail: str
    pod: str = ""
    """The key of the pod that is the cause, if one is."""


@dataclass(frozen=True, slots=True)
class NewNode:
    name: str
    group: str
    price: float


@dataclass(frozen=True, slots=True)
class GivenUp:
    """A preferred rule that a workload's pods meet less well after a move."""

    workload: str
    preference: str

    def __str__(self) -> str:
        return f"{self.preference} for {self.workload}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    remove: tuple[str, ...]
    launch: tuple[NewNode, ...]
    pods: Mapping[str, str]
    """Where each evicted pod is steered to, in the order of their eviction."""
    cost: float
    """Of the removed nodes, less any empty ones that it keeps in place of a launch."""
    gives_up: tuple[GivenUp, ...] = ()

    @property
    def cost_after(self) -> float:
        return sum(node.price for node in self.launch)

    @property
    def saving(self) -> float:
        return self.cost - self.cost_after

    @property
    def launch_summary(self) -> list[str]:
        counts = Counter(node.group for node in self.launch)
        return [group if count == 1 else f"{count} x {group}" for group, count in counts.items()]

    def __str__(self) -> str:
        launched = f", launch {', '.join(self.launch_summary)}" if self.launch else ""
        done = f"remove {', '.join(self.remove)}{launched}, evict {len(self.pods)}, save ${self.saving:.4f} an hour"
        return f"{done}, giving up {listed(map(str, self.gives_up))}" if self.gives_up else done


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    cost: float
    moves: tuple[Move, ...]
    kept: tuple[Kept, ...]
    unpriced: int
    """Group nodes that the costs leave out."""
    complete: bool = True
    """False if its time limit ran out. Its moves hold all the same."""

    @property
    def cost_after(self) -> float:
        return self.cost - sum(move.saving for move in self.moves)


@dataclass(frozen=True, slots=True, kw_only=True)
class Advice:
    """The first move of a plan or, if there is none, why every node stays."""

    as_of: float
    move: Move | None
    kept: tuple[Kept, ...] = ()
    spare: tuple[str, ...] = ()
    """Empty nodes whose room is headroom, and which the autoscaler must therefore leave standing."""

    @property
    def to_dry(self) -> list[Kept]:
        return [kept for kept in self.kept if kept.reason is Reason.RUNNING_DRY]
