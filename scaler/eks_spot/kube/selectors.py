"""From Kubernetes' several ways of selecting pods and nodes to the model's one."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from eks_spot.kube import wire
from eks_spot.model.pods import NODE_NAME
from eks_spot.model.selectors import NOTHING, Requirement, Selector, selecting, selects


def label_selector(selector: wire.LabelSelector | None) -> Selector:
    return selecting(selector.match_labels) + selector.match_expressions if selector else NOTHING


def is_read_two_ways(namespaces: wire.LabelSelector | None) -> bool:
    """For the pod that it is placing, kube-scheduler 1.34 and 1.35 also try the selector on no labels at all.

    So one made only of NotIn and DoesNotExist selects every namespace there, against its documented meaning.
    """
    return bool(selector := label_selector(namespaces)) and selects(selector, {})


def by_own_labels(names: Iterable[str], operator: str, labels: Mapping[str, str]) -> Selector:
    """For matchLabelKeys and mismatchLabelKeys."""
    return tuple(Requirement(name, operator, (labels[name],)) for name in names if name in labels)


def node_term(term: wire.NodeSelectorTerm) -> Selector:
    """An empty one matches no node. The only field that a term may name is the node's name."""
    return term.match_expressions + tuple(replace(each, key=NODE_NAME) for each in term.match_fields) or NOTHING


def node_terms(required: wire.NodeSelector | None) -> tuple[Selector, ...]:
    return ((),) if required is None else tuple(map(node_term, required.node_selector_terms))
