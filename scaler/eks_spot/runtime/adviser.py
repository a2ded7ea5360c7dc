"""The planner's thread, and how much of a core it may take."""

import gc
import math
import time
from threading import Event
from typing import NamedTuple

from eks_spot.model.settings import Mode, Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner import Advice, Reason, advise
from eks_spot.runtime.threads import Threads

# After a plan that came to nothing it rests this many times as long as that took, up to so many seconds.
_REST_IF_CHANGED = 10, 240
"""Short of the 10 minutes in which the autoscaler would remove a node that is headroom."""
_REST_IF_UNCHANGED = 200, 2 * 3600
"""Prices still drift."""
_WAITS = {Reason.TOO_YOUNG, Reason.COOLDOWN, Reason.SCALED_UP, Reason.BACKED_OFF, Reason.SHORTAGE, Reason.HEADROOM}
# Threads share one interpreter. So the planner stands still after urgent news, but works for part of the time.
_GIVE_WAY_SECONDS, _LEAST_WORK_SECONDS = 2, 1


class _Fruitless(NamedTuple):
    ended_at: float
    cpu_seconds: float
    changes: int | None
    """The count of changes that it saw. None if its answer changes with time alone."""


class Adviser:
    def __init__(self, settings: Settings, threads: Threads) -> None:
        self.advice: Advice | None = None
        self._settings, self._threads, self._wanted = settings, threads, Event()
        self._asked: tuple[Snapshot, int] | None = None
        self._fruitless: _Fruitless | None = None
        self._still_until = self._working_until = -math.inf

    def start(self) -> None:
        self._threads.serve(self._wanted, self._plan)

    def ask(self, snapshot: Snapshot, changes: int) -> None:
        if self._asked is None:
            self._asked = snapshot, changes
            self._wanted.set()

    def rests_until(self, changes: int) -> float:
        if (last := self._fruitless) is None:
            return -math.inf
        times, longest = _REST_IF_UNCHANGED if last.changes == changes else _REST_IF_CHANGED
        return last.ended_at + min(times * last.cpu_seconds, longest)

    def wake(self) -> None:
        self._fruitless = None

    def stand_aside(self) -> None:
        self._still_until = time.monotonic() + _GIVE_WAY_SECONDS

    def _give_way(self) -> bool:
        if self._working_until <= (now := time.monotonic()) < self._still_until:
            time.sleep(self._still_until - now)
            self._working_until = time.monotonic() + _LEAST_WORK_SECONDS * (time.monotonic() < self._still_until)
        return False

    def _plan(self) -> None:
        if self._asked:
            (snapshot, changes), began = self._asked, time.thread_time()
            advice = advise(snapshot, self._settings, self.advice, self._give_way)
            backed_off = any(map(snapshot.group_backoff, snapshot.groups))
            waits = backed_off or any(kept.reason in _WAITS for kept in advice.kept)
            fruitless = _Fruitless(time.time(), time.thread_time() - began, None if waits else changes)
            self._fruitless = fruitless if advice.move is None or self._settings.mode is not Mode.ON else None
            self.advice, self._asked = advice, None
            self._threads.changed.set()
            # A search leaves its fleets in cycles, which the collector's slow pace would keep for several plans.
            self._give_way()
            gc.collect()
