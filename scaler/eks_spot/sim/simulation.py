"""Runs the scaler and the autoscaler against the simulated world, jumping between wake times."""

from collections.abc import Callable

from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.sim.autoscaler import Autoscaler
from eks_spot.sim.autoscaler_loop import AutoscalerLoop
from eks_spot.sim.scaler import Scaler
from eks_spot.sim.world import World

_SCAN_SECONDS = 10


class Simulation(World):
    def __init__(self, start: Snapshot, settings: Settings) -> None:
        super().__init__(start, settings)
        self.autoscaler, self.autoscaler_loop = Autoscaler(), AutoscalerLoop(self)
        self._next_scan = start.now
        self.restart_scaler()

    def restart_scaler(self) -> None:
        """Only the stored state survives."""
        self._scaler = Scaler(self)

    @property
    def stored_state(self) -> str:
        """Setting it also makes the scaler read it. A write to state_map goes unnoticed until the next save."""
        return self.state_map.text

    @stored_state.setter
    def stored_state(self, text: str) -> None:
        self.state_map.overwrite(text)
        self._scaler.forget_state()

    def snapshot(self) -> Snapshot:
        """The truth, where the scaler's view may lag."""
        return Snapshot(
            now=self.clock.now,
            cluster=self.kubernetes.cluster(),
            groups=list(self.cloud.groups.values()),
            prices=self.prices,
            state=State.load(self.stored_state),
        )

    @property
    def cost(self) -> float:
        snapshot = self.snapshot().as_paid(self.settings)
        return sum(snapshot.price_of(instance_id) or 0 for instance_id in snapshot.members)

    def run(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        end = self.clock.now + seconds
        while self.clock.now < end and not until():
            self.cloud.reconcile()
            if not self.faults.kubernetes_down:
                self.kubernetes.reconcile()
            if self._scaler.replaced_at is not None and self._scaler.replaced_at <= self.clock.now:
                self.restart_scaler()
            wake_at = self._scaler.step()
            if self.clock.now >= self._next_scan:
                self._next_scan = self.clock.now + _SCAN_SECONDS
                if not self.faults.kubernetes_down:
                    self.autoscaler_loop.scan(self.autoscaler)
            self.clock.advance(min(end, wake_at, self._next_scan))
