"""What the runtime reports to. Every method but `run` is called from the runtime's threads, and must be quick."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from threading import Event, Thread

from prometheus_client import CollectorRegistry, Metric, ProcessCollector

from eks_spot import __version__
from eks_spot.controller.actions import Outcome, Write
from eks_spot.kube.api import Api
from eks_spot.kube.autoscaler_status import StatusWatch
from eks_spot.model.notices import Notice
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.monitoring.autoscaler import AutoscalerHealth
from eks_spot.monitoring.families import PREFIX, gauge, gauges
from eks_spot.monitoring.figures import LastTick, figures
from eks_spot.monitoring.server import Server
from eks_spot.monitoring.tally import Tally
from eks_spot.monitoring.unjoined import UnjoinedInstances
from eks_spot.planner import Advice

# Six missed turns. A restart costs a new listing of the whole cluster, so a slow turn is given every chance.
STUCK_SECONDS = 180
# Two missed turns. A loop that hangs cannot say that the Lease has gone to another.
_LEADING_SECONDS = 60
_CHECK_SECONDS = 10


class Monitor:
    def __init__(self, api: Api, autoscaler_namespace: str, settings: Settings, listen: str | None) -> None:
        """`listen` is HOST:PORT, or None for no server."""
        self._mode, self._leading, self._beat_at = settings.mode, False, time.monotonic()
        self._last_tick: LastTick | None = None
        self._watch = StatusWatch(api, autoscaler_namespace)
        self._autoscaler = AutoscalerHealth(self._watch)
        self._unjoined = UnjoinedInstances()
        self.registry = CollectorRegistry()
        self.registry.register(self)
        self._tally = Tally(self.registry)
        ProcessCollector(PREFIX, registry=self.registry)
        self._server = None if listen is None else Server(listen, self.registry, self._ailment)

    def run(self, stopping: Event) -> None:
        """In a thread of its own, for as long as the scaler runs."""
        with ExitStack() as cleanup:
            if self._server:
                cleanup.enter_context(self._server)
                Thread(target=self._server.serve_forever, daemon=True).start()
                cleanup.callback(self._server.shutdown)
            Thread(target=self._watch.run, args=[stopping], daemon=True).start()
            while not stopping.wait(_CHECK_SECONDS):
                if self._leads():
                    self._autoscaler.check(time.time())
                else:
                    self._autoscaler.forget()

    def beat(self, *, leading: bool) -> None:
        """At each turn of the main loop, which comes at least every 30 seconds whatever AWS and Kubernetes do."""
        self._leading, self._beat_at = leading, time.monotonic()
        if not leading:
            self._last_tick = None

    def ticked(self, snapshot: Snapshot, advice: Advice | None, *, groups_read_at: float, paused: bool) -> None:
        """The snapshot has the tick's new state, and prices as paid."""
        last = self._last_tick
        self._tally.ticked(last.snapshot.state if last else None, snapshot.state)
        # Advice gives no reasons while it has a move, or while one is under way.
        kept = advice.kept if advice and advice.kept else last.kept if last else ()
        self._unjoined.check(snapshot, groups_read_at)
        self._last_tick = LastTick(snapshot, kept, groups_read_at, paused, self._unjoined.overdue)

    def noticed(self, notice: Notice) -> None:
        """Once for each message about a node of this cluster."""
        self._tally.noticed(notice)

    def wrote(self, write: Write, outcome: Outcome) -> None:
        self._tally.wrote(write, outcome)

    def collect(self) -> Iterator[Metric]:
        """For each scrape. Only the leader speaks of the cluster, so that a sum over the replicas counts it once."""
        leads, last = self._leads(), self._last_tick
        yield gauges("info", "The scaler's release and mode.", ["version", "mode"], {(__version__, self._mode): 1})
        yield gauge("leader", "1 if this replica holds the Lease.", leads)
        if leads:
            yield from self._autoscaler.figures()
            if last:
                yield from figures(last)

    def _leads(self) -> bool:
        return self._leading and time.monotonic() - self._beat_at <= _LEADING_SECONDS

    def _ailment(self) -> str:
        silence = time.monotonic() - self._beat_at
        return f"The main loop has not turned for {silence:.0f} seconds" if silence > STUCK_SECONDS else ""
