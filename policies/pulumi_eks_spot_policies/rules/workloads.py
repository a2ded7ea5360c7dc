"""Rules about what runs on the nodes."""

import math
import re
from collections.abc import Iterator

from eks_spot.model.errors import BadInput, listed
from eks_spot.model.resources import parse_quantity
from eks_spot.rules import workloads
from eks_spot.rules.mistake import Fault, NotChecked
from pulumi_eks_spot_policies.reading.budgets import Budget, Coverage, read_budget
from pulumi_eks_spot_policies.reading.kubernetes import (
    REPLICATED,
    Workload,
    confirm_same_cluster,
    read_workload,
    way_onto_spot,
)
from pulumi_eks_spot_policies.resources import Resource, Stack, Value
from pulumi_eks_spot_policies.rule import Rule


def read_replicated(resource: Resource) -> Workload | None:
    return read_workload(resource) if resource.kind in REPLICATED else None


def budget_blocks_eviction(budget: Budget, stack: Stack) -> Iterator[Fault]:
    unavailable, available = budget.spec["maxUnavailable"].text(), budget.spec["minAvailable"].text()
    if unavailable in ("0", "0%") or available == "100%":
        setting = f"maxUnavailable {unavailable}" if unavailable else "minAvailable 100%"
        yield Fault(f"has {setting}", workloads.LOOSEN_BUDGET)
        return
    coverage = stack.once(Coverage)
    covered = coverage.workloads_of(budget)
    for workload in covered:
        for other in (each for each in coverage.budgets_of[workload.resource] if each != budget):
            confirm_same_cluster(budget.resource, other.resource)
            yield workloads.second_budget(other.resource.name, workload.resource.name)
    if least := re.fullmatch(r"([0-9]{1,9})(%?)", available):
        counts = [workload.replicas(stack) for workload in covered]
        total = sum(fewest if most is None else most for fewest, most in counts)
        if 0 < total <= (math.ceil(total * int(least[1]) / 100) if least[2] else int(least[1])):
            names = listed(workload.resource.name for workload in covered)
            if any(most is None for _, most in counts):
                raise NotChecked(f"it blocks every eviction unless something outside the stack scales {names} up")
            for workload in covered:
                confirm_same_cluster(budget.resource, workload.resource)
            yield Fault(f"has minAvailable {available}, and {names} can have only {total}", workloads.LOOSEN_BUDGET)


def no_requests(workload: Workload) -> Iterator[Fault]:
    sidecars = [each for each in workload.pod["initContainers"].each() if each["restartPolicy"].text() == "Always"]
    for container in (*workload.pod["containers"].each(), *sidecars):
        missing = [name for name in ("cpu", "memory") if not (_asks(container, name) or _asks(workload.pod, name))]
        if missing:
            yield workloads.unrequested(missing, f"the container {container['name'].text()}")


def single_replica_on_spot(workload: Workload, stack: Stack) -> Iterator[Fault]:
    if workload.replicas(stack)[0] == 1 and (way := way_onto_spot(workload.pod, stack)):
        yield Fault(f"has one replica, and {way}", "run two, or apply placement.on_demand_only()")


def _asks(holder: Value, name: str) -> bool:
    """A limit stands for a request that is left out."""
    request, limit = (holder["resources"][kind][name] for kind in ("requests", "limits"))
    amount = request if request.raw is not None else limit
    try:
        return parse_quantity(name, amount.text("0")) > 0
    except BadInput:
        return True  # the API server's to refuse


RULES = (
    Rule(
        workloads.BUDGET_BLOCKS_EVICTION,
        read=read_budget,
        check=budget_blocks_eviction,
        needs_stack=True,
    ),
    Rule(
        workloads.NO_REQUESTS,
        read=read_workload,
        check=no_requests,
    ),
    Rule(
        workloads.SINGLE_REPLICA_ON_SPOT,
        read=read_replicated,
        check=single_replica_on_spot,
        needs_stack=True,
    ),
)
