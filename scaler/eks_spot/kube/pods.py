"""From a Kubernetes pod to the model's."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from sys import intern

from msgspec.structs import replace

from eks_spot.kube import wire
from eks_spot.kube.alike import once_if_alike
from eks_spot.kube.pod_classes import pod_class, pod_limits
from eks_spot.kube.selectors import by_own_labels, is_read_two_ways, label_selector, node_term
from eks_spot.model import keys
from eks_spot.model.durations import go_duration
from eks_spot.model.pods import Owner, Plea, Pod, PodClass, PodRules, Spread, Term
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import Selector
from eks_spot.model.settings import OptOut

_NOT_READY = wire.Condition("Ready", "False")
_NO_AFFINITY, _NO_NODE_AFFINITY = wire.Affinity(), wire.NodeAffinity()

_Rules = tuple[PodRules, PodRules, tuple[tuple[int, Selector], ...]]
"""The required, the preferred, and the preferred nodes."""
_NO_RULES: _Rules = (PodRules(), PodRules(), ())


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
    required, preferred, preferred_nodes = _rules(pod)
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


def _rules(pod: wire.Pod) -> _Rules:
    metadata, affinity, spreads = pod.metadata, pod.spec.affinity, pod.spec.topology_spread_constraints
    if affinity.node_affinity.required:
        affinity = replace(affinity, node_affinity=replace(affinity.node_affinity, required=None))
    if not spreads and affinity == _NO_AFFINITY:
        return _NO_RULES
    return _rules_from(affinity, spreads, metadata.namespace, metadata.labels, bool(metadata.resource_version))


@once_if_alike
def _rules_from(
    affinity: wire.Affinity, spreads: tuple[wire.Spread, ...], namespace: str, labels: dict[str, str], stored: bool
) -> _Rules:
    metadata = wire.Metadata(namespace=namespace, labels=labels, resource_version="1" if stored else "")
    pod = wire.Pod(metadata, wire.PodSpec(affinity=affinity, topology_spread_constraints=spreads))
    nodes = tuple((each.weight, node_term(each.preference)) for each in affinity.node_affinity.preferred)
    return _required(pod), _preferred(pod), nodes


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


def _required(pod: wire.Pod) -> PodRules:
    affinity, metadata = pod.spec.affinity, pod.metadata
    return _shared(
        tuple(_term(term, metadata) for term in affinity.pod_affinity.required),
        tuple(_repelling(term, metadata) for term in affinity.pod_anti_affinity.required),
        _spreads(pod, soft=False),
    )


def _preferred(pod: wire.Pod) -> PodRules:
    def terms(preferred: Iterable[wire.PreferredPods]) -> tuple[Term, ...]:
        return tuple(_term(each.pod_affinity_term, pod.metadata, each.weight) for each in preferred)

    near, apart = pod.spec.affinity.pod_affinity, pod.spec.affinity.pod_anti_affinity
    return _shared(terms(near.preferred), terms(apart.preferred), _spreads(pod, soft=True))


_shared = lru_cache(maxsize=8192)(PodRules)


def _repelling(term: wire.PodAffinityTerm, metadata: wire.Metadata) -> Term:
    """The wider reading is safe under both."""
    read = _term(term, metadata)
    return replace(read, namespace_selector=()) if is_read_two_ways(term.namespace_selector) else read


def _term(term: wire.PodAffinityTerm, metadata: wire.Metadata, weight: int = 0) -> Term:
    # The API server writes these into the selector as it stores a pod. A later change of labels has no effect.
    labels = {} if metadata.resource_version else metadata.labels
    alike = by_own_labels(term.match_label_keys, "In", labels)
    unlike = by_own_labels(term.mismatch_label_keys, "NotIn", labels)
    return Term(
        selector=label_selector(term.label_selector) + alike + unlike,
        key=term.topology_key,
        namespaces=frozenset(term.namespaces if term.namespaces or term.namespace_selector else [metadata.namespace]),
        namespace_selector=label_selector(term.namespace_selector) if term.namespace_selector else None,
        weight=weight,
    )


def _spreads(pod: wire.Pod, *, soft: bool) -> tuple[Spread, ...]:
    return tuple(
        Spread(
            term=Term(
                label_selector(each.label_selector) + by_own_labels(each.match_label_keys, "In", pod.metadata.labels),
                each.topology_key,
                frozenset([pod.metadata.namespace]),
            ),
            max_skew=each.max_skew,
            min_domains=each.min_domains,
            honours_affinity=each.node_affinity_policy == "Honor",
            honours_taints=each.node_taints_policy == "Honor",
        )
        for each in pod.spec.topology_spread_constraints
        if (each.when_unsatisfiable == "ScheduleAnyway") is soft
    )
