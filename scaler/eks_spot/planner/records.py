"""The planner's results. Logs, tables and JSON all render these."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from eks_spot.model import keys
from eks_spot.model.errors import listed
from eks_spot.model.pods import Owner
from eks_spot.model.prices import HOURS_A_MONTH

NOTHING_TO_DO = "nothing: "
"""Starts the fix of what ends by itself, or is meant to be."""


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
    SHORTAGE = "spot-shortage"
    BAD_SETTING = "bad-setting"
    RUNNING_DRY = "running-dry"
    PREFERENCE = "preference"
    HEADROOM = "headroom"
    EXPOSURE = "exposure"
    RISK = "risk"
    ROLL_OFF = "roll-off"
    ROLL_STOPPED = "roll-stopped"
    AT_MAXIMUM = "at-maximum"
    OUT_OF_TIME = "out-of-time"
    NO_ROOM = "no-room"
    NOTHING_CHEAPER = "nothing-cheaper"
    SAVING_TOO_SMALL = "saving-too-small"


_FIXES = {
    Reason.SYSTEM_NODE: f"{NOTHING_TO_DO}system nodes are never moved",
    Reason.NOT_READY: "repair the node, or terminate its instance",
    Reason.CORDONED: "uncordon the node, or finish draining it",
    Reason.LEAVING: f"{NOTHING_TO_DO}it will soon be gone",
    Reason.OPTED_OUT: "remove the annotation",
    Reason.NO_PRICE: "add its type to the price file, or look in the scaler's log for why AWS gave no price",
    Reason.GROUP_MINIMUM: "lower the group's minimum size",
    Reason.ZONE_REBALANCING: "suspend the group's AZRebalance process, or use a group for each zone",
    Reason.TOO_YOUNG: "wait, or lower min_node_age_seconds",
    Reason.BACKED_OFF: "wait, or lower backoff_seconds",
    Reason.NOT_REPLICATED: "if the pod may be restarted, add its owner's kind to movable_kinds",
    Reason.SINGLE_REPLICA: f"run two replicas, or accept a gap with the pod annotation {keys.SINGLE_REPLICA}=evict",
    Reason.LOCAL_DATA: "if the data may be lost, set evict_local_data=true",
    Reason.UNJUDGED_RULE: "take that out of the pod's spec, or gather such pods in a pool of their own",
    Reason.BUDGET: "relax the budget, or add a replica",
    Reason.UNSETTLED: f"{NOTHING_TO_DO}it ends once the pods have settled",
    Reason.COOLDOWN: "wait, or lower workload_cooldown_seconds",
    Reason.SCALED_UP: "wait, or lower scale_up_wait_seconds",
    Reason.SHORTAGE: "give the pool more instance types or zones, or raise the account's spot quota",
    Reason.BAD_SETTING: "correct the pool's setting, or the group's tag",
    Reason.RUNNING_DRY: f"{NOTHING_TO_DO}the scaler closes it to new pods, so that it can go when its Jobs end",
    Reason.PREFERENCE: "drop the preferred rule, or set keep_preferences=false",
    Reason.HEADROOM: "lower peak_window_seconds, spare_cpu or spare_memory, or set rollout_room=false",
    Reason.EXPOSURE: (
        "add groups in other zones or of other types, raise max_zone_share or max_spot_pool_share, "
        "or set keep_two_zones=false"
    ),
    Reason.RISK: "give the cheaper groups more instance types, or lower interruption_premium or few_types_premium",
    Reason.ROLL_OFF: "set replace_outdated=true, or drain the node yourself",
    Reason.ROLL_STOPPED: (
        "correct the launch template. To try it again as it is, raise that group's desired capacity by one: the roll "
        "goes on once such a node is usable"
    ),
    Reason.AT_MAXIMUM: "raise that maximum by at least one node",
    Reason.OUT_OF_TIME: "plan again with a longer --time-limit",
    Reason.NO_ROOM: "add a group that suits its pods, raise a group's maximum or priority, or loosen the pods' rules",
    Reason.NOTHING_CHEAPER: f"{NOTHING_TO_DO}no group offers its pods cheaper room",
    Reason.SAVING_TOO_SMALL: (
        "lower min_saving_share, min_saving_usd_per_hour or min_saving_per_pod_usd_per_hour, or raise payback_seconds"
    ),
}
_CAUSES = {
    Reason.SYSTEM_NODE: "the system nodes",
    Reason.LEAVING: "nodes on their way out",
    Reason.TOO_YOUNG: "the minimum age",
    Reason.COOLDOWN: "recent moves",
    Reason.SCALED_UP: "recent scale-ups",
    Reason.PREFERENCE: "preferred rules",
    Reason.HEADROOM: "room kept for peaks, rollouts and spare capacity",
    Reason.EXPOSURE: "the caps on a zone and a spot pool",
    Reason.RISK: "the premiums on risky spot pools",
    Reason.ROLL_STOPPED: "a launch template whose first node was of no use",
    Reason.OUT_OF_TIME: "the time limit",
    Reason.SAVING_TOO_SMALL: "the least saving",
}


@dataclass(frozen=True, slots=True)
class Kept:
    """Without a cause or a fix, it gets the usual one for its reason."""

    node: str
    reason: Reason
    detail: str
    pod: str = ""
    """The key of the pod that is the cause, if one is."""
    cause: str = ""
    """What a user would fix once for many nodes: a budget, a workload, a group, a pool, or else the node itself."""
    fix: str = ""
    waste: float = 0.0
    """Dollars an hour by which its price is above the going rate of its pods. An estimate, and only in a plan."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "cause", self.cause or _CAUSES.get(self.reason) or f"node {self.node}")
        object.__setattr__(self, "fix", self.fix or _FIXES[self.reason])

    def __str__(self) -> str:
        # A countdown would make each line of the log a new one.
        fix = "" if self.fix.startswith(NOTHING_TO_DO) else f". Fix: {self.fix}"
        return f"{self.node}: {self.detail}{fix}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Outdated:
    node: str
    group: str
    launched_from: str
    """Empty if it is only outdated by a rebalance hint."""
    hinted: bool
    wanted: bool
    """Whether its pool's settings ask for it to be replaced."""
    why: str
    since: float
    overdue: bool
    kept: Kept | None = None
    """Why no move replaces it, once that is known."""


