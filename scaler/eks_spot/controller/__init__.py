"""The scaler's decisions from moment to moment. It does no I/O and never sleeps."""

from eks_spot.controller.react import react
from eks_spot.controller.storing import must_store
from eks_spot.controller.tick import tick
from eks_spot.controller.view import Step, View

__all__ = ["Step", "View", "must_store", "react", "tick"]
