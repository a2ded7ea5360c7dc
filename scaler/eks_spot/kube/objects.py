"""From Kubernetes objects to the model. Watches and snapshots both go through here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from eks_spot.kube import wire
from eks_spot.kube.pod_classes import pod_class
from eks_spot.model import keys
from eks_spot.model.cluster import (
    Budget,
    Cluster,
    DaemonSet,
    Mark,
    Node,
    Owner,
    Pod,
    PodSelector,
    Spread,
    Term,
    Workload,
)
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import NOTHING, Selector, selecting

Modelled = Node | Pod | Workload | DaemonSet | Budget


def read_pod(pod: wire.Pod) -> Pod | None:
    metadata, spec = pod.metadata, pod.spec
    # A gated pod is not offered to the scheduler, so it is no demand yet.
    if pod.status.phase in ("Succeeded", "Failed") or spec.scheduling_gates:
        return None
    return Pod(
        namespace=metadata.namespace,
        name=metadata.name,
        uid=metadata.uid or f"{metadata.namespace}/{metadata.name}",
        pod_class=pod_class(spec, pod.status.container_statuses),
        labels=metadata.labels,
        owner=_owner(metadata),
        node=spec.node_name,
        created_at=_seconds(metadata.creation_timestamp),
        ready=_is_ready(pod.status.conditions),
        stops_by=_seconds(metadata.deletion_timestamp) if metadata.deletion_timestamp else None,
        opt_out=_unless(metadata, keys.SAFE_TO_EVICT, "true") or _unless(metadata, keys.DO_NOT_DISRUPT, "false"),
        local_volume=_local_volume(pod),
        attracts=tuple(_term(term, metadata.namespace) for term in spec.affinity.pod_affinity.required),
        repels=tuple(_term(term, metadata.namespace) for term in spec.affinity.pod_anti_affinity.required),
        spreads=tuple(
            _spread(spread, metadata)
            for spread in spec.topology_spread_constraints
            if spread.when_unsatisfiable != "ScheduleAnyway"
        ),
    )


def read_node(node: wire.Node) -> Node:
    metadata = node.metadata
    marks = marks_of(metadata.annotations)
    held_by_user = "" if Mark.HELD in marks else _unless(metadata, keys.SCALE_DOWN_DISABLED, "false")
    # The taint outlasts the condition by a moment, in which the node would be neither room nor on its way.
    starting = any(taint.key == "node.kubernetes.io/not-ready" for taint in node.spec.taints)
    return Node(
        name=metadata.name,
        allocatable=Resources.parse(node.status.allocatable),
        instance_id=node.spec.provider_id.rpartition("/")[2],
        labels=metadata.labels,
        taints=node.spec.taints,
        created_at=_seconds(metadata.creation_timestamp),
        ready=_is_ready(node.status.conditions) and not starting and metadata.deletion_timestamp is None,
        cordoned=node.spec.unschedulable,
        opt_out=held_by_user or _unless(metadata, keys.DO_NOT_DISRUPT, "false"),
        marks=marks,
    )


def marks_of(annotations: dict[str, str]) -> frozenset[Mark]:
    return frozenset(mark for mark in Mark if mark in annotations.get(keys.MARKS, "").split(","))


def _read_workload(kind: str, controller: wire.Controller) -> Workload | None:
    metadata, status = controller.metadata, controller.status
    if metadata.deletion_timestamp:
        return None
    return Workload(
        id=Owner(kind, metadata.namespace, metadata.name),
        replicas=controller.spec.replicas,
        parent=_owner(metadata),
        updating=status.current_revision != status.update_revision,
        pinned=bool(controller.spec.template.spec.node_name),
    )


def _read_daemon_set(daemon: wire.Controller) -> DaemonSet:
    owner = Owner("DaemonSet", daemon.metadata.namespace, daemon.metadata.name)
    return DaemonSet(owner, pod_class(daemon.spec.template.spec))


def _read_budget(budget: wire.Budget) -> Budget:
    namespace = budget.metadata.namespace
    pods = PodSelector(_selector(budget.spec.selector), frozenset([namespace]))
    return Budget(f"{namespace}/{budget.metadata.name}", pods, budget.status.disruptions_allowed)


@dataclass(frozen=True, slots=True)
class Kind:
    path: str
    wire_type: type[wire.Object]
    read: Callable[[Any], Modelled | None]


KINDS = {
    "Node": Kind("/api/v1/nodes", wire.Node, read_node),
    "Pod": Kind("/api/v1/pods", wire.Pod, read_pod),
    "DaemonSet": Kind("/apis/apps/v1/daemonsets", wire.Controller, _read_daemon_set),
    "PodDisruptionBudget": Kind("/apis/policy/v1/poddisruptionbudgets", wire.Budget, _read_budget),
    **{
        kind: Kind(f"{api}/{kind.lower()}s", wire.Controller, partial(_read_workload, kind))
        for kind, api in [
            ("ReplicaSet", "/apis/apps/v1"),
            ("StatefulSet", "/apis/apps/v1"),
            ("ReplicationController", "/api/v1"),
        ]
    },
}


def cluster_of(objects: Iterable[Modelled | None]) -> Cluster:
    found: dict[type, list[Any]] = {kind: [] for kind in (Node, Pod, Workload, DaemonSet, Budget)}
    for each in objects:
        if each is not None:
            found[type(each)].append(each)
    return Cluster(found[Node], found[Pod], found[Workload], found[DaemonSet], found[Budget])


def _owner(metadata: wire.Metadata) -> Owner | None:
    controllers = (reference for reference in metadata.owner_references if reference.controller)
    return next((Owner(reference.kind, metadata.namespace, reference.name) for reference in controllers), None)


def _seconds(moment: datetime | None) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else 0


def _is_ready(conditions: Iterable[wire.Condition]) -> bool:
    return any(condition.type == "Ready" and condition.status == "True" for condition in conditions)


def _unless(metadata: wire.Metadata, annotation: str, harmless: str) -> str:
    """The annotation, if it has any other value. A misspelt opt-out still means to opt out."""
    value = metadata.annotations.get(annotation, harmless)
    return "" if value.strip().lower() == harmless else f"{annotation}={value}"


def _local_volume(pod: wire.Pod) -> str:
    annotations = pod.metadata.annotations
    if annotations.get(keys.SAFE_TO_EVICT) == "true":
        return ""
    expendable = [name.strip() for name in annotations.get(keys.SAFE_TO_EVICT_VOLUMES, "").split(",")]
    local = (each for each in pod.spec.volumes if each.host_path or (each.empty_dir and not each.empty_dir.medium))
    return next((volume.name for volume in local if volume.name not in expendable), "")


def _selector(selector: wire.LabelSelector | None) -> Selector:
    return selecting(selector.match_labels) + selector.match_expressions if selector else NOTHING


def _term(term: wire.PodAffinityTerm, namespace: str) -> Term:
    # Namespaces' labels are not read, so a namespaceSelector counts as selecting them all.
    namespaces = None if term.namespace_selector else frozenset(term.namespaces or [namespace])
    return Term(PodSelector(_selector(term.label_selector), namespaces), term.topology_key)


def _spread(spread: wire.Spread, metadata: wire.Metadata) -> Spread:
    # The API server merges an affinity term's matchLabelKeys into its selector, but a spread's only from 1.34.
    own = selecting({key: metadata.labels[key] for key in spread.match_label_keys if key in metadata.labels})
    pods = PodSelector(_selector(spread.label_selector) + own, frozenset([metadata.namespace]))
    return Spread(
        term=Term(pods, spread.topology_key),
        max_skew=spread.max_skew,
        min_domains=spread.min_domains,
        honours_affinity=spread.node_affinity_policy == "Honor",
        honours_taints=spread.node_taints_policy == "Honor",
    )
