"""Which runs count, and whether the sidecar meets its targets."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from benchmarks.plans import ROUNDING, ratio
from benchmarks.race.results import Outcome, Result

POLICIES = {"karpenter": "WhenEmptyOrUnderutilized", "karpenter-balanced": "Balanced"}
OURS = ("eager", "uncapped", "drawn", "balanced")
CONTENDERS = (*POLICIES, *OURS)

EAGER_SAVING, EAGER_RATIO, UNCAPPED_SAVING = 0.15, 1.10, 0.10

Verdict = tuple[str, list[str]]
"""What was measured, and the targets that it misses."""


class Standings:
    def __init__(self, bounds: Mapping[str, float], results: Sequence[Result]) -> None:
        """`bounds` is by scenario. The oldest result comes first."""
        self.bounds, self._results = bounds, results

    def runs(self, scenario: str, *contenders: str) -> list[Outcome]:
        return [each.outcome for each in self._results if each.scenario == scenario and each.contender in contenders]

    def settled(self, scenario: str, *contenders: str) -> list[Outcome]:
        return [each for each in self.runs(scenario, *contenders) if not each.unsettled]

    def counting(self, scenario: str, contender: str) -> Outcome | None:
        """Karpenter's cheapest run, if any settled. Otherwise, and always for the sidecar, the latest."""
        if contender in POLICIES and (settled := self.settled(scenario, contender)):
            return min(settled, key=lambda each: (each.cost, each.evictions))
        return next(reversed(self.runs(scenario, contender)), None)

    def to_beat(self, scenario: str) -> float | None:
        """The least cost that Karpenter settled at, under either policy."""
        return min((each.cost for each in self.settled(scenario, *POLICIES)), default=None)

    def verdicts(self) -> Iterator[Verdict]:
        for contender, judge in (("eager", self._judge_eager), ("uncapped", self._judge_uncapped)):
            lacking = [
                f"{each} has no settled run of {name}"
                for name in self.bounds
                for each in ("karpenter", contender)
                if not (outcome := self.counting(name, each)) or outcome.unsettled
            ]
            if lacking:
                yield f"{contender} cannot be judged", lacking
            else:
                yield from judge({name: self.runs(name, contender)[-1] for name in self.bounds})

    def _judge_eager(self, ours: Mapping[str, Outcome]) -> Iterator[Verdict]:
        dearer = [name for name, each in ours.items() if each.cost > self.to_beat(name) + ROUNDING]
        yield f"eager is dearer than Karpenter on {len(dearer)} of {len(ours)}", dearer
        yield self._judge_saving("eager", ours, EAGER_SAVING)
        over = fmean(ratio(each.cost, self.bounds[name]) for name, each in ours.items())
        yield f"eager is {over:.3f} of the bound on the mean", [f"over {EAGER_RATIO}"] * (over > EAGER_RATIO)

    def _judge_uncapped(self, ours: Mapping[str, Outcome]) -> Iterator[Verdict]:
        yield self._judge_saving("uncapped", ours, UNCAPPED_SAVING)
        evictions = sum(each.evictions for each in ours.values())
        theirs = [[each.evictions for each in self.settled(name, "karpenter")] for name in ours]
        fewest, mean = sum(map(min, theirs)), sum(map(fmean, theirs))
        text = f"uncapped evicts {evictions}, and Karpenter's default policy {fewest} at best, {mean:.0f} on the mean"
        yield text, ["not fewer than its best"] * (evictions >= fewest)
        dark = [f"{workload} of {name}" for name, each in ours.items() for workload in each.dark]
        yield f"uncapped left {len(dark)} workloads with no ready pod", dark

    def _judge_saving(self, contender: str, ours: Mapping[str, Outcome], least: float) -> Verdict:
        saving = 1 - fmean(ratio(each.cost, self.to_beat(name)) for name, each in ours.items())
        misses = [f"under {least:.0%}"] * (saving < least)
        return f"{contender} is {saving:.1%} cheaper than Karpenter on the mean", misses
