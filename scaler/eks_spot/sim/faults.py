"""What may go wrong between a scaler and the world. By default, nothing does."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from eks_spot.controller.actions import Write
from eks_spot.model.state import State


class Fate(Enum):
    """Of one write."""

    DONE = auto()
    FAILED = auto()
    UNANSWERED = auto()
    """It takes effect, and its reply is lost."""
    KILLED_BEFORE = auto()
    KILLED_AFTER = auto()
    FROZEN = auto()
    """The process stalls and loses the Lease. On waking it carries out the rest of its step."""


@dataclass(kw_only=True)
class Faults:
    fate: Callable[[Write | State], Fate] = lambda _: Fate.DONE
    restart_seconds: float = 0
    """From a kill until a scaler holds the Lease again."""
    frozen_seconds: float = 60
    kubernetes_down: bool = False
    lag_seconds: dict[str, float] = field(default_factory=dict)
    """How far each watch is behind, by "pause" or the name of a Cluster's field."""
    aws_throttles: Callable[[], bool] = lambda: False
    """Asked for each call."""
    aws_lists_nothing: bool = False
    aws_stale_seconds: Callable[[], float] = lambda: 0
    """Asked for each read, so one may be older than the one before."""
