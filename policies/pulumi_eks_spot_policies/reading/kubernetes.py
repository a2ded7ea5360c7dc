"""Kubernetes objects: their namespaces and clusters, pods, and selectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from eks_spot.model import keys
from eks_spot.model.selectors import NOTHING, Requirement, Selector, Toleration, selecting, selects
from eks_spot.rules.groups import NodeOutline
from eks_spot.rules.mistake import NotChecked
from eks_spot.rules.template_tags import is_automatic
from pulumi_eks_spot_policies.reading.groups import read_group
from pulumi_eks_spot_policies.resources import Resource, Stack, Value, any_of

REPLICATED = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
_TEMPLATED = (*REPLICATED, "DaemonSet", "Job")
_ON_DEMAND_VALUES = ("on-demand", "ondemand", "on_demand", "normal")


class Reading(Protocol):
    @property
    def resource(self) -> Resource: ...


Neighbour = TypeVar("Neighbour", bound=Reading)


@dataclass(frozen=True)
class Workload:
    resource: Resource
    template: Value

    @property
    def pod(self) -> Value:
        return self.template["spec"]

    def replicas(self, stack: Stack) -> tuple[int, int | None]:
        """The fewest and the most. There is no most if something outside the stack may have the say."""
        for each in stack.all(_read_pod_autoscaler):
            if self._is(each.inputs["spec"]["scaleTargetRef"], each):
                spec = each.inputs["spec"]
                fewest = spec["minReplicas"].count() or spec["minReplicaCount"].count() or 1
                return fewest, spec["maxReplicas"].count() or spec["maxReplicaCount"].count() or 100
        count = self.resource.inputs["spec"]["replicas"].count()
        if count is None:
            return 1, None
        return count, None if self.resource.ignores("spec.replicas") else count

    def _is(self, target: Value, holder: Resource) -> bool:
        if target["kind"].text("Deployment") != self.resource.kind:
            return False
        if not target["name"].is_known and any(f":{self.resource.kind}::" in urn for urn in holder.depends_on):
            return self.resource.urn in holder.depends_on
        return target["name"].text() == name_of(self.resource) and namespace_of(holder) == namespace_of(self.resource)


def read_workload(resource: Resource) -> Workload | None:
    if not resource.type.startswith(("kubernetes:apps/", "kubernetes:batch/", "kubernetes:core/")):
        return None
    spec = resource.inputs["spec"]
    templates = {
        **dict.fromkeys(_TEMPLATED, spec["template"]),
        "CronJob": spec["jobTemplate"]["spec"]["template"],
        "Pod": resource.inputs,
    }
    return Workload(resource, templates[resource.kind]) if resource.kind in templates else None


def _read_pod_autoscaler(resource: Resource) -> Resource | None:
    return resource if resource.kind in ("HorizontalPodAutoscaler", "ScaledObject") else None


def name_of(resource: Resource) -> str:
    """Pulumi adds a suffix to an object that has no name of its own."""
    return resource.inputs["metadata"]["name"].text(f"{resource.name}-<suffix>")


def namespace_of(resource: Resource) -> str:
    return resource.inputs["metadata"]["namespace"].text() or resource.provider_inputs["namespace"].text("default")


def beside(resource: Resource, candidates: Sequence[Neighbour]) -> list[Neighbour]:
    """Those in the same cluster: those of its provider, or else any whose provider is not known to lead elsewhere."""
    same = [each for each in candidates if each.resource.provider_urn == resource.provider_urn]
    return same or [each for each in candidates if _shares_cluster(resource, each.resource) is not False]


def confirm_same_cluster(one: Resource, other: Resource) -> None:
    """Before a mandatory rule holds the one against the other."""
    if _shares_cluster(one, other) is None:
        raise NotChecked(f"whether {other.name} is on the same cluster is not known until the update")


def _shares_cluster(one: Resource, other: Resource) -> bool | None:
    verdict: bool | None = True
    for key in ("clusterIdentifier", "context", "kubeconfig") if one.provider_urn != other.provider_urn else ():
        values = [each.provider_inputs[key] for each in (one, other)]
        if not all(value.is_known for value in values):
            verdict = None
        elif all(value.is_given for value in values):
            return bool(values[0].raw == values[1].raw)
    return verdict


def label_selector(selector: Value) -> Selector:
    if selector.raw is None:
        return NOTHING
    return selecting(selector["matchLabels"].text_entries()) + _requirements(selector)


def way_onto_spot(pod: Value, stack: Stack) -> str:
    """How a pod may come to be on a spot node. Empty if it cannot."""
    terms = _node_terms(pod)
    if all(any(map(_demands_spot, term)) for term in terms):
        return "selects spot nodes"
    if not (groups := stack.all(read_group)):
        # The nodes are another stack's, so only the pod can tell.
        kept_off = all(any(map(_rules_out_spot, term)) for term in terms)
        return "" if kept_off else "has nothing to keep it off spot nodes"
    tolerations = [
        Toleration(each["key"].text(), each["operator"].text("Equal"), each["value"].text(), each["effect"].text())
        for each in pod["tolerations"].each()
    ]
    fits = any_of(groups, lambda group: group.buys_spot(stack) and _admits(group.node(stack), terms, tolerations))
    return "may run on this stack's spot groups" if fits else ""


def _admits(node: NodeOutline, terms: Sequence[Selector], tolerations: Sequence[Toleration]) -> bool:
    labels, taints = node
    hard = (taint for taint in taints if taint.effect != "PreferNoSchedule")
    # The kubelet and AWS add labels of their own, such as the zone, which could have any value.
    judged = (tuple(each for each in term if each.key in labels or not is_automatic(each.key)) for term in terms)
    tolerated = all(any(toleration.tolerates(taint) for toleration in tolerations) for taint in hard)
    return tolerated and any(selects(term, labels) for term in judged)


def _node_terms(pod: Value) -> list[Selector]:
    selector = selecting(pod["nodeSelector"].text_entries())
    terms = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    return [selector + _requirements(term) for term in terms.each()] or [selector]


def _requirements(holder: Value) -> Selector:
    return tuple(
        Requirement(each["key"].text(), each["operator"].text(), tuple(each["values"].texts()))
        for each in holder["matchExpressions"].each()
    )


def _demands_spot(requirement: Requirement) -> bool:
    spot = keys.SPOT_LABELS.get(requirement.key, ())
    return requirement.operator == "In" and bool(spot) and set(requirement.values) <= set(spot)


def _rules_out_spot(requirement: Requirement) -> bool:
    if requirement.key in keys.SPOT_LABELS:
        return not all(requirement.met_by({requirement.key: value}) for value in keys.SPOT_LABELS[requirement.key])
    named_on_demand = bool(requirement.values) and {each.lower() for each in requirement.values} <= {*_ON_DEMAND_VALUES}
    return requirement.operator == "In" and (requirement.key == keys.SYSTEM_LABEL or named_on_demand)
