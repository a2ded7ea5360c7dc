"""The scaler as seen from outside: its logs, its liveness and its metrics."""

from eks_spot.monitoring.monitor import Monitor

__all__ = ["Monitor"]
