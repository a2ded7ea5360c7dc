"""What the runtime reports to. Every method but `run` is called from the runtime's threads, and must be quick."""

from threading import Event

from eks_spot.controller.actions import Outcome, Write
from eks_spot.model.notices import Notice
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner import Advice


class Monitor:
    def run(self, stopping: Event) -> None:
        """In a thread of its own, for as long as the scaler runs."""

    def beat(self, *, leading: bool) -> None:
        """At each turn of the main loop, which comes at least every 30 seconds whatever AWS and Kubernetes do."""

    def ticked(self, snapshot: Snapshot, advice: Advice | None, *, groups_read_at: float, paused: bool) -> None:
        """The snapshot has the tick's new state, and prices as paid."""

    def noticed(self, notice: Notice) -> None:
        """Once for each message about a node of this cluster."""

    def wrote(self, write: Write, outcome: Outcome) -> None:
        pass
