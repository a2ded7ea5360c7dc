"""Where kube-scheduler puts a pod when several nodes could take it. Image locality is left out."""

import math
from collections.abc import Container, Sequence
from enum import Enum, auto

from eks_spot.model import keys
from eks_spot.model.cluster import MARK_TAINTS, Mark
from eks_spot.model.pods import Pod, PodClass
from eks_spot.model.selectors import selects
from eks_spot.scheduling.census import Counts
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


Pull = tuple[str, int, Counts]
"""A label, what each pod in a node's domain adds to the node's appeal, and those pods."""


def choose(layout: Layout, pod: Pod, names: Sequence[str], scoring: Scoring, avoided: Container[str]) -> str | None:
    """The node for a pod that is on none. Of equals the scheduler picks any; this picks the first."""
    return choices(layout, pod, names, avoided)[scoring]


def choices(layout: Layout, pod: Pod, names: Sequence[str], avoided: Container[str]) -> dict[Scoring, str | None]:
    """Under each scoring."""
    hosts = [layout.hosts[name] for name in layout.feasible(pod, names)]
    if len(hosts) < 2:
        return dict.fromkeys(Scoring, hosts[0].name if hosts else None)
    asked, heeds = pod.pod_class, heeds_steering(pod.pod_class)
    taints = _of_highest([host.gate.discouragements(asked) + (heeds and host.name in avoided) for host in hosts])
    likings = _of_highest([liking(pod, host) for host in hosts]) if pod.preferred_nodes else [0] * len(hosts)
    if_least, if_most = [], []
    for host, tainted, liked, spread, company in zip(
        hosts, taints, likings, _spread(layout, pod, hosts), _company(layout, pod, hosts), strict=True
    ):
        cpu, memory = shares_used(asked, host)
        used, balance = (cpu + memory) / 2, 1 - abs(cpu - memory) / 2
        rules, penalty = _RULE_WEIGHT * (liked + spread + company), _TAINT_WEIGHT * tainted
        if_least.append(balance + (1 - used) + rules - penalty)
        if_most.append(balance + used + rules - penalty)
    return {
        Scoring.LEAST_ALLOCATED: hosts[if_least.index(max(if_least))].name,
        Scoring.MOST_ALLOCATED: hosts[if_most.index(max(if_most))].name,
    }


def heeds_steering(pod: PodClass) -> bool:
    return not tolerates(pod, MARK_TAINTS[Mark.AVOIDED])


def shares_used(pod: PodClass, host: Host) -> tuple[float, float]:
    """Of its CPU and memory, once it has the pod."""
    asked, free, whole = pod.requests, host.free, host.allocatable
    return 1 - (free.cpu - asked.cpu) / (whole.cpu or 1), 1 - (free.memory - asked.memory) / (whole.memory or 1)


def liking(pod: Pod, host: Host) -> int:
    return sum(weight for weight, term in pod.preferred_nodes if selects(term, host.labels))


def pulls_on(layout: Layout, pod: Pod) -> list[Pull]:
    """Preferred affinity and anti-affinity: the pod's own, and that of the pods which are there."""
    census = layout.census
    pulls: list[Pull] = [(term.key, term.weight, census.selected_by(term)) for term in pod.preferred.attracts]
    pulls += [(term.key, -term.weight, census.selected_by(term)) for term in pod.preferred.repels]
    for term in census.terms_on(pod):
        theirs = (term.weight, census.preferred.attracts), (-term.weight, census.preferred.repels)
        for weight, holders in (*theirs, (1, census.required.attracts)):
            if term in holders:
                pulls.append((term.key, weight, holders[term].counts))
    return pulls


def _spread(layout: Layout, pod: Pod, hosts: Sequence[Host]) -> list[float]:
    topology, soft = layout.topology, pod.preferred.spreads
    spreads = [(each.term.key, each.max_skew, topology.spread_counts(each, soft, pod.pod_class)) for each in soft]
    if pod.owner and not soft and not pod.required.spreads:
        spreads = [
            (key, skew, layout.census.replicas_by(pod.owner, key).counts) for key, skew in _DEFAULT_SKEWS.items()
        ]
    crowding = [0.0] * len(hosts)
    for key, skew, counts in spreads:
        domains = [host.labels.get(key, "") for host in hosts]
        weight = math.log(len(set(domains)) + 2)
        crowding = [
            so_far + counts.get(domain, 0) * weight + skew - 1 for so_far, domain in zip(crowding, domains, strict=True)
        ]
    least, most = min(crowding), max(crowding)
    return [(most + least - each) / most if most else 1 for each in crowding]


def _company(layout: Layout, pod: Pod, hosts: Sequence[Host]) -> list[float]:
    sums = [0] * len(hosts)
    for key, weight, counts in pulls_on(layout, pod):
        sums = [
            so_far + weight * counts.get(host.labels.get(key, ""), 0) for so_far, host in zip(sums, hosts, strict=True)
        ]
    least = min(sums)
    return _of_highest([each - least for each in sums])


def _of_highest(amounts: Sequence[int]) -> list[float]:
    highest = max(amounts) or 1
    return [amount / highest for amount in amounts]
