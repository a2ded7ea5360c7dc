"""What is measured in the same way, whoever consolidates."""

from collections.abc import Mapping
from subprocess import Popen

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.race.results import Used
from tests.lab.control_plane import ControlPlane


class Meter:
    """Keeps what the programs had used at the last sign of work, so the wait that proves the quiet is left out."""

    def __init__(self, programs: Mapping[str, Popen[bytes]]) -> None:
        self._programs = programs
        self.used: dict[str, Used] = {}

    def noting(self, sign: str | None) -> str | None:
        if sign or not self.used:
            self.used = {name: Used.by(each.pid) for name, each in self._programs.items()}
        return sign


def counted(metrics: str, name: str, **labels: str) -> int:
    """The sum of the series of that name and with those labels."""
    lines = "\n".join(line for line in metrics.splitlines() if line.startswith(name))
    series = (each for family in text_string_to_metric_families(lines) for each in family.samples)
    return round(sum(each.value for each in series if each.name == name and labels.items() <= each.labels.items()))


def created(plane: ControlPlane, resource: str, subresource: str = "") -> int:
    """By the API server's own count, which no dropped watch can spoil."""
    labels = {"verb": "POST", "code": "201", "dry_run": "", "resource": resource, "subresource": subresource}
    return counted(plane.api.get("/metrics").raise_for_status().text, "apiserver_request_total", **labels)
