"""Mistakes in what runs on the nodes."""

from collections.abc import Sequence

from eks_spot.model.errors import listed
from eks_spot.rules.mistake import Fault, Mistake

BUDGET_BLOCKS_EVICTION = Mistake(
    "budget-blocks-eviction",
    "A budget that needs every replica, or a pod under two",
    "A budget that never allows an eviction keeps its nodes for ever, and cannot stop a spot reclaim.",
    broken=True,
)
NO_REQUESTS = Mistake(
    "no-requests",
    "No CPU or memory request",
    "The scheduler, the autoscaler and the scaler all take a pod with no requests to need no room.",
)
SINGLE_REPLICA_ON_SPOT = Mistake(
    "single-replica-on-spot",
    "One replica that is not kept off spot nodes",
    "It is down from each spot reclaim until its replacement is ready.",
)

LOOSEN_BUDGET = "use maxUnavailable: 1, with at least two replicas"


def second_budget(other: str, workload: str) -> Fault:
    return Fault(f"and {other} both select {workload}, and the eviction API refuses a pod with two budgets", "keep one")


def unrequested(resources: Sequence[str], holder: str) -> Fault:
    return Fault(f"requests no {listed(resources, 'or')} for {holder}", "set resources.requests")
