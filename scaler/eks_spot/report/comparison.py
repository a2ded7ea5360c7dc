"""A replay's policies, side by side."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Console

from eks_spot.files import time_text
from eks_spot.model.comparison import Comparison, Outcome, Policy
from eks_spot.model.durations import duration_text
from eks_spot.model.errors import listed
from eks_spot.model.trace import Conditions
from eks_spot.report.prose import counted, rounded, say
from eks_spot.report.tables import table

HEADERS = ("Policy", "Dollars", "Times\nbound", "Evictions", "Job hours\nlost", "Pending\npod-min", "Downtime\nminutes")


class Saving(NamedTuple):
    dollars: float
    share: float

    @staticmethod
    def between(before: Outcome, after: Outcome) -> "Saving":
        saved = before.dollars - after.dollars
        return Saving(rounded(saved), rounded(saved / before.dollars) if before.dollars else 0.0)

    def __str__(self) -> str:
        return f"${abs(self.dollars):,.2f} or {abs(self.share):.1%} {'more' if self.dollars < 0 else 'less'}"


def spot_discount(comparison: Comparison) -> Saving | None:
    """What the autoscaler saves with no scaler, which must not be claimed for that."""
    before, after = (comparison.outcomes.get(each) for each in (Policy.ON_DEMAND, Policy.AUTOSCALER))
    return Saving.between(before, after) if before and after else None


def scaler_savings(comparison: Comparison) -> dict[Policy, Saving]:
    if not (baseline := comparison.outcomes.get(Policy.AUTOSCALER)):
        return {}
    return {
        policy: Saving.between(baseline, outcome)
        for policy, outcome in comparison.outcomes.items()
        if policy not in (Policy.ON_DEMAND, Policy.AUTOSCALER)
    }


def ratio_to_bound(outcome: Outcome, comparison: Comparison) -> float | None:
    return rounded(outcome.dollars / comparison.bound_dollars) if comparison.bound_dollars else None


def comparison_json(comparison: Comparison, notes: Sequence[str], warnings: Sequence[str]) -> dict[str, object]:
    conditions, discount = comparison.conditions, spot_discount(comparison)
    return {
        "policies": {
            policy: {**_figures(outcome), "ratio_to_bound": ratio_to_bound(outcome, comparison)}
            for policy, outcome in comparison.outcomes.items()
        },
        "lower_bound_dollars": rounded(comparison.bound_dollars),
        "spot_discount": discount._asdict() if discount else None,
        "scaler_savings": {policy: saving._asdict() for policy, saving in scaler_savings(comparison).items()},
        "start": time_text(conditions.start),
        "seconds": conditions.seconds,
        "pods": len(conditions.trace),
        "pod_days": rounded(comparison.conditions.pod_days),
        "seed": conditions.seed,
        "notes": list(notes),
        "warnings": list(warnings),
    }


def _figures(outcome: Outcome) -> dict[str, float]:
    numbers = {name: value for name, value in vars(outcome).items() if isinstance(value, int | float)}
    return {name: rounded(value) if isinstance(value, float) else value for name, value in numbers.items()}


def print_comparison(comparison: Comparison, notes: Sequence[str], console: Console) -> None:
    say(console, " ".join([*about_conditions(comparison.conditions), *notes]))
    console.print()
    console.print(table(HEADERS, outcome_rows(comparison), HEADERS[1:]))
    console.print()
    say(console, f"Lower bound: ${comparison.bound_dollars:,.2f}. No fleet of these groups could cost less.")
    if discount := spot_discount(comparison):
        say(console, f"The spot discount, from on-demand to autoscaler: {discount}.")
    if savings := scaler_savings(comparison):
        say(console, "What the scaler adds, from autoscaler to:")
        for policy, saving in savings.items():
            say(console, str(saving), f"  {policy:<10}")


def outcome_rows(comparison: Comparison) -> list[tuple[str, ...]]:
    return [
        (
            policy,
            f"{outcome.dollars:,.2f}",
            f"{ratio:.2f}" if (ratio := ratio_to_bound(outcome, comparison)) else "-",
            f"{outcome.evictions:,}",
            *map(_amount, (outcome.job_hours_lost, outcome.pending_pod_minutes, outcome.downtime_minutes)),
        )
        for policy, outcome in comparison.outcomes.items()
    ]


def _amount(number: float) -> str:
    """A little is never shown as none."""
    return f"{max(number, 0.1):.1f}" if 0 < number < 10 else f"{number:,.0f}"


def about_conditions(conditions: Conditions) -> list[str]:
    trouble, length = conditions.trouble, duration_text(max(1, round(conditions.seconds)))
    workloads = counted(len({pod.workload for pod in conditions.trace}), "workload")
    said = [f"{counted(len(conditions.trace), 'pod')} of {workloads} over {length}, with seed {conditions.seed}."]
    blows = []
    if trouble.interrupted_share:
        blows.append(f"{trouble.interrupted_share * 100:g}% of the spot nodes are reclaimed")
    if trouble.no_spot_seconds:
        blows.append(f"no spot launch succeeds for {duration_text(trouble.no_spot_seconds)}")
    if blows:
        when = "Halfway" if trouble.at_seconds is None else f"At {duration_text(trouble.at_seconds)}"
        said.append(f"{when}, {listed(blows)}.")
    if trouble.monthly_share:
        said.append(f"{trouble.monthly_share * 100:g}% of the spot nodes are reclaimed in a month.")
    if trouble.availability:
        said.append(f"Spot comes and goes in {listed(trouble.availability)}.")
    return said if len(said) > 1 else [*said, "No spot node is reclaimed."]
