"""The scaler's decisions from moment to moment. It does no I/O and never sleeps."""

from eks_spot.controller.storing import must_store
from eks_spot.controller.tick import Step, View, tick

__all__ = ["Step", "View", "must_store", "tick"]
