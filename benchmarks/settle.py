"""Runs the sidecar on each scenario until it settles, and compares the cost with its own plan's.

The scenarios are the snapshots under $EKS_SPOT_SAMPLES/scenarios. It needs the lab's programs.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from benchmarks.samples import SAMPLES
from eks_spot.model.settings import Preset
from tests.lab.control_plane import SCORINGS
from tests.lab.light import running_light_lab
from tests.lab.light.cloud import AUTOSCALER
from tests.lab.programs import REAL_AUTOSCALER, python_module
from tests.loopback import go_offline

TOLERANCE = 0.03
_UNNEEDED_SECONDS = 20
_POLL_SECONDS = 2
_ROW = "{:<10} {:<13} {:>8} {:>8} {:>6} {:>8} {:>8} {:>6} {:>7} {:>6} {:>5} {:>8}  {}"
_HEADER = (
    ",,plan,settled,,planned,real,,moves,nodes,went,,",
    "scenario,scoring,$/hour,$/hour,ratio,evicted,evicted,moves,undone,added,dark,seconds,verdict",
)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    planned_cost: float
    cost: float
    planned_evictions: int
    evictions: int
    moves: int
    undone: int
    added_by_autoscaler: int
    dark: list[str]
    seconds: float
    """From the scaler's start until the quiet began."""
    unsettled: str | None

    @property
    def ratio(self):
        return self.cost / self.planned_cost if self.planned_cost else 1 + self.cost

    def faults(self):
        if self.unsettled:
            yield f"out of time: {self.unsettled}"
        if abs(self.ratio - 1) > TOLERANCE:
            yield f"over {TOLERANCE:.0%} from its plan"
        if self.added_by_autoscaler:
            yield "the autoscaler added nodes"
        if self.dark:
            yield f"no ready pod: {', '.join(self.dark)}"

    def cells(self):
        costs = f"{self.planned_cost:.4f}", f"{self.cost:.4f}", f"{self.ratio:.3f}"
        counts = self.planned_evictions, self.evictions, self.moves, self.undone, self.added_by_autoscaler
        return *costs, *counts, len(self.dark), f"{self.seconds:.0f}", "; ".join(self.faults()) or "ok"


def settle(scenario, scoring, folder, options, stopping):
    folder.mkdir(parents=True)
    planning = [*python_module("eks_spot"), "plan", scenario, "--preset", options.preset, "--json"]
    (folder / "plan.json").write_bytes(subprocess.run(planning, stdout=subprocess.PIPE, check=True).stdout)
    plan = json.loads((folder / "plan.json").read_bytes())
    with running_light_lab(folder, scenario, scoring) as lab:
        lab.start_autoscaler(_UNNEEDED_SECONDS)
        lab.start_scaler(preset=options.preset)
        seconds, unsettled = _wait_for_quiet(lab, options, stopping)
        # A move that is being undone may say so more than once.
        moves = lab.log().split("Starting a move")[1:]
        return Outcome(
            planned_cost=plan["cost_after"],
            cost=lab.cloud.cost(),
            planned_evictions=sum(len(move["pods"]) for move in plan["moves"]),
            evictions=lab.availability.finish()[1],
            moves=len(moves),
            undone=sum("Undoing the move" in move for move in moves),
            added_by_autoscaler=lab.cloud.added_by[AUTOSCALER],
            dark=lab.went_dark(),
            seconds=seconds,
            unsettled=unsettled,
        )


def _wait_for_quiet(lab, options, stopping):
    began = busy_at = time.monotonic()
    while time.monotonic() - busy_at < options.quiet_seconds:
        if stopping.wait(_POLL_SECONDS):
            raise InterruptedError
        lab.check()
        if sign := lab.unsettled():
            busy_at = time.monotonic()
            if busy_at - began > 60 * options.minutes:
                return busy_at - began, sign
    return busy_at - began, None


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.settle", description=__doc__)
    option = parser.add_argument
    option("scenarios", nargs="*", metavar="SCENARIO", help="a scenario's name or a snapshot's folder; by default, all")
    option("--scoring", choices=SCORINGS, action="append", help="the scheduler's; by default, both")
    option("--preset", choices=[each.value for each in Preset], default="eager", help="by default, eager")
    option("--jobs", type=_positive, default=2, help="how many labs run side by side (2)")
    option("--minutes", type=_positive, default=60, help="when to give up on a run (60)")
    quiet = "how long nothing must happen (45). Loaded nodes are new, so exceed the preset's node age and cool-down"
    option("--quiet-seconds", type=_positive, default=45, help=quiet)
    option("--logs", type=Path, default=Path(tempfile.gettempdir()), help="where to make the folder of logs")
    options = parser.parse_args()
    samples = os.environ.get(SAMPLES)
    known = {each.parent.name: each.parent for each in sorted(Path(samples or "").glob("scenarios/*/snapshot.json*"))}
    remedy = f"use one of {', '.join(known)}" if known else f"set {SAMPLES} to a folder that holds scenarios/"
    options.scenarios = [known.get(name, Path(name)).resolve() for name in dict.fromkeys(options.scenarios or known)]
    if not options.scenarios:
        parser.error(f"there is no scenario; {remedy}")
    for folder in options.scenarios:
        if not any(folder.glob("snapshot.json*")):
            parser.error(f"{folder.name!r} is no scenario and no snapshot's folder; {remedy}")
    return options


def _positive(text):
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"is {text!r}; give a whole number above 0")
    return int(text)


def main():
    options, stopping, failed = parse_options(), threading.Event(), False
    go_offline(os.environ)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the labs' programs are ended too
    options.logs.mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix="settle-", dir=options.logs))
    _say(f"Preset {options.preset}, with the {'real' if REAL_AUTOSCALER else 'model'} autoscaler. Logs are in {logs}")
    for line in _HEADER:
        _say(_ROW.format(*line.split(",")))
    pool = ThreadPoolExecutor(options.jobs)
    try:
        runs = {
            pool.submit(settle, each, scoring, logs / f"{each.name}-{scoring}", options, stopping): (each.name, scoring)
            for each, scoring in product(options.scenarios, dict.fromkeys(options.scoring or SCORINGS))
        }
        for run in as_completed(runs):
            if error := run.exception():
                _say(f"{' '.join(runs[run])} broke off:\n{''.join(traceback.format_exception(error))}")
            else:
                _say(_ROW.format(*runs[run], *run.result().cells()))
            failed |= bool(error) or any(run.result().faults())
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
    return int(failed)


def _say(line):
    sys.stdout.write(f"{line.rstrip()}\n")
    sys.stdout.flush()


if __name__ == "__main__":
    sys.exit(main())