@dataclass(frozen=True, slots=True)
class Blocker:
    """One reason and cause, with every node that it keeps."""

    holds: tuple[Kept, ...]
    """One for each node, the dearest first. Its waste is this blocker's share of the node's."""

    @property
    def example(self) -> Kept:
        return self.holds[0]

    @property
    def cost_a_month(self) -> float:
        return HOURS_A_MONTH * sum(hold.waste for hold in self.holds)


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
    """Of the removed nodes."""
    gives_up: tuple[GivenUp, ...] = ()
    headroom: Mapping[str, str] = field(default_factory=dict)
    """Where the room that was kept on them is kept afterwards, by the key of each ghost."""
    renews: str = ""
    """If it replaces outdated nodes, and so need save nothing: why they are outdated."""

    @property
    def homes(self) -> Mapping[str, str]:
        return {**self.pods, **self.headroom} if self.headroom else self.pods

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
        aim = f"as outdated ({self.renews})" if self.renews else f"save ${self.saving:.4f} an hour"
        done = f"remove {', '.join(self.remove)}{launched}, evict {len(self.pods)}, {aim}"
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
    lower_bound: float = 0.0
    """No fleet that holds the pods costs less."""
    blockers: tuple[Blocker, ...] = ()
    """The dearest first."""
    outdated: tuple[Outdated, ...] = ()

    @property
    def cost_after(self) -> float:
        return self.cost - sum(move.saving for move in self.moves)

    @property
    def pods_moved(self) -> int:
        return len({pod for move in self.moves for pod in move.pods})

    @property
    def evictions(self) -> int:
        return sum(len(move.pods) for move in self.moves)


@dataclass(frozen=True, slots=True, kw_only=True)
class Sequel:
    """The moves of a plan that the sidecar has yet to make."""

    turns: Mapping[tuple[str, ...], Mapping[str, str]]
    """In order: the nodes to remove, and the homes of their pods."""
    unborn: Mapping[str, NewNode]
    prices: Mapping[str, float]
    """Of each group's launch, when it was planned."""
    ghosts: int
    """How many it keeps room for."""
    since: float
    """When it last got further."""
    kept: frozenset[str] = frozenset()
    """Nodes that it keeps to spare their evictions."""
    advised: tuple[str, ...] = ()
    """The turn that is being made."""
    awaited: Mapping[NewNode, Mapping[Owner | None, int]] = field(default_factory=dict)
    """Its new nodes, and the pods that they will be recognised by."""
    known: frozenset[str] = frozenset()
    """The nodes that there were before it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Advice:
    """The first move of a plan or, if there is none, why every node stays."""

    as_of: float
    move: Move | None
    kept: tuple[Kept, ...] = ()
    spare: tuple[str, ...] = ()
    """Empty nodes whose room is headroom, and which the autoscaler must therefore leave standing."""
    sequel: Sequel | None = None
    unrenewed: Mapping[str, Kept] = field(default_factory=dict)
    """The outdated nodes that were found to be held, and why."""

    @property
    def to_dry(self) -> list[Kept]:
        return [kept for kept in self.kept if kept.reason is Reason.RUNNING_DRY]
