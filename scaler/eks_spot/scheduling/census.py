"""Which pods are on which nodes, kept so that a rule's pods can be counted without looking at the others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from eks_spot.model.cluster import Namespace
from eks_spot.model.pods import Owner, Pod, Term
from eks_spot.model.selectors import selects

_NAMESPACE_NAME = "kubernetes.io/metadata.name"


class _Kin(NamedTuple):
    """Pods that no selector can tell apart."""

    namespace: str
    labels: frozenset[tuple[str, str]]
    terminating: bool

    @staticmethod
    def of(pod: Pod) -> "_Kin":
        return _Kin(pod.namespace, frozenset(pod.labels.items()), pod.stops_by is not None)


class Holders(NamedTuple):
    """For each term, how many of the pods that have it are on each node."""

    attracts: defaultdict[Term, Counter[str]]
    repels: defaultdict[Term, Counter[str]]


class Census:
    def __init__(self, namespaces: Iterable[Namespace], pods: Iterable[Pod]) -> None:
        """It is told of the pods' rules here, and of their places by `count`."""
        self.required, self.preferred = (Holders(defaultdict(Counter), defaultdict(Counter)) for _ in range(2))
        self.replicas: defaultdict[Owner | None, Counter[str]] = defaultdict(Counter)
        self._namespaces = {each.name: {**each.labels, _NAMESPACE_NAME: each.name} for each in namespaces}
        every_rule = {rules for pod in pods for rules in (pod.required, pod.preferred)}
        self._terms = list(dict.fromkeys(term for rules in every_rule for term in rules.terms()))
        self._nodes: dict[_Kin, Counter[str]] = {}
        self._kin_of: defaultdict[Term, list[_Kin]] = defaultdict(list)
        self._terms_on: dict[_Kin, frozenset[Term]] = {}

    def count(self, pod: Pod, node: str, change: int) -> None:
        if not pod.terminating:
            _add(self.replicas[pod.owner], node, change)
        if not self._terms:
            return
        _add(self._nodes[self._known(pod)], node, change)
        for rules, holders in ((pod.required, self.required), (pod.preferred, self.preferred)):
            for term in rules.attracts:
                _add(holders.attracts[term], node, change)
            for term in rules.repels:
                _add(holders.repels[term], node, change)

    def forget(self, node: str) -> None:
        for tallies in (self._nodes, self.replicas, *self.required, *self.preferred):
            for nodes in tallies.values():
                nodes.pop(node, None)

    def terms_on(self, pod: Pod) -> frozenset[Term]:
        """Those, of any pod, that select this one."""
        return self._terms_on[self._known(pod)] if self._terms else frozenset()

    def selected_by(self, *terms: Term, terminating: bool = True) -> Iterator[tuple[str, int]]:
        """Nodes, each with a number of pods that all the terms select. A node may come more than once."""
        for kin in self._kin_of[terms[0]]:
            if (terminating or not kin.terminating) and self._terms_on[kin].issuperset(terms):
                yield from self._nodes[kin].items()

    def _known(self, pod: Pod) -> _Kin:
        if (kin := _Kin.of(pod)) not in self._nodes:
            self._nodes[kin] = Counter()
            self._terms_on[kin] = frozenset(term for term in self._terms if self._selects(term, pod))
            for term in self._terms_on[kin]:
                self._kin_of[term].append(kin)
        return kin

    def _selects(self, term: Term, pod: Pod) -> bool:
        return self._covers(term, pod.namespace) and selects(term.selector, pod.labels)

    def _covers(self, term: Term, namespace: str) -> bool:
        if namespace in term.namespaces or term.namespace_selector is None:
            return namespace in term.namespaces
        # A snapshot may lack the namespaces. To keep pods apart needlessly is the safer mistake.
        if not self._namespaces and needs_namespace_labels(term):
            return True
        return selects(term.namespace_selector, self._namespaces.get(namespace, {_NAMESPACE_NAME: namespace}))


def needs_namespace_labels(term: Term) -> bool:
    return any(requirement.key != _NAMESPACE_NAME for requirement in term.namespace_selector or ())


def by_domain(counts: Iterable[tuple[str, int]], key: str, labels: Mapping[str, Mapping[str, str]]) -> Counter[str]:
    """From pods on each node to pods in each domain."""
    domains = Counter[str]()
    for node, count in counts:
        if (domain := labels[node].get(key)) is not None:
            domains[domain] += count
    return domains


def _add(nodes: Counter[str], node: str, change: int) -> None:
    if count := nodes.get(node, 0) + change:
        nodes[node] = count
    else:
        del nodes[node]
