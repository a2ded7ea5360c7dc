"""Required pod affinity, anti-affinity and spread: where a pod may go, given where the others are."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Pod, PodClass, Spread, Term
from eks_spot.scheduling.hosts import Gate, Host


class _Site(NamedTuple):
    labels: Mapping[str, str]
    gate: Gate


class Topology:
    """The cluster's nodes and their pods, with any that a packing has added."""

    def __init__(self, sites: Iterable[_Site], placed: Iterable[tuple[Pod, Mapping[str, str]]]) -> None:
        self._sites, self._placed = list(sites), list(placed)
        self._counts: dict[Term, Counter[str]] = {}
        self._domains: dict[tuple[Spread, PodClass], set[str]] = {}
        self._barred: dict[Term, set[str]] = {}
        for pod, labels in self._placed:
            self._bar(pod, labels)

    @staticmethod
    def of(cluster: Cluster) -> "Topology":
        sites = {node.name: _site(node.name, node.labels, Gate([node.labels], node.taints)) for node in cluster.nodes}
        return Topology(sites.values(), ((pod, sites[pod.node].labels) for pod in cluster.pods if pod.node in sites))

    def copy(self) -> "Topology":
        copied = Topology(self._sites, ())
        copied._placed = list(self._placed)
        copied._counts = {term: counts.copy() for term, counts in self._counts.items()}
        copied._domains = {key: domains.copy() for key, domains in self._domains.items()}
        copied._barred = {term: domains.copy() for term, domains in self._barred.items()}
        return copied

    def add_node(self, host: Host) -> Mapping[str, str]:
        """A node that is yet to be launched. Returns its labels."""
        self._sites.append(site := _site(f"new/{len(self._sites)}", host.gate.labels, host.gate))
        for (spread, pod_class), domains in self._domains.items():
            domains |= _domains_among([site], spread, pod_class)
        return site.labels

    def place(self, pod: Pod, labels: Mapping[str, str]) -> None:
        self._placed.append((pod, labels))
        self._bar(pod, labels)
        for term, counts in self._counts.items():
            if term.key in labels and term.pods.selects(pod):
                counts[labels[term.key]] += 1

    def allows(self, pod: Pod, labels: Mapping[str, str]) -> bool:
        return (
            not any(labels.get(term.key) in barred and term.pods.selects(pod) for term, barred in self._barred.items())
            and not any(labels.get(term.key) in self._count(term) for term in pod.repels)
            and self._is_near(pod, labels)
            and all(self._is_even(pod, spread, labels) for spread in pod.spreads)
        )

    def _is_near(self, pod: Pod, labels: Mapping[str, str]) -> bool:
        if any(term.key not in labels for term in pod.attracts):
            return False
        # The first of a set of pods that ask for each other may go anywhere.
        first = all(term.pods.selects(pod) and not self._count(term) for term in pod.attracts)
        return first or all(labels[term.key] in self._count(term) for term in pod.attracts)

    def _is_even(self, pod: Pod, spread: Spread, labels: Mapping[str, str]) -> bool:
        key, counts = spread.term.key, self._count(spread.term)
        if key not in labels:
            return False
        if (domains := self._domains.get((spread, pod.pod_class))) is None:
            domains = self._domains[spread, pod.pod_class] = _domains_among(self._sites, spread, pod.pod_class)
        fewest = min(counts[domain] for domain in domains) if len(domains) >= max(spread.min_domains, 1) else 0
        return counts[labels[key]] + spread.term.pods.selects(pod) - fewest <= spread.max_skew

    def _count(self, term: Term) -> Counter[str]:
        """How many of the term's pods each domain holds."""
        if term not in self._counts:
            held = (labels for pod, labels in self._placed if term.key in labels and term.pods.selects(pod))
            self._counts[term] = Counter(labels[term.key] for labels in held)
        return self._counts[term]

    def _bar(self, pod: Pod, labels: Mapping[str, str]) -> None:
        for term in pod.repels:
            if term.key in labels:
                self._barred.setdefault(term, set()).add(labels[term.key])


def matters_to(pods: Sequence[Pod], cluster: Cluster) -> bool:
    """Most pods have no such rule, and are packed without the cost of looking."""
    repulsions = {term for pod in cluster.pods for term in pod.repels}
    return any(pod.topology_rule or any(term.pods.selects(pod) for term in repulsions) for pod in pods)


def _site(name: str, labels: Mapping[str, str], gate: Gate) -> _Site:
    return _Site({keys.HOSTNAME_LABEL: name, **labels}, gate)


def _domains_among(sites: Iterable[_Site], spread: Spread, pod: PodClass) -> set[str]:
    return {
        site.labels[spread.term.key]
        for site in sites
        if spread.term.key in site.labels
        and (not spread.honours_affinity or site.gate.is_selected_by(pod))
        and (not spread.honours_taints or site.gate.is_tolerated_by(pod))
    }
