"""The least that a trace's pods could have cost."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from eks_spot.model.cluster import Cluster
from eks_spot.model.pods import PodClass
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.trace import Conditions
from eks_spot.planner.lp import Demand, Measure, Problem, Supply, least_cost
from eks_spot.scheduling.hosts import Hosts
from eks_spot.sim.replay.series import Series
from eks_spot.sim.replay.workloads import class_of, empty_cluster

_STRETCHES = 168
# The solver counts whole pods, and a stretch may have a fraction of one.
_SCALE = 10_000


def bound_over_time(conditions: Conditions, settings: Settings, on_progress: Callable[[float], None]) -> Series:
    """In fractions of nodes, each of its group's cheapest type, bought and given up at no cost.

    Each stretch is solved for its mean demand at its lowest prices. The cost is convex in the demand, so that is never
    more than the mean of every moment's.
    """
    series, step = Series(conditions.seconds), conditions.seconds / _STRETCHES
    seconds = defaultdict[int, defaultdict[PodClass, float]](lambda: defaultdict(float))
    for pod in conditions.trace:
        asked = class_of(pod)
        for number in range(int(pod.start / step), min(int(pod.end / step) + 1, _STRETCHES)):
            seconds[number][asked] += max(0, min(pod.end, (number + 1) * step) - max(pod.start, number * step))
    makers = Hosts(empty_cluster())
    hosts = [(group, host) for group in conditions.groups if (host := makers.of_group(group))]
    times = [at - conditions.start for at, _ in conditions.prices]
    empty = Snapshot(now=0, cluster=Cluster(), groups=conditions.groups, prices=Prices()).as_paid(settings)
    markets = [replace(empty, prices=prices) for _, prices in conditions.prices]
    for number in range(_STRETCHES):
        start, end = number * step, (number + 1) * step
        held = markets[max(0, bisect_right(times, start) - 1) : bisect_right(times, end)]
        classes = [each for each, held_for in seconds[number].items() if held_for]
        measure = Measure(classes)
        demands = [
            Demand(measure.of_pod(each), rule, int(_SCALE * seconds[number][each] / step))
            for rule, each in enumerate(classes)
        ]
        supplies = []
        for group, host in hosts:
            known = (market.cheapest_launch_price(group) for market in held)
            if price := min(filter(None, known), default=None):
                supplies.append(
                    Supply(measure.of(host.free, host.extras), tuple(map(host.gate.may_admit, classes)), price)
                )
        problem, _ = Problem.of(demands, supplies)
        series.add(start, end, least_cost(problem) / _SCALE if problem else 0)
        on_progress((number + 1) / _STRETCHES)
    return series
