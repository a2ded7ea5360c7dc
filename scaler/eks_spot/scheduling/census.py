"""Which pods are on which nodes, kept so that a rule's pods are always counted and never searched for."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from eks_spot.model.cluster import Cluster
from eks_spot.model.pod_lists import as_rules_see
from eks_spot.model.pods import Owner, Pod, Term
from eks_spot.model.selector_index import SelectorIndex
from eks_spot.model.selectors import selects

_NAMESPACE_NAME = "kubernetes.io/metadata.name"

Counts = Mapping[str, int]
"""Pods in each domain that has any. Those that the census gives out follow its changes."""


@dataclass(slots=True, eq=False)
class Tally:
    """Some pods, by the value that their nodes have for a label."""

    key: str
    terms: tuple[Term, ...] = ()
    """All of them select each pod."""
    terminating: bool = True
    """Whether such pods count."""
    nodes: Container[str] | None = None
    """Those that count, if not all do."""
    counts: dict[str, int] = field(default_factory=dict)
    unlabelled: int = 0


@dataclass(slots=True, eq=False)
class Kin:
    """Pods of one owner that no rule can tell apart."""

    terms: frozenset[Term]
    """Those, of any pod, that select them."""
    terms_in_order: tuple[Term, ...]
    terminating: bool
    entangled: bool
    replicas: dict[str, int] | None
    tallies: list[Tally] = field(default_factory=list)
    nodes: dict[str, int] = field(default_factory=dict)

    def belongs_in(self, tally: Tally) -> bool:
        return (tally.terminating or not self.terminating) and self.terms.issuperset(tally.terms)


class Holders(NamedTuple):
    """For each term, the pods that have it."""

    attracts: dict[Term, Tally]
    repels: dict[Term, Tally]


class _Replicas(dict[Owner | None, dict[str, int]]):
    """How many each node has, by owner."""

    def __init__(self, count: Callable[[Owner | None], None]) -> None:
        self._count = count

    def __missing__(self, owner: Owner | None) -> dict[str, int]:
        nodes = self[owner] = {}
        self._count(owner)
        return nodes


class Census:
    def __init__(self, cluster: Cluster, labels: Mapping[str, Mapping[str, str]]) -> None:
        """Given each node's labels. Most questions are about few owners, so each is counted when it first matters."""
        self.required, self.preferred = Holders({}, {}), Holders({}, {})
        self.replicas = _Replicas(self._count_owner)
        self.labels = dict(labels)
        """Of each node. One must be here for as long as pods are counted on it."""
        self._namespaces = {each.name: {**each.labels, _NAMESPACE_NAME: each.name} for each in cluster.namespaces}
        self._uncounted = dict(cluster.pods_by_owner)
        pods = [pod for each in self._uncounted.values() for pod, _ in each.alike]
        pods += (daemon.pod for daemon in cluster.daemon_sets)
        pairs = dict.fromkeys((pod.required, pod.preferred) for pod in pods)
        self._required_terms = {term for required, _ in pairs for term in required.terms()}
        self._terms = SelectorIndex(
            (term, term.selector, term.namespaces if term.namespace_selector is None else None)
            for term in dict.fromkeys(term for pair in pairs for rules in pair for term in rules.terms())
        )
        self._kins: dict[tuple[object, ...], Kin] = {}
        self._recognised: dict[tuple[object, ...], tuple[Kin, Mapping[str, str]]] = {}
        self._kins_on: defaultdict[str, set[Kin]] = defaultdict(set)
        self._kins_of: defaultdict[Term | Owner | None, list[Kin]] = defaultdict(list)
        self._tallies_of: defaultdict[Term | Owner | None, list[Tally]] = defaultdict(list)
        self._tallies: dict[object, Tally] = {}
        if any(rules.attracts or rules.repels for pair in pairs for rules in pair):
            self._count_all()

    def count(self, pod: Pod, node: str, change: int) -> None:
        self.count_kin(self.kin_of(pod), node, change)

    def count_kin(self, kin: Kin, node: str, change: int) -> None:
        """The planner's innermost step, so nothing in it is a call."""
        if count := kin.nodes.get(node, 0) + change:
            kin.nodes[node] = count
            self._kins_on[node].add(kin)
        else:
            del kin.nodes[node]
            self._kins_on[node].remove(kin)
        if (replicas := kin.replicas) is not None:
            if count := replicas.get(node, 0) + change:
                replicas[node] = count
            else:
                replicas.pop(node)
        for tally in kin.tallies:
            if (domain := self.labels[node].get(tally.key)) is None:
                tally.unlabelled += change
            elif tally.nodes is None or node in tally.nodes:
                if count := tally.counts.get(domain, 0) + change:
                    tally.counts[domain] = count
                else:
                    del tally.counts[domain]

    def forget(self, node: str) -> list[tuple[Kin, int]]:
        """Returns what was on it."""
        self._count_all()
        held = [(kin, kin.nodes[node]) for kin in self._kins_on[node]]
        for kin, count in held:
            self.count_kin(kin, node, -count)
        del self._kins_on[node]
        return held

    def kin_of(self, pod: Pod) -> Kin:
        if (known := self._recognised.get(key := as_rules_see(pod))) is None:
            self._count_owner(pod.owner)
            candidates = self._terms.candidates(pod.namespace, pod.labels)
            terms = tuple(term for term in candidates if self._selects(term, pod))
            if (alike := (terms, *key[2:])) not in self._kins:
                self._kins[alike] = self._new_kin(pod, terms)
            known = self._recognised[key] = self._kins[alike], pod.labels
        return known[0]

    def terms_on(self, pod: Pod) -> frozenset[Term]:
        """Those, of any pod, that select this one."""
        return self.kin_of(pod).terms

    def is_under_required_rules(self, pod: Pod) -> bool:
        """Its own, or another pod's."""
        return bool(pod.required) or not self._required_terms.isdisjoint(self.terms_on(pod))

    def selected_by(self, term: Term) -> Counts:
        return (self._tallies.get(term) or self._kept(term, term, Tally(term.key))).counts

    def selected_by_all(self, terms: tuple[Term, ...], key: str) -> Counts:
        return (self._tallies.get((terms, key)) or self._kept((terms, key), terms[0], Tally(key, terms))).counts

    def staying(self, term: Term, nodes: Container[str] | None = None) -> Counts:
        """Less the pods that are terminating. A node may join or leave `nodes` only while none are counted on it."""
        name = term, id(nodes)
        return (self._tallies.get(name) or self._kept(name, term, Tally(term.key, (), False, nodes))).counts

    def replicas_by(self, owner: Owner, key: str) -> Tally:
        return self._tallies.get((owner, key)) or self._kept((owner, key), owner, Tally(key, terminating=False))

    def _kept(self, name: object, subject: Term | Owner, tally: Tally) -> Tally:
        """Counts it once, and from then on keeps it current."""
        self._count_all() if isinstance(subject, Term) else self._count_owner(subject)
        self._tallies[name] = tally
        self._tallies_of[subject].append(tally)
        for kin in self._kins_of[subject]:
            if kin.belongs_in(tally):
                kin.tallies.append(tally)
                for node, count in kin.nodes.items():
                    if (domain := self.labels[node].get(tally.key)) is None:
                        tally.unlabelled += count
                    elif tally.nodes is None or node in tally.nodes:
                        tally.counts[domain] = tally.counts.get(domain, 0) + count
        return tally

    def _count_all(self) -> None:
        for owner in list(self._uncounted):
            self._count_owner(owner)

    def _count_owner(self, owner: Owner | None) -> None:
        for pod, nodes in pods.alike if (pods := self._uncounted.pop(owner, None)) else ():
            kin, labels = self.kin_of(pod), self.labels
            for node, count in nodes.items():
                if node in labels:
                    self.count_kin(kin, node, count)

    def _new_kin(self, pod: Pod, terms: tuple[Term, ...]) -> Kin:
        replicas = None if pod.terminating else self.replicas[pod.owner]
        kin = Kin(frozenset(terms), terms, pod.terminating, bool(pod.required or pod.preferred or terms), replicas)
        for subject in (pod.owner, *terms):
            self._kins_of[subject].append(kin)
            kin.tallies += filter(kin.belongs_in, self._tallies_of.get(subject, ()))
        for rules, holders in ((pod.required, self.required), (pod.preferred, self.preferred)):
            for held, tallies in ((rules.attracts, holders.attracts), (rules.repels, holders.repels)):
                kin.tallies += [tallies.setdefault(term, Tally(term.key)) for term in held]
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
