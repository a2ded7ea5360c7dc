"""The sidecar's threads. Two loops decide, so that a slow step of a move never holds up an interruption."""

from eks_spot.runtime.scaler import Runtime

__all__ = ["Runtime"]
