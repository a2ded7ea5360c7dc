"""Runs the sidecar on each scenario until it settles, and compares the cost with its own plan's.

The scenarios are the snapshots under $EKS_SPOT_SAMPLES/scenarios. It needs the lab's programs.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from itertools import product

from benchmarks import lab_runs
from benchmarks.options import parse_with_scenarios, positive
from benchmarks.plans import ratio
from benchmarks.verdicts import Verdicts
from eks_spot.model.settings import Preset
from tests.lab.control_plane import SCORINGS
from tests.lab.light import running_light_lab
from tests.lab.light.cloud import AUTOSCALER
from tests.lab.programs import REAL_AUTOSCALER, python_module

TOLERANCE = 0.03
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
        return ratio(self.cost, self.planned_cost)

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
        lab.start_autoscaler(lab_runs.UNNEEDED_SECONDS)
        lab.start_scaler(preset=options.preset)
        seconds, unsettled = lab_runs.wait_for_quiet(
            lambda: lab.check() or lab.unsettled(), options.quiet_seconds, options.minutes, stopping
        )
        moves = lab.moves()
        return Outcome(
            planned_cost=plan["cost_after"],
            cost=lab.cloud.cost(),
            planned_evictions=sum(len(move["pods"]) for move in plan["moves"]),
            evictions=lab.availability.finish()[1],
            moves=moves.started,
            undone=moves.undone,
            added_by_autoscaler=lab.cloud.added_by[AUTOSCALER],
            dark=lab.went_dark(),
            seconds=seconds,
            unsettled=unsettled,
        )


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.settle", description=__doc__)
    option = parser.add_argument
    option("--scoring", choices=SCORINGS, action="append", help="the scheduler's; by default, both")
    option("--preset", choices=[each.value for each in Preset], default="eager", help="by default, eager")
    quiet = "how long nothing must happen (45). Loaded nodes are new, so exceed the preset's node age and cool-down"
    option("--quiet-seconds", type=positive, default=lab_runs.QUIET_SECONDS, help=quiet)
    return parse_with_scenarios(parser)


def main():
    options, failed = parse_options(), False
    logs = lab_runs.new_logs(options.logs, "settle")
    _say(f"Preset {options.preset}, with the {'real' if REAL_AUTOSCALER else 'model'} autoscaler. Logs are in {logs}")
    for line in _HEADER:
        _say(_ROW.format(*line.split(",")))
    runs = {
        (each.name, scoring): partial(settle, each, scoring, logs / f"{each.name}-{scoring}", options)
        for each, scoring in product(options.scenarios, dict.fromkeys(options.scoring or SCORINGS))
    }
    with lab_runs.side_by_side(runs, options.jobs) as ended:
        for key, outcome in ended:
            if outcome:
                _say(_ROW.format(*key, *outcome.cells()))
            failed |= not outcome or any(outcome.faults())
    return int(failed)


def _say(line):
    Verdicts.say(line.rstrip())


if __name__ == "__main__":
    sys.exit(main())
