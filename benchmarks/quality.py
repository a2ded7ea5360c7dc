"""How cheap, how calm and how final the plans for small clusters are."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.carried_out import read_files
from benchmarks.generated import write
from benchmarks.plans import ROUNDING, VARIANTS, checked_plan, ratio, run_plan
from benchmarks.verdicts import Verdicts

MEAN_RATIO, WORST_RATIO = 1.08, 1.15
LEAST_SAVING = 0.95
SECONDS = 3
_COLUMNS = ("scenario" + " " * 12, "settings ", "  $/hour", "   after", "/bound", "saving", "evicted", "twice")


class Scenario(NamedTuple):
    folder: Path
    bound: float | None = None
    """By default, the plan's own."""
    has_blockers: bool = False
    """The bound takes no account of those, so it is no target."""


def measure_quality(title: str, scenarios: Sequence[Scenario], scratch: Path, verdicts: Verdicts) -> None:
    verdicts.table(title, *_COLUMNS, "launches", "again", "seconds", " cpu", "  MB")
    ratios = [(each, _measure(each, scratch, verdicts)) for each in scenarios]
    if judged := [value for each, value in ratios if not each.has_blockers]:
        text = f"eager over its bound, of {len(judged)}: mean {fmean(judged):.3f}, worst {max(judged):.3f}"
        verdicts.judge(text, [f"mean over {MEAN_RATIO}"] if fmean(judged) > MEAN_RATIO else [])


def _measure(scenario: Scenario, scratch: Path, verdicts: Verdicts) -> float:
    files = read_files(scenario.folder)
    plans = {variant: checked_plan(scenario.folder, files, variant) for variant in VARIANTS}
    bound, best_saving = scenario.bound or plans["eager"].run.output["lower_bound"], plans["eager"].saving
    for variant, plan in plans.items():
        again = run_plan(write(scratch / "again", plan.after), variant).output if plan.after else None
        over, share = ratio(plan.cost_after, bound), plan.saving / best_saving if best_saving else 1
        twice = sum(count > 1 for count in plan.evictions.values())
        missed = {
            f"over {WORST_RATIO} of the bound": variant == "eager" and not scenario.has_blockers and over > WORST_RATIO,
            f"under {LEAST_SAVING:.0%} of eager's saving": variant == "uncapped" and share < LEAST_SAVING,
            "moves a pod twice": variant == "uncapped" and twice,
            "moves again": again and again["moves"],
            "costs other than it says": again and abs(again["cost"] - plan.cost_after) > ROUNDING,
            f"over {SECONDS} s": plan.run.seconds > SECONDS,
        }
        costs = f"{plan.run.output['cost']:.3f}", f"{plan.cost_after:.3f}", f"{over:.3f}", f"{share:.1%}"
        counts = plan.evictions.total(), twice, plan.launches, len(again["moves"]) if again else "-"
        used = f"{plan.run.seconds:.1f}", f"{plan.run.cpu_seconds:.1f}", f"{plan.run.megabytes:.0f}"
        misses = [*plan.faults, *(text for text, is_missed in missed.items() if is_missed)]
        verdicts.row([scenario.folder.name, variant, *costs, *counts, *used], misses)
    return ratio(plans["eager"].cost_after, bound)
