"""Disruption budgets, and the workloads that each one selects."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from eks_spot.model.selectors import Selector, selects
from eks_spot.rules.mistake import NotChecked
from pulumi_eks_spot_policies.reading.kubernetes import Workload, beside, label_selector, namespace_of
from pulumi_eks_spot_policies.resources import Resource, Stack, Value


@dataclass(frozen=True)
class Budget:
    resource: Resource

    @property
    def spec(self) -> Value:
        return self.resource.inputs["spec"]

    @cached_property
    def selector(self) -> Selector:
        return label_selector(self.spec["selector"])

    def selects(self, labels: Value) -> bool:
        asked = {each.key: labels[each.key] for each in self.selector}
        return selects(self.selector, {key: value.text() for key, value in asked.items() if value.raw is not None})


class Coverage:
    def __init__(self, stack: Stack) -> None:
        self.budgets_of: dict[Resource, list[Budget]] = defaultdict(list)
        self._found: dict[Budget, list[Workload] | NotChecked] = {}
        workloads = stack.all(_read_scalable)
        labels = {each.resource: each.template["metadata"]["labels"] for each in workloads}
        for budget in stack.all(read_budget):
            try:
                near = beside(budget.resource, workloads)
                self._found[budget] = covered = [each for each in near if _covers(budget, each, labels[each.resource])]
            except NotChecked as reason:
                self._found[budget], covered = reason, []
            for workload in covered:
                self.budgets_of[workload.resource].append(budget)

    def workloads_of(self, budget: Budget) -> list[Workload]:
        if isinstance(found := self._found[budget], NotChecked):
            raise found
        return found


def read_budget(resource: Resource) -> Budget | None:
    return Budget(resource) if resource.kind == "PodDisruptionBudget" else None


def _read_scalable(resource: Resource) -> Workload | None:
    """Of any kind, such as an Argo Rollout."""
    template = resource.inputs["spec"]["template"]
    scalable = resource.kind not in ("", "DaemonSet", "Job", "PodDisruptionBudget") and template.raw is not None
    return Workload(resource, template) if scalable else None


def _covers(budget: Budget, workload: Workload, labels: Value) -> bool:
    """Either test may settle it while the other cannot be made."""
    try:
        if not budget.selects(labels):
            return False
    except NotChecked:
        if namespace_of(workload.resource) == namespace_of(budget.resource):
            raise
    return namespace_of(workload.resource) == namespace_of(budget.resource)
