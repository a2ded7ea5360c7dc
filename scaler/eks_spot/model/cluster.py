"""Nodes, and the cluster as a whole: the Kubernetes objects that matter, reduced to what the scaler decides on."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.pod_lists import PodList, listed_by, relisted
from eks_spot.model.pods import Owner, Pod, PodClass, in_both
from eks_spot.model.resources import Extras, Resources
from eks_spot.model.selector_index import SelectorIndex
from eks_spot.model.selectors import Taint
from eks_spot.model.storage import Attachment, Claim
from eks_spot.model.workloads import Budget, DaemonSet, Deployment, Quota, Service, Workload

Key = TypeVar("Key")
Item = TypeVar("Item")

_NODE, _OWNER, _UID = attrgetter("node"), attrgetter("owner"), attrgetter("uid")


class Mark(StrEnum):
    HELD = "held"
    """The scaler has told the autoscaler to leave the node alone."""
    CORDONED = "cordoned"
    CLOSED = "closed"
    """To new pods, without a cordon."""
    AVOIDED = "avoided"
    """The scheduler uses it only for a pod that fits nowhere else."""
    UNLISTED = "unlisted"
    """From load balancers."""


MARK_TAINTS = {
    Mark.CORDONED: Taint(keys.DRAINING_TAINT),
    Mark.CLOSED: Taint(keys.CLOSED_TAINT),
    Mark.AVOIDED: Taint(keys.AVOIDED_TAINT, effect="PreferNoSchedule"),
}


class Node(Struct, frozen=True, kw_only=True):
    name: str
    allocatable: Resources
    extras: Extras = ()
    instance_id: str = ""
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    created_at: float = 0
    ready: bool = True
    cordoned: bool = False
    opt_out: str = ""
    """The annotation by which a user asks to keep it."""
    marks: frozenset[Mark] = frozenset()

    @property
    def being_deleted(self) -> bool:
        return any(taint.key == keys.AUTOSCALER_DELETION_TAINT for taint in self.taints)

    @property
    def own_taints(self) -> tuple[Taint, ...]:
        """Those that it would have without the scaler's marks."""
        return tuple(taint for taint in self.taints if taint not in MARK_TAINTS.values())

    def attainable(self, wanted: frozenset[Mark]) -> frozenset[Mark]:
        """Less those whose like someone else has set. They must not be lifted later, so they never become ours."""
        already = {
            Mark.CORDONED: self.cordoned,
            Mark.HELD: self.opt_out,
            Mark.UNLISTED: keys.NO_LOAD_BALANCERS_LABEL in self.labels,
        }
        return frozenset(mark for mark in wanted if mark in self.marks or not already.get(mark))


class Namespace(Struct, frozen=True):
    name: str
    labels: Mapping[str, str]


