"""When a tick's state has to be written."""

from msgspec.structs import replace

from eks_spot.model.settings import Mode, Settings
from eks_spot.model.state import State

# In a large cluster some workload's peak changes all the time, and no action depends on it.
_PEAKS_SECONDS = 120


def must_store(state: State, stored: State, stored_seconds_ago: float, settings: Settings) -> bool:
    """If not, the next tick is given it all the same."""
    if settings.mode is not Mode.ON or state == stored:
        return False
    return stored_seconds_ago >= _PEAKS_SECONDS or replace(state, peaks=stored.peaks) != stored
