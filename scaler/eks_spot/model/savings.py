"""What the scaler remembers of the money saved. docs/status.md defines the figures."""

from msgspec import Struct


class Credit(Struct, frozen=True, kw_only=True):
    """The part of moves' savings that lasts as long as one node that took their pods."""

    instance_id: str
    pool: str
    """The one that the moves removed nodes from."""
    usd_per_hour: float
    until: float


class Handover(Struct, frozen=True, kw_only=True):
    """Of the move under way, what cannot be told any more once it has ended."""

    pool: str
    takers: tuple[str, ...]
    """The instances that it gives pods to."""


class Savings(Struct, frozen=True, kw_only=True):
    """The sums are stored with the time that they run to, so that no restart counts a minute twice."""

    since: float | None = None
    as_of: float = 0.0
    moves: int = 0
    moves_usd: float = 0.0
    overlap_usd: float = 0.0
    """What new nodes cost until their move was over, undone moves and probes included."""
    spot_discount_usd: float = 0.0
    unpriced_node_hours: float = 0.0
    """Of spot nodes, which the discount leaves out."""
    credits: tuple[Credit, ...] = ()
    handover: Handover | None = None
