"""Where kube-scheduler puts a pod when several nodes could take it. Image locality is left out."""

import math
from collections import Counter
from collections.abc import Container, Sequence
from enum import Enum, auto

from eks_spot.model import keys
from eks_spot.model.cluster import MARK_TAINTS, Mark
from eks_spot.model.pods import Pod, PodClass
from eks_spot.model.selectors import selects
from eks_spot.scheduling.census import by_domain
from eks_spot.scheduling.gates import tolerates
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout

_TAINT_WEIGHT, _RULE_WEIGHT = 3, 2
_DEFAULT_SKEWS = {keys.HOSTNAME_LABEL: 3, keys.ZONE_LABEL: 5}
"""The soft spread of replicas that have none of their own."""


class Scoring(Enum):
    LEAST_ALLOCATED = auto()
    """The scheduler's default."""
    MOST_ALLOCATED = auto()


def choose(layout: Layout, pod: Pod, names: Sequence[str], scoring: Scoring, avoided: Container[str]) -> str | None:
    """The node for a pod that is on none. Of equals the scheduler picks any; this picks the first."""
    hosts = [layout.hosts[name] for name in layout.feasible(pod, names)]
    if len(hosts) < 2:
        return hosts[0].name if hosts else None
    heeds = not tolerates(pod.pod_class, MARK_TAINTS[Mark.AVOIDED])
    taints = [host.gate.discouragements(pod.pod_class) + (heeds and host.name in avoided) for host in hosts]
    liking = [sum(weight for weight, term in pod.preferred_nodes if selects(term, host.labels)) for host in hosts]
    by_rules = zip(_of_highest(liking), _spread(layout, pod, hosts), _company(layout, pod, hosts), strict=True)
    scores = [
        _by_resources(pod.pod_class, host, scoring) + _RULE_WEIGHT * sum(rules) - _TAINT_WEIGHT * tainted
        for host, rules, tainted in zip(hosts, by_rules, _of_highest(taints), strict=True)
    ]
    return hosts[scores.index(max(scores))].name


def _by_resources(pod: PodClass, host: Host, scoring: Scoring) -> float:
    cpu = 1 - (host.free.cpu - pod.requests.cpu) / max(host.allocatable.cpu, 1)
    memory = 1 - (host.free.memory - pod.requests.memory) / max(host.allocatable.memory, 1)
    used = (cpu + memory) / 2
    balance = 1 - abs(cpu - memory) / 2
    return balance + (used if scoring is Scoring.MOST_ALLOCATED else 1 - used)


def _spread(layout: Layout, pod: Pod, hosts: Sequence[Host]) -> list[float]:
    topology, soft = layout.topology, pod.preferred.spreads
    spreads = [(each.term.key, each.max_skew, topology.spread_counts(each, soft, pod.pod_class)) for each in soft]
    if pod.owner and not soft and not pod.required.spreads:
        replicas = layout.census.replicas[pod.owner].items()
        spreads = [(key, skew, by_domain(replicas, key, topology.labels)) for key, skew in _DEFAULT_SKEWS.items()]
    crowding = [0.0] * len(hosts)
    for key, skew, counts in spreads:
        domains = [host.labels.get(key, "") for host in hosts]
        weight = math.log(len(set(domains)) + 2)
        crowding = [
            so_far + counts[domain] * weight + skew - 1 for so_far, domain in zip(crowding, domains, strict=True)
        ]
    least, most = min(crowding), max(crowding)
    return [(most + least - each) / most if most else 1 for each in crowding]


def _company(layout: Layout, pod: Pod, hosts: Sequence[Host]) -> list[float]:
    """Preferred affinity and anti-affinity: the pod's own, and that of the pods which are there."""
    census, topology = layout.census, layout.topology
    pulls: list[tuple[str, int, Counter[str]]] = [
        (term.key, sign * term.weight, topology.pods_by_domain(term))
        for sign, terms in ((1, pod.preferred.attracts), (-1, pod.preferred.repels))
        for term in terms
    ]
    for term in census.terms_on(pod):
        theirs = [(term.weight, census.preferred.attracts), (-term.weight, census.preferred.repels)]
        for weight, holders in (*theirs, (1, census.required.attracts)):
            if term in holders:
                pulls.append((term.key, weight, by_domain(holders[term].items(), term.key, topology.labels)))
    if not pulls:
        return [0] * len(hosts)
    sums = [sum(weight * counts[host.labels.get(key, "")] for key, weight, counts in pulls) for host in hosts]
    least = min(sums)
    return _of_highest([each - least for each in sums])


def _of_highest(amounts: Sequence[int]) -> list[float]:
    highest = max(amounts) or 1
    return [amount / highest for amount in amounts]