@dataclass(frozen=True)
class Cluster:
    nodes: Sequence[Node] = ()
    pods: Sequence[Pod] = ()
    workloads: Sequence[Workload] = ()
    daemon_sets: Sequence[DaemonSet] = ()
    budgets: Sequence[Budget] = ()
    deployments: Sequence[Deployment] = ()
    services: Sequence[Service] = ()
    quotas: Sequence[Quota] = ()
    namespaces: Sequence[Namespace] = ()
    claims: Sequence[Claim] = ()
    attachments: Sequence[Attachment] = ()

    def changed(self, *, gone: Sequence[Pod], come: Sequence[Pod], **kinds: Any) -> "Cluster":
        """With other pods, of which one that has changed is in both lists. What still holds is not worked out again."""
        pods = {**self.pod_with_uid, **{pod.uid: pod for pod in come}}
        for uid in {pod.uid for pod in gone}.difference(map(_UID, come)):
            del pods[uid]
        later, known = dataclasses.replace(self, pods=list(pods.values()), **kinds), vars(self)
        for name, needs in _FOUND_FROM.items():
            if name in known and all(getattr(later, kind) is getattr(self, kind) for kind in needs):
                vars(later)[name] = known[name]
        vars(later)["pod_with_uid"] = pods
        vars(later)["_pods_by_node"] = relisted(self._pods_by_node, _NODE, gone, come)
        vars(later)["pods_by_owner"] = relisted(self.pods_by_owner, _OWNER, gone, come)
        return later

    @cached_property
    def node_named(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def node_of_instance(self) -> Mapping[str, Node]:
        return {node.instance_id: node for node in self.nodes if node.instance_id}

    @cached_property
    def pod_with_uid(self) -> Mapping[str, Pod]:
        return dict(zip(map(_UID, self.pods), self.pods, strict=True))

    @cached_property
    def workload_of(self) -> Mapping[Owner | None, Workload]:
        return {workload.id: workload for workload in self.workloads}

    @cached_property
    def deployment_of(self) -> Mapping[Owner | None, Deployment]:
        return {deployment.id: deployment for deployment in self.deployments}

    @cached_property
    def has_load_balancers(self) -> bool:
        """Any that send traffic through every node."""
        return any(service.through_nodes for service in self.services)

    @cached_property
    def pods_by_owner(self) -> dict[Owner | None, PodList]:
        return listed_by(_OWNER, self.pods)

    def pods_on(self, node: str) -> PodList:
        return self._pods_by_node.get(node) or PodList()

    def pods_to_rehome(self, node: str) -> list[Pod]:
        return list(self.pods_on(node).needing_homes)

    def is_empty(self, node: str) -> bool:
        pods = self.pods_on(node)
        return not pods.needing_homes and all(pod.goes_with_node for pod in pods)

    @property
    def pending_pods(self) -> list[Pod]:
        return self.pods_to_rehome("")

    def replicas_of(self, owner: Owner | None) -> Sequence[Pod]:
        """Less those that are terminating or released."""
        return pods.needing_homes if owner and (pods := self.pods_by_owner.get(owner)) else ()

    def budgets_of(self, pod: Pod) -> Sequence[Budget]:
        if (known := self._budgets_found.get(alike := (pod.namespace, *pod.labels.items()))) is None:
            candidates = self._budgets.candidates(pod.namespace, pod.labels)
            known = self._budgets_found[alike] = [each for each in candidates if each.pods.selects(pod)]
        return known

    def services_of(self, pod: Pod) -> list[Service]:
        return [each for each in self._services.candidates(pod.namespace, pod.labels) if each.pods.selects(pod)]

    def quotas_in(self, namespace: str) -> Sequence[Quota]:
        return self._quotas_by_namespace.get(namespace, ())

    def is_rolling_out(self, workload: Workload) -> bool:
        deployment = self.deployment_of.get(workload.parent)
        return workload.updating or bool(deployment and deployment.updating) or self._revisions[workload.parent] > 1

    def fellows_of(self, workload: Workload) -> list[Workload]:
        """The other StatefulSets of its operator's resource. They may hold one quorum between them."""
        return [each for each in self._stateful_sets.get(workload.parent, ()) if each.id != workload.id]

    def single_writer_claims(self, pod: Pod) -> list[Claim]:
        claims = (self._claim_with_key.get(f"{pod.namespace}/{name}") for name in pod.claims)
        return [claim for claim in claims if claim and claim.single_writer]

    def undetached(self, node: str) -> list[Attachment]:
        """Volumes that are attached to it for no pod."""
        if not (attachments := self._attachments_by_node.get(node)):
            return []
        claims = (f"{pod.namespace}/{name}" for pod in self.pods_on(node) for name in (*pod.claims, *pod.own_claims))
        in_use = {claim.volume for key in claims if (claim := self._claim_with_key.get(key))}
        return [attachment for attachment in attachments if attachment.volume not in in_use]

    def successor_of(self, pod: Pod) -> Pod:
        """Its replacement comes from the template, which asks for more if the pod has been shrunk in place."""
        workload = self.workload_of.get(pod.owner)
        if workload is None or workload.template is None:
            return pod
        asked = _asking_as_both(pod.pod_class, workload.template)
        return pod if asked is None else replace(pod, pod_class=asked)

    @cached_property
    def _pods_by_node(self) -> dict[str, PodList]:
        return listed_by(_NODE, self.pods)

    @cached_property
    def _budgets(self) -> SelectorIndex[Budget]:
        return SelectorIndex((each, each.pods.selector, [each.pods.namespace]) for each in self.budgets)

    @cached_property
    def _budgets_found(self) -> dict[object, Sequence[Budget]]:
        return {}

    @cached_property
    def _services(self) -> SelectorIndex[Service]:
        return SelectorIndex((each, each.pods.selector, [each.pods.namespace]) for each in self.services)

    @cached_property
    def _quotas_by_namespace(self) -> Mapping[str, Sequence[Quota]]:
        return _grouped((quota.key.partition("/")[0], quota) for quota in self.quotas)

    @cached_property
    def _attachments_by_node(self) -> Mapping[str, Sequence[Attachment]]:
        return _grouped((attachment.node, attachment) for attachment in self.attachments)

    @cached_property
    def _claim_with_key(self) -> Mapping[str, Claim]:
        return {claim.key: claim for claim in self.claims}

    @cached_property
    def _revisions(self) -> Counter[Owner | None]:
        live = (each for each in self.workloads if each.replicas and each.parent and each.id.kind == "ReplicaSet")
        return Counter(workload.parent for workload in live)

    @cached_property
    def _stateful_sets(self) -> Mapping[Owner | None, Sequence[Workload]]:
        return _grouped((each.parent, each) for each in self.workloads if each.parent and each.id.kind == "StatefulSet")


_FOUND_FROM = {
    "node_named": ["nodes"],
    "node_of_instance": ["nodes"],
    "workload_of": ["workloads"],
    "_revisions": ["workloads"],
    "_stateful_sets": ["workloads"],
    "deployment_of": ["deployments"],
}
"""Some of a Cluster's indexes, with the kinds that each is made from."""


@lru_cache(maxsize=32768)
def _asking_as_both(running: PodClass, template: PodClass) -> PodClass | None:
    """None if the template adds nothing."""
    asked = replace(
        running,
        requests=running.requests.at_least(template.requests),
        node_terms=in_both(running.node_terms, template.node_terms),
    )
    return None if asked == running else asked


def _grouped(pairs: Iterable[tuple[Key, Item]]) -> Mapping[Key, Sequence[Item]]:
    groups = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return groups
