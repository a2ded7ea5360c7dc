"""What a pod costs in the cheapest fleet."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from eks_spot.model.pods import PodClass
from eks_spot.model.resources import Resources
from eks_spot.planner.lp import Demand, Measure, Problem, Supply, pod_values
from eks_spot.scheduling.hosts import Host


def going_rates(demand: Mapping[PodClass, int], offers: Sequence[tuple[Host, float]]) -> dict[PodClass, float]:
    """Dollars an hour for one pod of each class, given any number of the offered nodes. Zero if none would take it.

    Rules between pods are left out. A class with no pods is priced as if it had one.
    """
    measure = Measure(demand)
    # Few classes differ in more than their size, so a host judges many at once.
    rule_of = {pod: replace(pod, requests=Resources()) for pod in demand}
    rules = {rule: number for number, rule in enumerate(sorted(set(rule_of.values()), key=repr))}
    problem, classes = Problem.of(
        [Demand(measure.of_pod(pod), rules[rule_of[pod]], max(count, 1)) for pod, count in demand.items()],
        [Supply(measure.of(host.free, host.extras), tuple(map(host.takes, rules)), price) for host, price in offers],
    )
    values = pod_values(problem).tolist() if problem else []
    return {pod: values[number] if number >= 0 else 0.0 for pod, number in zip(demand, classes.tolist(), strict=True)}
