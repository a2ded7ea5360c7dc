"""Rules about what runs on the nodes."""

import math
import re
from collections.abc import Iterator

from eks_spot.model.errors import BadInput, listed
from eks_spot.model.resources import parse_quantity
from pulumi_eks_spot_policies.reading.budgets import Budget, Coverage, read_budget
from pulumi_eks_spot_policies.reading.kubernetes import (
    REPLICATED,
    Workload,
    confirm_same_cluster,
    read_workload,
    way_onto_spot,
)
from pulumi_eks_spot_policies.resources import NotChecked, Resource, Stack, Value
from pulumi_eks_spot_policies.rule import Rule


def read_replicated(resource: Resource) -> Workload | None:
    return read_workload(resource) if resource.kind in REPLICATED else None


def budget_blocks_eviction(budget: Budget, stack: Stack) -> Iterator[str]:
    remedy = "use maxUnavailable: 1, with at least two replicas"
    unavailable, available = budget.spec["maxUnavailable"].text(), budget.spec["minAvailable"].text()
    if unavailable in ("0", "0%") or available == "100%":
        yield f"has {f'maxUnavailable {unavailable}' if unavailable else 'minAvailable 100%'}; {remedy}"
        return
    coverage = stack.once(Coverage)
    covered = coverage.workloads_of(budget)
    for workload in covered:
        for other in (each for each in coverage.budgets_of[workload.resource] if each != budget):
            confirm_same_cluster(budget.resource, other.resource)
            yield (
                f"and {other.resource.name} both select {workload.resource.name}, and the eviction API refuses a pod "
                "with two budgets; keep one"
            )
    if least := re.fullmatch(r"([0-9]{1,9})(%?)", available):
        counts = [workload.replicas(stack) for workload in covered]
        total = sum(fewest if most is None else most for fewest, most in counts)
        if 0 < total <= (math.ceil(total * int(least[1]) / 100) if least[2] else int(least[1])):
            names = listed(workload.resource.name for workload in covered)
            if any(most is None for _, most in counts):
                raise NotChecked(f"it blocks every eviction unless something outside the stack scales {names} up")
            for workload in covered:
                confirm_same_cluster(budget.resource, workload.resource)
            yield f"has minAvailable {available}, and {names} can have only {total}; {remedy}"


def no_requests(workload: Workload) -> Iterator[str]:
    sidecars = [each for each in workload.pod["initContainers"].each() if each["restartPolicy"].text() == "Always"]
    for container in (*workload.pod["containers"].each(), *sidecars):
        missing = [name for name in ("cpu", "memory") if not (_asks(container, name) or _asks(workload.pod, name))]
        if missing:
            name = container["name"].text()
            yield f"requests no {listed(missing, 'or')} for the container {name}; set resources.requests"


def single_replica_on_spot(workload: Workload, stack: Stack) -> Iterator[str]:
    if workload.replicas(stack)[0] == 1 and (way := way_onto_spot(workload.pod, stack)):
        yield f"has one replica, and {way}; run two, or apply placement.on_demand_only()"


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
        id="budget-blocks-eviction",
        finds="A budget that needs every replica, or a pod under two",
        reason="A budget that never allows an eviction keeps its nodes for ever, and cannot stop a spot reclaim.",
        read=read_budget,
        check=budget_blocks_eviction,
        mandatory=True,
        needs_stack=True,
    ),
    Rule(
        id="no-requests",
        finds="A container with no CPU or memory request",
        reason="The scheduler, the autoscaler and the scaler all take a pod with no requests to need no room.",
        read=read_workload,
        check=no_requests,
    ),
    Rule(
        id="single-replica-on-spot",
        finds="One replica that may run on a spot node",
        reason="It is down from each spot reclaim until its replacement is ready.",
        read=read_replicated,
        check=single_replica_on_spot,
        needs_stack=True,
    ),
)
