"""What the scaler and the autoscaler say of themselves, in objects that anyone may read."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct


class Bulletin(Struct, frozen=True, kw_only=True):
    """JSON on the Lease, which is written in every mode. Other releases read it, so no field may be renamed."""

    version: str = ""
    mode: str = ""
    doing: str = ""
    """Its last word on what it does, or why it does nothing."""
    on_demand_discount: float = 0
    node_usd_per_hour: float = 0


class Heartbeat(NamedTuple):
    """The Lease, as an outsider sees it."""

    holder: str
    """Empty once it has been released."""
    renewed_at: float | None
    """By the holder's clock. None if it has never been held."""
    duration_seconds: float
    bulletin: Bulletin


class Signs(NamedTuple):
    heartbeat: Heartbeat | None = None
    pause: str | None = None
    """While the scaler is paused, the reason that was given."""
    backoffs: Mapping[str, str] = {}
    """The groups that the autoscaler has stopped growing for now, and why."""
    ailment: str = ""
    """Why the autoscaler may add no node at all."""
