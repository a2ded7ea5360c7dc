"""What a scaler says of itself on its Lease, which it may write in every mode."""

from typing import NamedTuple

from msgspec import Struct


class Bulletin(Struct, frozen=True, kw_only=True):
    """Stored as JSON, and read by other releases: add fields with defaults, and rename none."""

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
