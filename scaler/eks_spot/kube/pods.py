"""From a Kubernetes pod to the model's."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from sys import intern

from msgspec.structs import replace

from eks_spot.kube import wire
from eks_spot.kube.alike import once_if_alike
from eks_spot.kube.pod_classes import pod_class, pod_limits
from eks_spot.kube.pod_rules import rules_of
from eks_spot.model import keys
from eks_spot.model.durations import go_duration
from eks_spot.model.pods import Owner, Plea, Pod, PodClass
from eks_spot.model.resources import Resources
from eks_spot.model.settings import OptOut

_NOT_READY = wire.Condition("Ready", "False")
_NO_NODE_AFFINITY = wire.NodeAffinity()


def read_pod(pod: wire.Pod) -> Pod | None:
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    # A gated pod is not offered to the scheduler, so it is no demand yet.
    if status.phase in ("Succeeded", "Failed") or spec.scheduling_gates:
        return None
    conditions = {condition.type: condition for condition in status.conditions}
    readiness, owner, annotations = conditions.get("Ready", _NOT_READY), metadata.owner, metadata.annotations
    replica_set, _, released = annotations.get(keys.RELEASED, "").partition("/")
    former = Owner("ReplicaSet", metadata.namespace, replica_set) if released else None
    # With its label back, or under another owner, it is an ordinary pod again.
    if released and (keys.TEMPLATE_HASH_LABEL in metadata.labels or owner not in (None, former)):
        released = ""
    # Every pod has a projected volume, for its token, under a name of its own. Nothing about those matters.
    volumes = tuple([volume for volume in spec.volumes if not volume.projected])
    asked, limits = _asked(pod, volumes, stays_put=bool(owner and owner.kind == "DaemonSet" and spec.node_name))
    required, preferred, preferred_nodes = rules_of(pod)
    return Pod(
        namespace=intern(metadata.namespace),
        name=metadata.name,
        uid=metadata.uid or metadata.key,
        pod_class=asked,
        labels=_shared_labels(*metadata.labels.items()),
        owner=former if released else owner,
        node=intern(spec.node_name),
        created_at=wire.seconds(metadata.creation_timestamp),
        ready=readiness.status == "True",
        changed_at=wire.seconds(readiness.last_transition_time or metadata.creation_timestamp),
        started=status.phase != "Pending",
        unschedulable="PodScheduled" in conditions and conditions["PodScheduled"].status == "False",
        stops_by=wire.seconds(metadata.deletion_timestamp) if metadata.deletion_timestamp else None,
        finishes=spec.restart_policy != "Always" or bool(owner and owner.kind == "Job"),
        pleas=tuple(_pleas(pod)) if annotations else (),
        local_volume=_local_volume(pod) if volumes else "",
        claims=tuple({each.persistent_volume_claim.claim_name: 0 for each in volumes if each.persistent_volume_claim}),
        own_claims=tuple([f"{metadata.name}-{volume.name}" for volume in volumes if volume.ephemeral]),
        limits=limits,
        required=required,
        preferred=preferred,
        preferred_nodes=preferred_nodes,
        when_single=annotations.get(keys.SINGLE_REPLICA, ""),
        released=released,
        grace_seconds=spec.termination_grace_period_seconds,
        scale_up_delay=(go_duration(delay) or 0) if (delay := annotations.get(keys.SCALE_UP_DELAY)) else 0,
    )


@lru_cache(maxsize=16384)
def _shared_labels(*labels: tuple[str, str]) -> Mapping[str, str]:
    return dict(labels)


def _asked(pod: wire.Pod, volumes: tuple[wire.Volume, ...], *, stays_put: bool) -> tuple[PodClass, Resources]:
    """From the pod less what sets one replica apart from the next."""
    spec, affinity = pod.spec, pod.spec.affinity
    spec = replace(
        spec,
        node_name="",
        volumes=tuple([volume for volume in volumes if not volume.persistent_volume_claim]),
        affinity=wire.Affinity(_NO_NODE_AFFINITY if stays_put else affinity.node_affinity, affinity.pod_affinity),
        topology_spread_constraints=(),
    )
    return _class_and_limits(spec, replace(pod.status, conditions=(), start_time=None), stays_put)


@once_if_alike
def _class_and_limits(spec: wire.PodSpec, status: wire.PodStatus, stays_put: bool) -> tuple[PodClass, Resources]:
    return pod_class(spec, status, stays_put=stays_put), pod_limits(spec)


def _pleas(pod: wire.Pod) -> Iterator[Plea]:
    metadata = pod.metadata
    if text := metadata.unless(keys.SAFE_TO_EVICT, "true"):
        yield Plea(OptOut.AUTOSCALER, text)
    if text := metadata.unless(keys.DO_NOT_DISRUPT, "false"):
        # Karpenter also takes a duration, from the pod's start.
        lasts, start = go_duration(metadata.annotations[keys.DO_NOT_DISRUPT]), wire.seconds(pod.status.start_time)
        yield (
            Plea(OptOut.KARPENTER, text, start + lasts)
            if lasts and lasts > 0 and start
            else Plea(OptOut.KARPENTER, text)
        )


def _local_volume(pod: wire.Pod) -> str:
    annotations = pod.metadata.annotations
    if annotations.get(keys.SAFE_TO_EVICT) == "true":
        return ""
    expendable = [name.strip() for name in annotations.get(keys.SAFE_TO_EVICT_VOLUMES, "").split(",")]
    for volume in pod.spec.volumes:
        on_disk = volume.empty_dir and not volume.empty_dir.medium
        if (volume.host_path or on_disk or volume.ephemeral) and volume.name not in expendable:
            return volume.name
    return ""
