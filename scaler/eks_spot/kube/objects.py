"""The kinds that the scaler reads, and the cluster that they make. Watches and snapshots both go through here."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace

from eks_spot.kube import storage, wire, workloads
from eks_spot.kube.daemon_sets import DaemonTemplate, Defaults, read_daemon_set, read_limit_range
from eks_spot.kube.pods import read_pod
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Mark, Namespace, Node
from eks_spot.model.pods import Pod
from eks_spot.model.resources import Resources, extras_among, parse_amounts
from eks_spot.model.storage import AttachLimits, Attachment, Claim, Volume
from eks_spot.model.workloads import Budget, Deployment, Quota, Service, Workload


def read_node(node: wire.Node) -> Node:
    metadata, allocatable = node.metadata, parse_amounts(node.status.allocatable)
    marks = frozenset(mark for mark in Mark if mark in metadata.annotations.get(keys.MARKS, "").split(","))
    held_by_user = "" if Mark.HELD in marks else metadata.unless(keys.SCALE_DOWN_DISABLED, "false")
    ready = any(each.type == "Ready" and each.status == "True" for each in node.status.conditions)
    # The taint outlasts the condition by a moment, in which the node would be neither room nor on its way.
    starting = any(taint.key == "node.kubernetes.io/not-ready" for taint in node.spec.taints)
    return Node(
        name=metadata.name,
        allocatable=Resources.among(allocatable),
        extras=extras_among(allocatable),
        instance_id=node.instance_id,
        labels=metadata.labels,
        taints=node.spec.taints,
        created_at=wire.seconds(metadata.creation_timestamp),
        ready=ready and not starting and metadata.deletion_timestamp is None,
        cordoned=node.spec.unschedulable,
        opt_out=held_by_user or metadata.unless(keys.DO_NOT_DISRUPT, "false"),
        marks=marks,
    )


def _read_namespace(namespace: wire.Object) -> Namespace:
    return Namespace(namespace.metadata.name, namespace.metadata.labels)


@dataclass(frozen=True, slots=True)
class Kind:
    path: str
    wire_type: type[wire.Object]
    read: Callable[[Any], object]


_CORE, _APPS, _STORAGE = "/api/v1", "/apis/apps/v1", "/apis/storage.k8s.io/v1"
KINDS = {
    kind: Kind(f"{api}/{kind.lower()}s", wire_type, read)
    for kind, api, wire_type, read in list[tuple[str, str, type[wire.Object], Callable[[Any], object]]](
        [
            ("Node", _CORE, wire.Node, read_node),
            ("Pod", _CORE, wire.Pod, read_pod),
            ("Namespace", _CORE, wire.Object, _read_namespace),
            ("ReplicaSet", _APPS, wire.Controller, partial(workloads.read_workload, "ReplicaSet")),
            ("StatefulSet", _APPS, wire.Controller, partial(workloads.read_workload, "StatefulSet")),
            (
                "ReplicationController",
                _CORE,
                wire.Controller,
                partial(workloads.read_workload, "ReplicationController"),
            ),
            ("Deployment", _APPS, wire.Controller, workloads.read_deployment),
            ("DaemonSet", _APPS, wire.Controller, read_daemon_set),
            ("PodDisruptionBudget", "/apis/policy/v1", wire.Budget, workloads.read_budget),
            ("Service", _CORE, wire.Service, workloads.read_service),
            ("ResourceQuota", _CORE, wire.Quota, workloads.read_quota),
            ("LimitRange", _CORE, wire.LimitRange, read_limit_range),
            ("PersistentVolumeClaim", _CORE, storage.WireClaim, storage.read_claim),
            ("PersistentVolume", _CORE, storage.WireVolume, storage.read_volume),
            ("VolumeAttachment", _STORAGE, storage.WireAttachment, storage.read_attachment),
            ("CSINode", _STORAGE, storage.WireCsiNode, storage.read_attach_limits),
        ]
    )
}


def cluster_of(objects: Iterable[object]) -> Cluster:
    found: defaultdict[type, list[Any]] = defaultdict(list)
    for each in objects:
        found[type(each)].append(each)
    claims, volumes = {claim.key: claim for claim in found[Claim]}, {volume.name: volume for volume in found[Volume]}
    limits = {each.node: each.limits for each in found[AttachLimits]}
    return Cluster(
        nodes=[replace(node, extras=node.extras + limits.get(node.name, ())) for node in found[Node]],
        pods=[
            storage.with_volumes(pod, claims, volumes) if pod.claims or pod.own_claims else pod for pod in found[Pod]
        ],
        workloads=found[Workload],
        daemon_sets=[daemon.under(found[Defaults]) for daemon in found[DaemonTemplate]],
        budgets=found[Budget],
        deployments=found[Deployment],
        services=found[Service],
        quotas=found[Quota],
        namespaces=found[Namespace],
        claims=found[Claim],
        attachments=found[Attachment],
    )
