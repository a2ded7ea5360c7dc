"""What AWS tells the scaler about an instance."""

from enum import StrEnum

from msgspec import Struct

HOOKED = "Terminating:Wait"
"""The state of an instance that a termination hook holds."""


class Cause(StrEnum):
    RECLAIM = "reclaim"
    """Of a spot instance, or of one in a capacity reservation."""
    MAINTENANCE = "maintenance"
    HOOK = "termination-hook"
    STOPPED = "stopped"
    TERMINATED = "terminated"
    REBALANCE = "rebalance"
    """Only a hint."""
    CALLED_OFF = "maintenance-called-off"


class Notice(Struct, frozen=True):
    cause: Cause
    instance_id: str
    at: float
    """The event's own time, however late it is read."""
    deadline: float | None = None
    """When the instance goes, if that is known."""
    read_at: float = 0.0
