"""How a cluster and its scaler stand. These records are the JSON of `eks-spot status`, so their names are public."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from eks_spot.model.notices import Cause
from eks_spot.model.state import Phase, Purpose


class Liveness(StrEnum):
    ALIVE = "alive"
    STOPPED = "stopped"
    ABSENT = "absent"
    UNKNOWN = "unknown"
    """There is a state, and no Lease to judge by."""


class Scaler(Struct, kw_only=True):
    state: Liveness
    holder: str | None = None
    silent_seconds: int | None = None
    mode: str | None = None
    version: str | None = None
    doing: str | None = None


class Cost(Struct, kw_only=True):
    nodes: int
    unpriced: int
    cost: float
    cost_a_month: float
    compared: int
    on_demand_cost: float | None
    discount: float | None


class MarketCost(Cost, kw_only=True):
    market: str


class PoolCost(MarketCost, kw_only=True):
    pool: str


class Saved(Struct, kw_only=True):
    since: datetime
    as_of: datetime
    moves: int
    moves_usd: float
    """Net of the overlap."""
    overlap_usd: float
    moves_usd_per_hour: float
    spot_discount_usd: float
    unpriced_node_hours: float


class Launch(Struct):
    group: str
    count: int
    arrived: int


class Move(Struct, kw_only=True):
    purpose: Purpose
    phase: Phase
    age_seconds: int
    waited_seconds: int
    """Since it last got further."""
    remove: list[str]
    launch: list[Launch]
    pods_left: int
    saving: float
    renews: str | None
    failure: str | None


class FailingGroup(Struct):
    group: str
    why: str


class Fallback(Struct, kw_only=True):
    pool: str
    age_seconds: int
    on_trial: bool
    on_demand_nodes: int
    why: str


class Interruption(Struct, kw_only=True):
    node: str | None
    instance_id: str
    cause: Cause
    age_seconds: int
    seconds_left: int | None
    pods_left: int
    replacement_group: str | None


class Outdated(Struct):
    nodes: int
    overdue: int
    stopped: str | None


class Status(Struct, kw_only=True):
    time: datetime
    scaler: Scaler
    paused: bool
    pause_reason: str | None
    total: Cost
    markets: list[MarketCost]
    pools: list[PoolCost]
    other_nodes: int
    saved: Saved | None
    moves: list[Move]
    running_dry: list[str]
    outdated: Outdated
    failing: list[FailingGroup]
    fallbacks: list[Fallback]
    interruptions: list[Interruption]
