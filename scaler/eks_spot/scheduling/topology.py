"""Required pod affinity, anti-affinity and spread: where a pod may go, given where the others are."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from eks_spot.model.pods import Pod, PodClass, Spread, Term
from eks_spot.model.resources import Resources
from eks_spot.scheduling.census import Census, by_domain
from eks_spot.scheduling.gates import Gate
from eks_spot.scheduling.hosts import Host


class _Scope(NamedTuple):
    """Which nodes a spread counts."""

    key: str
    every_key: frozenset[str]
    selecting: PodClass | None
    tolerating: PodClass | None

    def covers(self, labels: Mapping[str, str], gate: Gate) -> bool:
        return (
            self.every_key <= labels.keys()
            and (self.selecting is None or gate.is_selected_by(self.selecting))
            and (self.tolerating is None or gate.is_tolerated_by(self.tolerating))
        )


@dataclass(slots=True)
class _Counted:
    nodes: set[str] = field(default_factory=set)
    domains: Counter[str] = field(default_factory=Counter)
    """How many of the nodes each has."""


class Allowance(NamedTuple):
    """One pod's rules, worked out for the present moment."""

    barred: list[tuple[str, Mapping[str, object]]]
    """Labels, each with the values that a node may not have."""
    needed: list[tuple[str, Mapping[str, object] | None]]
    """Labels that a node must have, each with its allowed values if not all are."""

    def covers(self, labels: Mapping[str, str]) -> bool:
        return not any(labels.get(key) in values for key, values in self.barred) and all(
            key in labels and (values is None or labels[key] in values) for key, values in self.needed
        )


class Topology:
    def __init__(self, census: Census) -> None:
        self.census = census
        self.labels: dict[str, Mapping[str, str]] = {}
        self._gates: dict[str, Gate] = {}
        self._scopes: dict[_Scope, _Counted] = {}
        self._scope_of: dict[tuple[Spread, tuple[Spread, ...], PodClass], _Counted] = {}

    def add_node(self, host: Host) -> None:
        self.labels[host.name], self._gates[host.name] = host.labels, host.gate
        for scope, counted in self._scopes.items():
            self._include(host.name, scope, counted)

    def remove_node(self, name: str) -> None:
        for scope, counted in self._scopes.items():
            if name in counted.nodes:
                counted.nodes.remove(name)
                counted.domains -= Counter([self.labels[name][scope.key]])
        del self.labels[name], self._gates[name]

    def allowance(self, pod: Pod) -> Allowance:
        census, rules = self.census, pod.required
        selecting = census.terms_on(pod)
        found = Allowance([(term.key, self.pods_by_domain(term)) for term in rules.repels], [])
        for term in selecting:
            if holders := census.required.repels.get(term):
                found.barred.append((term.key, by_domain(holders.items(), term.key, self.labels)))
        if rules.attracts:
            partners = list(census.selected_by(*rules.attracts))
            domains = [(term.key, by_domain(partners, term.key, self.labels)) for term in rules.attracts]
            # The first of a set of pods that ask for each other may go anywhere.
            first = selecting.issuperset(rules.attracts) and not any(counts for _, counts in domains)
            found.needed.extend((key, None if first else counts) for key, counts in domains)
        for spread in rules.spreads:
            self._add_spread(found, spread, pod, own=spread.term in selecting)
        return found

    def pods_by_domain(self, term: Term) -> Counter[str]:
        return by_domain(self.census.selected_by(term), term.key, self.labels)

    def spread_counts(self, spread: Spread, among: tuple[Spread, ...], pod: PodClass) -> Counter[str]:
        # Here alone, an empty selector selects nothing.
        held: Iterable[tuple[str, int]] = self.census.selected_by(spread.term, terminating=False)
        nodes = self._counted(spread, among, pod).nodes if spread.term.selector else set()
        return by_domain((each for each in held if each[0] in nodes), spread.term.key, self.labels)

    def _add_spread(self, found: Allowance, spread: Spread, pod: Pod, own: bool) -> None:
        counts = self.spread_counts(spread, pod.required.spreads, pod.pod_class)
        domains = len(self._counted(spread, pod.required.spreads, pod.pod_class).domains)
        fewest = min(counts.values()) if len(counts) == domains >= max(spread.min_domains, 1) else 0
        full = {domain: count for domain, count in counts.items() if count + own - fewest > spread.max_skew}
        found.needed.append((spread.term.key, None))
        found.barred.append((spread.term.key, full))

    def _counted(self, spread: Spread, among: tuple[Spread, ...], pod: PodClass) -> _Counted:
        if (counted := self._scope_of.get((spread, among, pod))) is None:
            # Most workloads differ in nothing that matters here, and share one.
            scope = _Scope(
                spread.term.key,
                frozenset(each.term.key for each in among),
                PodClass(Resources(), node_terms=pod.node_terms) if spread.honours_affinity else None,
                PodClass(Resources(), tolerations=pod.tolerations) if spread.honours_taints else None,
            )
            if scope not in self._scopes:
                self._scopes[scope] = _Counted()
                for name in self.labels:
                    self._include(name, scope, self._scopes[scope])
            counted = self._scope_of[spread, among, pod] = self._scopes[scope]
        return counted

    def _include(self, name: str, scope: _Scope, counted: _Counted) -> None:
        if scope.covers(self.labels[name], self._gates[name]):
            counted.nodes.add(name)
            counted.domains[self.labels[name][scope.key]] += 1
