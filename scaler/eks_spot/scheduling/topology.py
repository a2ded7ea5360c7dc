"""Required pod affinity, anti-affinity and spread: where a pod may go, given where the others are."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from eks_spot.model.pods import Pod, PodClass, Spread
from eks_spot.model.resources import Resources
from eks_spot.scheduling.census import Census, Counts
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

    limits: list[tuple[str, Counts, int]]
    """Labels, each with the pods in its domains, and the most of them that a node's domain may have."""
    needed: list[tuple[str, Counts | None]]
    """Labels that a node must have, each with its allowed values if not all are."""

    def covers(self, labels: Mapping[str, str]) -> bool:
        for key, counts, most in self.limits:
            if key in labels and counts.get(labels[key], 0) > most:
                return False
        for key, values in self.needed:
            if key not in labels or not (values is None or labels[key] in values):
                return False
        return True

    def about(self, key: str) -> "Allowance":
        return Allowance(
            [each for each in self.limits if each[0] == key], [each for each in self.needed if each[0] == key]
        )


class Topology:
    def __init__(self, census: Census, gates: dict[str, Gate]) -> None:
        self.census, self.labels = census, census.labels
        self._gates = gates
        self._scopes: dict[_Scope, _Counted] = {}
        self._spreads: dict[tuple[Spread, tuple[Spread, ...], PodClass], tuple[Counts, _Counted]] = {}
        self._nodes_by: dict[str, dict[str | None, set[str]]] = {}

    def add_node(self, host: Host) -> None:
        self.labels[host.name], self._gates[host.name] = host.labels, host.gate
        for scope, counted in self._scopes.items():
            self._include(host.name, scope, counted)
        for key, domains in self._nodes_by.items():
            domains.setdefault(host.labels.get(key), set()).add(host.name)

    def remove_node(self, name: str) -> None:
        """One on which no pods are counted."""
        labels = self.labels.pop(name)
        del self._gates[name]
        for scope, counted in self._scopes.items():
            if name in counted.nodes:
                counted.nodes.remove(name)
                counted.domains[domain := labels[scope.key]] -= 1
                if not counted.domains[domain]:
                    counted.domains.pop(domain)
        for key, domains in self._nodes_by.items():
            domains[labels.get(key)].remove(name)
            if not domains[labels.get(key)]:
                del domains[labels.get(key)]

    def change_gate(self, host: Host) -> None:
        """Its new taints may take it, and its pods, out of a spread's count or into it."""
        name = host.name
        if all(scope.covers(host.labels, host.gate) == (name in each.nodes) for scope, each in self._scopes.items()):
            self._gates[name] = host.gate
            return
        held = self.census.forget(name)
        self.remove_node(name)
        self.add_node(host)
        for kin, count in held:
            self.census.count_kin(kin, name, count)

    def allowance(self, pod: Pod) -> Allowance:
        """It stays as it is when the layout changes."""
        limits, needed = self.passing_allowance(pod)
        return Allowance(
            [(key, dict(counts), most) for key, counts, most in limits],
            [(key, None if values is None else dict(values)) for key, values in needed],
        )

    def passing_allowance(self, pod: Pod) -> Allowance:
        """Copies nothing, and holds only until the layout next changes."""
        census, rules = self.census, pod.required
        selecting = census.kin_of(pod).terms
        limits: list[tuple[str, Counts, int]] = []
        needed: list[tuple[str, Counts | None]] = []
        for term in rules.repels:
            limits.append((term.key, census.selected_by(term), 0))  # noqa: PERF401 (mostly of one or none)
        for term in selecting:
            if holders := census.required.repels.get(term):
                limits.append((term.key, holders.counts, 0))  # noqa: PERF401
        if rules.attracts:
            domains = [(term.key, census.selected_by_all(rules.attracts, term.key)) for term in rules.attracts]
            # The first of a set of pods that ask for each other may go anywhere.
            first = selecting.issuperset(rules.attracts) and not any(counts for _, counts in domains)
            needed += [(key, None if first else counts) for key, counts in domains]
        for spread in rules.spreads:
            counts, counted = self._spread(spread, rules.spreads, pod.pod_class)
            everywhere = counts and len(counts) == len(counted.domains) >= spread.min_domains
            most = spread.max_skew + (min(counts.values()) if everywhere else 0) - (spread.term in selecting)
            limits.append((spread.term.key, counts, most if most > 0 else 0))
            needed.append((spread.term.key, None))
        return Allowance(limits, needed)

    def nodes_within(self, allowance: Allowance) -> Iterator[str]:
        """In no order. It passes over whole domains of the coarsest label that the rules name."""
        every_key = [key for key, _, _ in allowance.limits] + [key for key, _ in allowance.needed]
        named = {key: self._domains(key) for key in every_key}
        if not named:
            yield from self.labels
            return
        key = min(named, key=lambda key: len(named[key]))
        coarse = allowance.about(key)
        for domain, names in named[key].items():
            if coarse.covers({} if domain is None else {key: domain}):
                yield from (name for name in names if allowance.covers(self.labels[name]))

    def spread_counts(self, spread: Spread, among: tuple[Spread, ...], pod: PodClass) -> Counts:
        return self._spread(spread, among, pod)[0]

    def _spread(self, spread: Spread, among: tuple[Spread, ...], pod: PodClass) -> tuple[Counts, _Counted]:
        if (known := self._spreads.get((spread, among, pod))) is None:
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
            counted = self._scopes[scope]
            # Here alone, an empty selector selects nothing.
            counts = self.census.staying(spread.term, counted.nodes) if spread.term.selector else {}
            known = self._spreads[spread, among, pod] = counts, counted
        return known

    def _domains(self, key: str) -> Mapping[str | None, set[str]]:
        if key not in self._nodes_by:
            domains = self._nodes_by[key] = {}
            for name, labels in self.labels.items():
                domains.setdefault(labels.get(key), set()).add(name)
        return self._nodes_by[key]

    def _include(self, name: str, scope: _Scope, counted: _Counted) -> None:
        if scope.covers(self.labels[name], self._gates[name]):
            counted.nodes.add(name)
            counted.domains[self.labels[name][scope.key]] += 1
