"""What the scaler remembers about replacing outdated nodes."""

from msgspec import Struct


class Roll(Struct, frozen=True, kw_only=True):
    pass
