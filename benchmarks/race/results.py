"""What a run measured. Each is kept as a JSON file, so folders of results merge by copying."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from benchmarks import usage

_SNAPSHOT_FILES = ("snapshot.json*", "cluster.*", "groups.json*", "prices.csv*")


class Used(msgspec.Struct, frozen=True):
    cpu_seconds: float
    megabytes: float

    @staticmethod
    def by(pid: int) -> "Used":
        return Used(usage.cpu_seconds(pid), round(usage.megabytes(pid), 1))


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    cost: float
    """Dollars an hour, at the end."""
    evictions: int
    launches: int
    dark: list[str]
    """The workloads that were ever without a ready pod."""
    seconds: float
    """From the controller's start until the quiet began."""
    used: dict[str, Used]
    """By program, in that time."""
    unsettled: str | None = None
    """The last sign of work, if time ran out."""
    notes: dict[str, int] = {}
    """Counts by which to check the run."""


class Result(msgspec.Struct, frozen=True, kw_only=True):
    scenario: str
    digest: str
    """Of the scenario's files, since another may have the same name."""
    scoring: str
    contender: str
    outcome: Outcome
    ended_at: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    commit: str = ""
    machine: str = ""

    def save(self, folder: Path) -> None:
        path = folder / f"{self.scenario}-{self.contender}-{self.ended_at:%Y%m%dT%H%M%S.%f}.json"
        path.write_text(f"{json.dumps(msgspec.to_builtins(self), indent=2)}\n")


def read_results(folder: Path) -> list[Result]:
    """The oldest first."""
    found = []
    for path in folder.glob("*.json"):
        try:
            found.append(msgspec.json.decode(path.read_bytes(), type=Result))
        except msgspec.DecodeError as error:
            raise ValueError(f"{path} is no result of the race ({error}); move it away") from error
    return sorted(found, key=lambda each: each.ended_at)


def digest_of(scenario: Path) -> str:
    paths = (path for pattern in _SNAPSHOT_FILES for path in sorted(scenario.glob(pattern)))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
