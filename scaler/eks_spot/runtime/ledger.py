"""The state that both loops decide on, and its copy in the ConfigMap."""

import time
from threading import RLock

from msgspec.structs import replace

from eks_spot.controller import must_store
from eks_spot.kube.state_store import StateStore
from eks_spot.model.errors import Unavailable
from eks_spot.model.settings import Settings
from eks_spot.model.state import State

# The savings grow with every tick, and no action depends on them.
_SAVINGS_SECONDS = 600


class Ledger:
    def __init__(self, store: StateStore, settings: Settings) -> None:
        self.loaded_at = 0.0
        self.lock = RLock()
        """A loop that holds it as it decides is never refused."""
        self._store, self._settings = store, settings
        self._state: State | None = None
        self._stored, self._stored_at = State(), 0.0

    def state(self) -> State:
        with self.lock:
            if self._state is None:
                self._state = self._stored = self._store.load()
                self.loaded_at = time.time()
            return self._state

    def forget(self) -> None:
        self._state = None

    def commit(self, before: State, after: State) -> bool:
        """Refuses if the other loop has changed the state meanwhile. The decision is then to be made again."""
        with self.lock:
            if self._state != before:
                return False
            if self._must_store(after):
                try:
                    self._store.save(after)
                except Unavailable:
                    self._state = None
                    raise
                self._stored, self._stored_at = after, time.time()
            self._state = after
            return True

    def _must_store(self, state: State) -> bool:
        stored = self._stored
        if state.savings.as_of - stored.savings.as_of >= _SAVINGS_SECONDS:
            return True
        return must_store(replace(state, savings=stored.savings), stored, time.time() - self._stored_at, self._settings)
