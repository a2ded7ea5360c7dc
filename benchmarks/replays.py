"""Replays each sample trace under `balanced` and `autoscaler`, and exits with 1 if a target is missed.

The traces are in $EKS_SPOT_SAMPLES/data/traces. Which types AWS launches matters as much as any policy, so each trace
is replayed with several seeds.
"""

import argparse
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.options import positive
from benchmarks.samples import SAMPLES
from benchmarks.verdicts import Verdicts
from eks_spot.conditions import read_conditions
from eks_spot.model.comparison import Outcome, Policy
from eks_spot.model.settings import Settings
from eks_spot.model.trace import Conditions
from eks_spot.scheduling.scoring import Scoring
from eks_spot.sim.replay.bound import bound_over_time
from eks_spot.sim.replay.policies import Setup, set_up
from eks_spot.sim.replay.run import Run

LEAST_SAVING, MOST_EVICTIONS_A_POD_DAY, MOST_SECONDS = 0.2, 1, 60
_COLUMNS = (
    *("trace     ", "seed", "bound", "autoscaler", "tuned", "balanced", "ratio"),
    *("   evicted", "a pod-day", "    pending", "   down", "   launches", "seconds"),
)
_KEY = """In dollars. Where a cell has two figures, they are autoscaler's and balanced's.
"tuned" is the autoscaler set for cost: it drains up to 70%, after 2 minutes, with no delay after a scale-up."""


class Row(NamedTuple):
    trace: str
    seed: int
    bound: float
    baseline: Outcome
    tuned: Outcome
    ours: Outcome
    pod_days: float
    cpu_seconds: float
    """Of `balanced`."""

    @property
    def ratio(self) -> float:
        return self.ours.dollars / self.baseline.dollars

    def cells(self) -> Sequence[object]:
        def both(figure: str) -> str:
            return "/".join(f"{getattr(each, figure):.0f}" for each in (self.baseline, self.ours))

        dollars = (self.bound, self.baseline.dollars, self.tuned.dollars, self.ours.dollars)
        return (
            *(self.trace, self.seed, *map(round, dollars), f"{self.ratio:.3f}", both("voluntary_evictions")),
            f"{self.ours.voluntary_evictions / self.pod_days:.2f}",
            *map(both, ("pending_pod_minutes", "downtime_minutes", "launches")),
            round(self.cpu_seconds),
        )

    def misses(self) -> Iterator[str]:
        if self.ratio > 1:
            yield "above the autoscaler"
        if self.ours.jobs_evicted_by_choice:
            yield "a Job was evicted by choice"
        if self.ours.voluntary_evictions > MOST_EVICTIONS_A_POD_DAY * self.pod_days:
            yield "too many evictions"
        if self.cpu_seconds > MOST_SECONDS:
            yield f"over {MOST_SECONDS} s"


def measured(trace: Path, prices: Path, seed: int) -> Row:
    conditions = read_conditions(trace, prices, seed=seed).conditions
    baseline, tuned, ours = (
        set_up(policy, conditions, Settings.of) for policy in (Policy.AUTOSCALER, Policy.AUTOSCALER, Policy.BALANCED)
    )
    keen = replace(tuned.autoscaler, drains_up_to=0.7, unneeded_seconds=120, delay_after_add_seconds=0)
    started = time.process_time()
    outcome = _outcome(conditions, ours)
    seconds = time.process_time() - started
    return Row(
        trace=trace.name.partition(".")[0],
        seed=seed,
        bound=bound_over_time(conditions, Settings(), lambda _: None).dollars,
        baseline=_outcome(conditions, baseline),
        tuned=_outcome(conditions, tuned._replace(autoscaler=keen)),
        ours=outcome,
        pod_days=conditions.pod_days,
        cpu_seconds=seconds,
    )


def _outcome(conditions: Conditions, setup: Setup) -> Outcome:
    return Run(conditions, setup, Scoring.LEAST_ALLOCATED).outcome(lambda _: None)


def _files(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[Path]:
    """The prices, then the traces."""
    data = Path(os.environ.get(SAMPLES, ""), "data")
    prices = options.prices or data / "prices" / "us-east-1-2024-01.csv.gz"
    traces = options.traces or sorted(data.glob("traces/*.csv*"))
    if not (traces and all(each.is_file() for each in (prices, *traces))):
        parser.error(f"name traces and --prices that exist, or set {SAMPLES}")
    return [prices, *traces]


def main() -> int:
    parser, verdicts = argparse.ArgumentParser(prog="python -m benchmarks.replays", description=__doc__), Verdicts()
    parser.add_argument("traces", nargs="*", type=Path, help="by default, the samples")
    parser.add_argument("--prices", type=Path, help="by default, the samples' January 2024")
    parser.add_argument("--seeds", type=positive, default=3, help="how many, from 0 (3)")
    parser.add_argument("--jobs", type=positive, default=1, help="how many at once (1)")
    options = parser.parse_args()
    prices, *traces = _files(parser, options)
    verdicts.table(_KEY, *_COLUMNS)
    rows = []
    with ProcessPoolExecutor(options.jobs) as pool:
        cases = product(range(options.seeds), traces)
        for future in [pool.submit(measured, trace, prices, seed) for seed, trace in cases]:
            rows.append(row := future.result())
            verdicts.row(row.cells(), row.misses())
    saving, on_tuned = 1 - fmean(row.ratio for row in rows), 1 - fmean(r.ours.dollars / r.tuned.dollars for r in rows)
    text = f"\nbalanced is {saving:.1%} under the autoscaler on the mean, and {on_tuned:.1%} under the tuned one"
    verdicts.judge(text, [f"under {LEAST_SAVING:.0%}"] * (saving < LEAST_SAVING))
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
