"""The scaler's modes, presets and settings."""

from dataclasses import dataclass
from enum import StrEnum


class Mode(StrEnum):
    ON = "on"
    """It ranks the groups and consolidates. The autoscaler only adds nodes and removes empty ones."""
    OBSERVE = "observe"
    """It logs what it would do, and changes nothing."""
    OFF = "off"
    """There is no scaler."""


class Preset(StrEnum):
    EAGER = "eager"
    BALANCED = "balanced"
    CALM = "calm"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    mode: Mode = Mode.ON
    standalone: bool = False
    """It runs beside an autoscaler that the user owns: it creates no ConfigMap for it, and leaves nothing behind."""
    launches_unprotected: bool = True
    """Into groups without scale-in protection. A plan may count on that; a running scaler may not."""
    max_nodes_per_move: int = 10
    min_saving_share: float = 0.15
    """Of what the removed nodes cost."""
    min_saving_usd_per_hour: float = 0.005
    min_node_age_seconds: float = 900
    """A young node was bought for a peak that may not be over."""
    workload_cooldown_seconds: float = 1800
    launch_timeout_seconds: float = 600
    """Under the 15 minutes after which the autoscaler gives up on an instance."""
    drain_timeout_seconds: float = 600
    """How long a drain may go without an eviction before it is undone."""
    backoff_seconds: float = 600
    """The wait after a failed move. It doubles with each further failure."""

    @staticmethod
    def of(preset: Preset, mode: Mode = Mode.ON) -> "Settings":
        match preset:
            case Preset.EAGER:
                return Settings(
                    mode=mode,
                    min_saving_share=0,
                    min_saving_usd_per_hour=0,
                    min_node_age_seconds=0,
                    workload_cooldown_seconds=0,
                )
            case Preset.BALANCED:
                return Settings(mode=mode)
            case Preset.CALM:
                return Settings(
                    mode=mode,
                    max_nodes_per_move=1,
                    min_saving_share=0.35,
                    min_saving_usd_per_hour=0.03,
                    min_node_age_seconds=3600,
                    workload_cooldown_seconds=6 * 3600,
                )

    def worth_it(self, cost_before: float, cost_after: float) -> bool:
        # A millionth of a dollar is below any real price step, and above the noise of summing floats.
        least = max(1e-6, self.min_saving_usd_per_hour, self.min_saving_share * cost_before)
        return cost_before - cost_after >= least
