"""The scaler as seen from outside: its logs, its liveness and its metrics.

Every command imports LogFormat as it starts. Monitor is slow to import, so it is loaded when it is first asked for:
import it inside the function that needs it.
"""

from typing import TYPE_CHECKING

from eks_spot.monitoring.logs import LogFormat, configure_logs

__all__ = ["LogFormat", "Monitor", "configure_logs"]

if TYPE_CHECKING:
    from eks_spot.monitoring.monitor import Monitor
else:

    def __getattr__(name: str) -> object:
        if name != "Monitor":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from eks_spot.monitoring.monitor import Monitor

        return Monitor
