"""Threads that stop together, and the bell that wakes the loops."""

import logging
from collections.abc import Callable
from threading import Event, Thread

from eks_spot.model.errors import Unavailable

log = logging.getLogger(__name__)


class Bell(Event):
    """An event that sets others too, so that each loop has its own to clear."""

    def __init__(self, *others: Event) -> None:
        super().__init__()
        self.rings = 0
        self._others = list(others)

    def listener(self) -> Event:
        self._others.append(event := Event())
        return event

    def set(self) -> None:
        self.rings += 1
        super().set()
        for other in self._others:
            other.set()


class Threads:
    def __init__(self) -> None:
        self.stopping, self.changed = Event(), Bell()
        self.crash: BaseException | None = None

    def stop(self) -> None:
        self.stopping.set()
        self.changed.set()

    def start(self, job: Callable[[], None]) -> Thread:
        def guarded() -> None:
            try:
                job()
            except Exception as error:  # noqa: BLE001 - with a thread dead, the rest would act on an old view
                self.crash = error
                self.stop()

        thread = Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def serve(self, wanted: Event, job: Callable[[], None], at_least_every: float | None = None) -> None:
        def loop() -> None:
            while not self.stopping.is_set():
                wanted.wait(at_least_every)
                wanted.clear()
                logging_failure(job)

        self.start(loop)


def logging_failure(job: Callable[[], None]) -> None:
    try:
        job()
    except Unavailable as error:
        log.warning("%s", error)
