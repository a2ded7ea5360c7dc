"""Noting the most pods that each workload has lately had, so that its room is still there when they come back."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from eks_spot.controller.memory import within
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Peak, State
from eks_spot.planner.headroom import families

_MOST_BYTES = 180_000
_MOST_FOR_A_WORKLOAD = 3
_CREATED_AT = attrgetter("created_at")


def noted(snapshot: Snapshot, settings: Settings) -> State:
    state, since = snapshot.state, snapshot.now - settings.peak_window_seconds
    if not settings.peak_window_seconds:
        return replace(state, peaks={})
    # Others' pods from before the last move's end were noted as they came.
    new_since = max(since, state.last_move_ended_at)
    moved = {*state.last_moved, *(state.move.moved if state.move else ())}
    peaks = {}
    for title, family in families(snapshot).items():
        known = [peak for peak in state.peaks[title] if peak.at > since] if title in state.peaks else []
        pods = [pod for pod in family.pods if pod.owner not in moved] if moved else family.pods
        newest = max(map(_CREATED_AT, pods), default=0)
        if newest > new_since:
            known = _with(known, Peak(len(family.pods), newest))
        if known:
            peaks[title] = tuple(known)
    return replace(state, peaks=within(_MOST_BYTES, peaks, lambda each: each[-1].at))


def _with(peaks: Sequence[Peak], new: Peak) -> list[Peak]:
    if any(peak.pods >= new.pods and peak.at >= new.at for peak in peaks):
        return list(peaks)
    higher = [peak for peak in peaks if peak.pods > new.pods]
    if len(higher) < _MOST_FOR_A_WORKLOAD:
        return [*higher, Peak(new.pods, max([new.at, *(peak.at for peak in peaks)]))]
    # The lowest stands in for it, which errs towards room. The highest still runs out on time.
    return [*higher[:-1], Peak(higher[-1].pods, new.at)]
