"""What a pod costs in the cheapest fleet."""

from collections.abc import Mapping, Sequence

from eks_spot.model.pods import PodClass
from eks_spot.model.storage import ATTACHABLE
from eks_spot.planner.lp import Demand, Problem, Supply, amounts_of, pod_values, rule_of
from eks_spot.scheduling.hosts import Host


def going_rates(demand: Mapping[PodClass, int], offers: Sequence[tuple[Host, float]]) -> dict[PodClass, float]:
    """Dollars an hour for one pod of each class, given any number of the offered nodes. Zero if none would take it.

    Rules between pods are left out. A class with no pods is priced as if it had one.
    """
    names = sorted({name for pod in demand for name, _ in pod.extras if not name.startswith(ATTACHABLE)})
    rules: dict[PodClass, int] = {}
    demands = [
        Demand(
            amounts_of(pod.requests, dict(pod.extras), names), rules.setdefault(rule_of(pod), len(rules)), max(count, 1)
        )
        for pod, count in demand.items()
    ]
    supplies = [
        Supply(amounts_of(host.free, host.extras, names), tuple(map(host.takes, rules)), price)
        for host, price in offers
    ]
    problem, classes = Problem.of(demands, supplies)
    values = pod_values(problem).tolist() if problem else []
    return {pod: values[number] if number >= 0 else 0.0 for pod, number in zip(demand, classes.tolist(), strict=True)}
