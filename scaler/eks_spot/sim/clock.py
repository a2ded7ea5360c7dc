"""Time that jumps from one event to the next."""

import heapq
import math
from collections.abc import Callable
from itertools import count


class Clock:
    def __init__(self, now: float) -> None:
        self.now = now
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def after(self, seconds: float, event: Callable[[], None]) -> None:
        heapq.heappush(self._events, (self.now + seconds, next(self._order), event))

    def advance(self, limit: float) -> None:
        """Goes to the next event or to the limit, whichever is first, and runs what is due."""
        self.now = max(self.now, min(limit, self._events[0][0] if self._events else math.inf))
        while self._events and self._events[0][0] <= self.now:
            heapq.heappop(self._events)[2]()
