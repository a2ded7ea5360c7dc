"""An examination of a snapshot that was made by hand, as far as kubectl's listing allows one."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import field

from eks_spot.doctor import records
from eks_spot.doctor.controllers import find_controllers
from eks_spot.doctor.evidence import SeenGroup
from eks_spot.doctor.examination import BY_HAND, VERSION, Examination, Queue, Topic
from eks_spot.files import parse_json
from eks_spot.kube import wire
from eks_spot.kube.lease import StoredLease
from eks_spot.kube.programs import RUNNER_KINDS, Runner
from eks_spot.listing import Item, undecoded_items
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster
from eks_spot.rules.autoscaler import minor_number, minor_of

_IN_EVERY_NAMESPACE = "kube-root-ca.crt"


class _NodeInfo(wire.Wire):
    kubelet_version: str = ""


class _NodeStatus(wire.Wire):
    node_info: _NodeInfo = field(default_factory=_NodeInfo)


class _Node(wire.Wire):
    status: _NodeStatus = field(default_factory=_NodeStatus)


def examination_by_hand(
    listing: Path,
    config_maps: Sequence[Item],
    leases: Sequence[StoredLease],
    cluster: Cluster,
    groups: Sequence[SeenGroup],
    now: float,
) -> Examination:
    runners, kubelets = _programs_in(listing)
    newest = max(map(minor_of, kubelets), key=minor_number, default="")
    found, controllers = Examination(version=VERSION, kubernetes_version=newest), find_controllers(runners)
    controllers.enter_in(found, [each.settings for each in groups])
    found.queues = [Queue(readers=tuple(each), unknown=BY_HAND) for each in controllers.queue_readers.values()]
    statuses = {each.metadata.key: each for each in config_maps if each.metadata.name in records.status_names(found)}
    found.statuses = [records.status_of(each.as_a(wire.ConfigMap), now) for each in statuses.values()]
    found.lease = records.lease_of(leases[-1], now) if leases else None

    # What a listing lacks may only have been left out of it.
    is_whole = any(each.metadata.name == _IN_EVERY_NAMESPACE for each in config_maps)
    system = (each for kind, each in runners if kind == "Deployment" and each.metadata.namespace == keys.NAMESPACE)
    has_images = any(container.image for each in system for container in each.spec.template.spec.containers)
    # A kubelet may be older than the control plane, and is never newer.
    may_lag = not newest or any(minor_number(each.tag) > minor_number(newest) for each in found.autoscalers)
    lacking = {
        Topic.CONTROLLERS: (not (has_images or found.autoscalers), f"Deployment of {keys.NAMESPACE} with its image"),
        Topic.KUBERNETES_VERSION: (may_lag, "node as new as the autoscaler"),
        Topic.PRIORITIES: (not config_maps, "ConfigMap"),
        Topic.STATUS: (not (statuses or is_whole), f"ConfigMap {keys.AUTOSCALER_STATUS_CONFIG_MAP}"),
        Topic.LEASE: (not leases, f"Lease {keys.SCALER_LEASE}"),
        Topic.NODES: (not cluster.nodes, "node"),
        Topic.WORKLOADS: (not cluster.pods, "pod"),
    }
    found.gaps = {topic: f"the snapshot has no {what}" for topic, (is_lacking, what) in lacking.items() if is_lacking}
    found.gaps |= dict.fromkeys([Topic.UNTAGGED_GROUPS, Topic.HOOKS, Topic.LAUNCH_TIMES], BY_HAND)
    return found


def _programs_in(listing: Path) -> tuple[list[tuple[str, Runner]], set[str]]:
    """Its Deployments and DaemonSets with what they run, and its kubelets' versions."""
    runners, kubelets = {}, set()
    for kind, raw in undecoded_items(listing):
        if kind in RUNNER_KINDS:
            runner = msgspec.convert(parse_json(raw), Runner, strict=False)
            runners[kind, runner.metadata.key] = kind, runner
        elif kind == "Node":
            kubelets.add(msgspec.convert(parse_json(raw), _Node).status.node_info.kubelet_version)
    return list(runners.values()), kubelets
