"""The queue's messages, from their receipt until a stored state accounts for them."""

import logging
from collections.abc import Callable, Collection
from threading import Event, Lock

from eks_spot.aws.queue import Message, Queue
from eks_spot.controller.actions import RETRY_SECONDS
from eks_spot.model.errors import Unavailable
from eks_spot.model.notices import Notice
from eks_spot.runtime.threads import Threads

log = logging.getLogger(__name__)

# In a busy account most are about other instances, and wait for the next read of the groups.
_MOST_HELD = 5000
_LONGEST_PAUSE_SECONDS = 15


class Inbox:
    def __init__(self, queue: Queue, threads: Threads, arrived: Callable[[], None]) -> None:
        self._queue, self._threads, self._arrived = queue, threads, arrived
        self._lock, self._delete_wanted = Lock(), Event()
        self._held: dict[str, Message] = {}
        self._done: list[Message] = []

    def start(self, leads: Callable[[], bool]) -> None:
        self._threads.start(lambda: self._poll(leads))
        self._threads.serve(self._delete_wanted, self._delete)

    def notices(self) -> list[Notice]:
        with self._lock:
            return [notice for message in self._held.values() for notice in message.notices]

    def settle(self, notices: Collection[Notice]) -> None:
        settled = set(notices)
        with self._lock:
            for message in list(self._held.values()):
                if rest := [notice for notice in message.notices if notice not in settled]:
                    self._held[message.id] = message._replace(notices=rest)
                else:
                    self._done.append(self._held.pop(message.id))
                    self._delete_wanted.set()

    def _poll(self, leads: Callable[[], bool]) -> None:
        stopping, pause = self._threads.stopping, 1
        while not stopping.is_set():
            if not leads():
                with self._lock:
                    self._held.clear()
                stopping.wait(0.2)
            elif len(self._held) >= _MOST_HELD:
                stopping.wait(RETRY_SECONDS)
            else:
                try:
                    self._hold(self._queue.receive())
                    pause = 1
                except Unavailable as error:
                    log.warning("Cannot read the queue, so interruptions come unannounced: %s", error)
                    stopping.wait(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))

    def _hold(self, messages: list[Message]) -> None:
        with self._lock:
            for message in messages:
                # Only its latest receipt deletes a message that has come again.
                self._held[message.id] = self._held.get(message.id, message)._replace(receipt=message.receipt)
        if messages:
            self._arrived()

    def _delete(self) -> None:
        with self._lock:
            done, self._done = self._done, []
        self._queue.delete(done)
