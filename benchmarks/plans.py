"""A run of `eks-spot plan`, checked on the files that it read."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks.carried_out import InvalidPlan, carried_out
from benchmarks.measured import Run, measured
from tests.builders import Files

_UNCAPPED = (
    "max-zone-share=1",
    "max-spot-pool-share=1",
    "keep-two-zones=false",
    "peak-window-seconds=0",
    "rollout-room=false",
)
VARIANTS = {
    "eager": ("--preset", "eager"),
    "uncapped": ("--preset", "balanced", *(word for each in _UNCAPPED for word in ("--set", each))),
    "balanced": ("--preset", "balanced"),
}
ROUNDING = 1e-4


@dataclass(frozen=True, slots=True)
class Checked:
    run: Run
    after: Files | None
    """None if the plan could not be carried out."""
    faults: list[str]

    @property
    def cost_after(self) -> float:
        return float(self.run.output["cost_after"])

    @property
    def saving(self) -> float:
        return float(self.run.output["cost"] - self.cost_after)

    @property
    def evictions(self) -> Counter[str]:
        return Counter(pod for move in self.run.output["moves"] for pod in move["pods"])

    @property
    def launches(self) -> int:
        return sum(len(move["launch"]) for move in self.run.output["moves"])


def run_plan(folder: Path, variant: str, time_limit: str = "0") -> Run:
    return measured("eks_spot", "plan", folder.resolve(), *VARIANTS[variant], "--time-limit", time_limit, "--json")


def checked_plan(folder: Path, files: Files, variant: str, time_limit: str = "0") -> Checked:
    run = run_plan(folder, variant, time_limit)
    faults = ["below its own bound"] if run.output["cost_after"] < run.output["lower_bound"] - ROUNDING else []
    try:
        return Checked(run, carried_out(files, run.output), faults)
    except InvalidPlan as fault:
        return Checked(run, None, [*faults, f"invalid at {fault}"])


def ratio(cost: float, bound: float) -> float:
    return cost / bound if bound else 1 + cost
