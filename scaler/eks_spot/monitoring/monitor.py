"""What the runtime reports to. Every method but `run` is called from the runtime's threads, and must be quick."""

import time
from threading import Event, Thread

from prometheus_client import CollectorRegistry, ProcessCollector

from eks_spot.controller.actions import Outcome, Write
from eks_spot.kube.api import Api
from eks_spot.model.notices import Notice
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.monitoring.server import Server
from eks_spot.planner import Advice

# Six missed turns. A restart costs a new listing of the whole cluster, so a slow turn is given every chance.
STUCK_SECONDS = 180


class Monitor:
    def __init__(self, api: Api, autoscaler_namespace: str, settings: Settings, listen: str | None) -> None:
        """`listen` is HOST:PORT, or None for no server."""
        self._beat_at = time.monotonic()
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._server = None if listen is None else Server(listen, self.registry, self._ailment)

    def run(self, stopping: Event) -> None:
        """In a thread of its own, for as long as the scaler runs."""
        if self._server:
            with self._server:
                Thread(target=self._server.serve_forever, daemon=True).start()
                stopping.wait()
                self._server.shutdown()

    def beat(self, *, leading: bool) -> None:
        """At each turn of the main loop, which comes at least every 30 seconds whatever AWS and Kubernetes do."""
        self._beat_at = time.monotonic()

    def ticked(self, snapshot: Snapshot, advice: Advice | None, *, groups_read_at: float, paused: bool) -> None:
        """The snapshot has the tick's new state, and prices as paid."""

    def noticed(self, notice: Notice) -> None:
        """Once for each message about a node of this cluster."""

    def wrote(self, write: Write, outcome: Outcome) -> None:
        pass

    def _ailment(self) -> str:
        silence = time.monotonic() - self._beat_at
        return f"The main loop has not turned for {silence:.0f} seconds" if silence > STUCK_SECONDS else ""
