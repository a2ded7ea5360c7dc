"""The planner's thread, and how much of a core it may take."""

import math
import time
from threading import Event

from eks_spot.model.settings import Mode, Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner import Advice, advise
from eks_spot.runtime.threads import Threads

# After a plan that came to nothing it rests this many times as long as that took, up to so many seconds.
_REST_IF_CHANGED = 10, 240
"""Short of the 10 minutes in which the autoscaler would remove a node that is headroom."""
_REST_IF_UNCHANGED = 200, 1800
"""Waits still run out, and prices drift."""


class Adviser:
    def __init__(self, settings: Settings, threads: Threads) -> None:
        self.advice: Advice | None = None
        self._settings, self._threads, self._wanted = settings, threads, Event()
        self._asked: tuple[Snapshot, int] | None = None
        self._fruitless: tuple[float, float, int] | None = None
        """When the last plan ended, the CPU time that it took, and the count of the cluster's changes that it saw."""

    def start(self) -> None:
        self._threads.serve(self._wanted, self._plan)

    def ask(self, snapshot: Snapshot, cluster_changes: int) -> None:
        if self._asked is None:
            self._asked = snapshot, cluster_changes
            self._wanted.set()

    def rests_until(self, cluster_changes: int) -> float:
        if (fruitless := self._fruitless) is None:
            return -math.inf
        ended_at, seconds, seen = fruitless
        times, longest = _REST_IF_UNCHANGED if seen == cluster_changes else _REST_IF_CHANGED
        return ended_at + min(times * seconds, longest)

    def wake(self) -> None:
        self._fruitless = None

    def _plan(self) -> None:
        if self._asked:
            (snapshot, changes), began = self._asked, time.thread_time()
            advice = advise(snapshot, self._settings, self.advice)
            idle = advice.move is None or self._settings.mode is not Mode.ON
            self._fruitless = (time.time(), time.thread_time() - began, changes) if idle else None
            self.advice, self._asked = advice, None
            self._threads.changed.set()
