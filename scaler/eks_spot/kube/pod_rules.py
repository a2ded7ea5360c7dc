"""From a pod's affinity and spreads to the model's: its rules about other pods, and the nodes that it prefers."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from eks_spot.kube import wire
from eks_spot.kube.alike import once_if_alike
from eks_spot.kube.selectors import by_own_labels, is_read_two_ways, label_selector, node_term
from eks_spot.model.pods import PodRules, Spread, Term
from eks_spot.model.selectors import Selector

_NO_AFFINITY = wire.Affinity()

_Rules = tuple[PodRules, PodRules, tuple[tuple[int, Selector], ...]]
"""The required, the preferred, and the preferred nodes."""
_NO_RULES: _Rules = (PodRules(), PodRules(), ())


def rules_of(pod: wire.Pod) -> _Rules:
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
