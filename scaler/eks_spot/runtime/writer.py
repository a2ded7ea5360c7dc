"""Carrying out writes: a move's in turn, and urgent ones side by side."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from queue import SimpleQueue
from threading import Lock

from eks_spot.controller.actions import (
    RETRY_SECONDS,
    Announce,
    CompleteHook,
    Defer,
    Outcome,
    Pacer,
    PublishPriorities,
    Resize,
    Terminate,
    Write,
    subject_of,
)
from eks_spot.model.errors import Unavailable
from eks_spot.runtime.threads import Threads

log = logging.getLogger(__name__)

# Each lane has workers of its own, so that no cordon waits for AWS, or for a thousand events.
_WORKERS = {"drain": 8, "aws": 4, "ranking": 1, "notes": 3}


class Writer:
    def __init__(
        self,
        carry_out: Callable[[Write], Outcome],
        may_act: Callable[[], bool],
        report: Callable[[Write, Outcome], None],
        threads: Threads,
    ) -> None:
        self._carry_out, self._may_act, self._report, self._threads = carry_out, may_act, report, threads
        self._lanes = {name: SimpleQueue[Write]() for name in _WORKERS}
        self._pacer, self._lock = Pacer(), Lock()
        self._group_locks: defaultdict[str, Lock] = defaultdict(Lock)
        self._queued: dict[object, Write] = {}
        """By subject, the latest that was asked for. It stays until its worker has finished."""

    def start(self, after_resizing: Callable[[], None]) -> None:
        for name, count in _WORKERS.items():
            for _ in range(count):
                self._threads.start(partial(self._work, self._lanes[name], after_resizing))

    def in_turn(self, writes: Iterable[Write]) -> bool:
        """Returns whether a group may have changed."""
        resized = False
        for write in writes:
            with self._lock:
                due = self._pacer.due(write, time.monotonic())
            if due:
                resized |= isinstance(write, Resize | Terminate)
                self._write(write)
        return resized

    def side_by_side(self, writes: Iterable[Write]) -> None:
        with self._lock:
            for write in writes:
                earlier = self._queued.get(subject := subject_of(write))
                if earlier != write and self._pacer.due(write, time.monotonic()):
                    self._queued[subject] = write
                    if earlier is None:
                        self._lanes[_lane_of(write)].put(write)

    def finish(self) -> None:
        """Once it may no longer act: waits for the calls under way, which could undo what is handed back."""
        end = time.monotonic() + RETRY_SECONDS
        while self._queued and time.monotonic() < end:
            time.sleep(0.05)

    def _work(self, lane: SimpleQueue[Write], after_resizing: Callable[[], None]) -> None:
        while True:
            subject = subject_of(lane.get())
            self._write(write := self._queued[subject])
            with self._lock:
                if self._queued[subject] == write:
                    del self._queued[subject]
                else:
                    lane.put(write)
            if isinstance(write, Resize | Terminate):
                after_resizing()

    def _write(self, write: Write) -> None:
        try:
            # A resize reads the capacity and then writes it, which would undo a termination in between.
            with self._group_locks[write.group] if isinstance(write, Resize | Terminate) else nullcontext():
                if not self._may_act():
                    return
                outcome = self._carry_out(write)
        except Unavailable as error:
            log.warning("%s", error)
            outcome = Outcome.FAILED
        self._report(write, outcome)


def _lane_of(write: Write) -> str:
    if isinstance(write, Resize | Terminate | CompleteHook):
        return "aws"
    if isinstance(write, Announce | Defer):
        return "notes"
    return "ranking" if isinstance(write, PublishPriorities) else "drain"
