"""The scaler's process under measurement, scraped as Prometheus and the kubelet would."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest

import httpx2

from benchmarks import usage
from benchmarks.footprint.rig import Rig
from tests.lab.programs import free_port, python_module, repeating

_SCRAPE_SECONDS = 30


class Sidecar:
    def __init__(self, rig: Rig, flags: Sequence[str]) -> None:
        self._scaler, environment = rig.new_scaler()
        self._plans, self._address = rig.folder / f"plans-{self._scaler.name}", f"127.0.0.1:{free_port()}"
        self._plans.touch()
        self.scrapes, self.started_at = 0, time.time()
        program = [*python_module("benchmarks.footprint.timed_plans"), self._plans]
        self._scaler.start([*program, *rig.arguments(), "--listen", self._address, *flags], environment)
        self.name, self.process, self.log = self._scaler.name, self._scaler.process, self._scaler.log

    def plans(self) -> list[tuple[float, float]]:
        """When each began and ended. One that is under way ends at infinity."""
        times = [float(line) for line in self._plans.read_text().split()]
        return list(zip_longest(times[::2], times[1::2], fillvalue=math.inf))

    def is_planning(self) -> bool:
        return any(ended == math.inf for _, ended in self.plans())

    def planned_throughout(self, start: float, end: float) -> bool:
        return any(began <= start and end <= ended for began, ended in self.plans())

    def cpu_seconds(self) -> float:
        return usage.cpu_seconds(self.process.pid)

    def megabytes(self, field: str = "VmHWM") -> float:
        return usage.megabytes(self.process.pid, field)

    def scrape(self) -> None:
        for path in ("healthz", "metrics"):
            httpx2.get(f"http://{self._address}/{path}", trust_env=False, timeout=_SCRAPE_SECONDS).raise_for_status()
        self.scrapes += 1


@contextmanager
def running_sidecar(rig: Rig, flags: Sequence[str]) -> Iterator[Sidecar]:
    """Afterwards the cluster is as it was loaded."""
    sidecar = Sidecar(rig, flags)
    try:
        with repeating(sidecar.scrape, rig.lab.problems, _SCRAPE_SECONDS):
            yield sidecar
    finally:
        sidecar.process.kill()
        sidecar.process.wait()
        rig.restore()
