"""What a replay finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.trace import Conditions


class Policy(StrEnum):
    ON_DEMAND = "on-demand"
    """The autoscaler alone, on the same shapes at on-demand prices."""
    AUTOSCALER = "autoscaler"
    """The autoscaler alone, on spot, with static priorities."""
    RANKED = "ranked"
    """The same, with the scaler's live priorities and none of its moves."""
    CALM = "calm"
    BALANCED = "balanced"
    EAGER = "eager"


class Sample(NamedTuple):
    """Means over the stretch that begins so many seconds into the trace. A replay has a few hundred."""

    seconds: float
    usd_per_hour: float
    nodes: float


@dataclass(frozen=True, kw_only=True)
class Outcome:
    dollars: float
    evictions: int
    """Pods that lost their node, to a drain or to AWS."""
    voluntary_evictions: int
    """Those of them whose node the scaler or the autoscaler chose to remove."""
    jobs_evicted_by_choice: int
    job_hours_lost: float
    """What Jobs had done when they lost their node, and had to do again."""
    pending_pod_minutes: float
    downtime_minutes: float
    """Summed over the services: the time for which one that had been serving had no ready pod."""
    launches: int
    interruptions: int
    samples: Sequence[Sample]
    last: Snapshot
    """The cluster just before the trace ends."""
    settings: Settings
    """The scaler's; for a policy that has no scaler, the defaults but for what is paid."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    conditions: Conditions
    outcomes: Mapping[Policy, Outcome]
    bound: Sequence[Sample]
    """The least that any fleet of the groups could cost for the pods of each moment. It counts no nodes."""
    bound_dollars: float
