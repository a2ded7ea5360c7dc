"""Pending pods as bare numbers, so that many orders can be tried. It keeps only an outline of their rules."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from eks_spot.model import keys
from eks_spot.model.pods import Pod, PodClass, Term
from eks_spot.model.resources import MIB, Resources, total
from eks_spot.scheduling.gates import as_gates_see
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout

# Beyond this many, lots of about the same size are joined.
_MOST_LOTS = 32
_COARSENESS = (1.1, 1.25, 1.5, 2, 4, 16)


class Lot(NamedTuple):
    """Pods that are alike."""

    requests: Resources
    pods: int
    groups: frozenset[str]
    """Those whose new nodes would take one."""
    per_node: int
    marks: int = 0
    """Bits for the host ports that they use, and for the anti-affinity terms that select them."""
    shuns: int = 0
    """The marks of other lots that they share no node with."""


def lots_of(pods: Iterable[Pod], layout: Layout, hosts: Sequence[Host]) -> list[Lot]:
    """`hosts` has a new node of each group that can grow, the best first. Pods that none takes are left out."""
    alike = defaultdict(list)
    for pod in pods:
        alike[pod.pod_class, pod.required, layout.census.terms_on(pod)].append(pod)
    samples = [(each[0], len(each)) for each in alike.values()]
    admitting: dict[PodClass, list[Host]] = {}
    levels: dict[Term, Counter[str]] = {}
    lots = []
    for (pod, count), (marks, shuns) in zip(samples, _feuds([pod for pod, _ in samples], layout), strict=True):
        asked = pod.pod_class
        if (seen := as_gates_see(asked)) not in admitting:
            admitting[seen] = [host for host in hosts if host.gate.admits(asked)]
        if asked.extras or asked.ports:
            roomy = [host for host in admitting[seen] if host.takes(asked)]
        else:
            roomy = [host for host in admitting[seen] if asked.requests.fits_in(host.free)]
        for share, takers in _shares(pod, count, roomy, layout, levels):
            if takers:
                per_node = min(share, _most_on_a_node(pod, takers, layout))
                lots.append(Lot(asked.requests, share, frozenset(each.name for each in takers), per_node, marks, shuns))
    for coarseness in _COARSENESS:
        if len(lots) > _MOST_LOTS:
            lots = _joined(lots, coarseness)
    return lots


def _feuds(pods: Sequence[Pod], layout: Layout) -> list[tuple[int, int]]:
    """Each one's marks, and those that it shuns."""
    shunned = [
        {*(term for term in pod.required.repels if term.key == keys.HOSTNAME_LABEL), *pod.pod_class.ports}
        for pod in pods
    ]
    causes = set[object]().union(*shunned)
    borne = [causes & {*layout.census.terms_on(pod), *pod.pod_class.ports} for pod in pods]
    parties = Counter(cause for own, others in zip(borne, shunned, strict=True) for cause in own | others)
    bits = {cause: 1 << place for place, cause in enumerate(cause for cause in parties if parties[cause] > 1)}
    return [
        (sum(bits.get(cause, 0) for cause in own), sum(bits.get(cause, 0) for cause in others))
        for own, others in zip(borne, shunned, strict=True)
    ]


def _own_limits(pod: Pod, layout: Layout) -> list[tuple[Term, int | None]]:
    """The rules that keep its replicas from each other, with the skew of those that are spreads."""
    rules = [*((term, None) for term in pod.required.repels), *((s.term, s.max_skew) for s in pod.required.spreads)]
    return [(term, skew) for term, skew in rules if term in layout.census.terms_on(pod)]


def _most_on_a_node(pod: Pod, hosts: Sequence[Host], layout: Layout) -> int:
    limits: list[float] = [skew or 1 for term, skew in _own_limits(pod, layout) if term.key == keys.HOSTNAME_LABEL]
    limits += [host.free_of(name) / amount for name, amount in pod.pod_class.extras for host in hosts]
    return 1 if pod.pod_class.ports else int(min([max(host.free.pods for host in hosts), *limits]))


def _shares(
    pod: Pod, count: int, hosts: Sequence[Host], layout: Layout, levels: dict[Term, Counter[str]]
) -> Iterator[tuple[int, Sequence[Host]]]:
    """How many may go where. A spread over zones is dealt out as it will end up, after the autoscaler's many loops."""
    if not layout.is_entangled(pod):
        yield count, hosts
        return
    allowance = layout.topology.passing_allowance(pod)
    open_now = [host for host in hosts if allowance.covers(host.labels)]
    term, skew = next((each for each in _own_limits(pod, layout) if each[0].key != keys.HOSTNAME_LABEL), (None, None))
    if term is None or count <= (skew or 1):
        yield count, open_now
        return
    domains = defaultdict(list)
    for host in hosts if skew else open_now:
        if term.key in host.labels:
            domains[host.labels[term.key]].append(host)
    level = levels.setdefault(term, Counter(layout.census.staying(term)))
    dealt = Counter[str]()
    for _ in range(count if skew and domains else min(count, len(domains))):
        lowest = min(domains, key=level.__getitem__)
        level[lowest] += 1
        dealt[lowest] += 1
    yield from ((share, domains[domain]) for domain, share in dealt.items())


def _joined(lots: Sequence[Lot], coarseness: float) -> list[Lot]:
    near: Mapping[object, list[Lot]] = defaultdict(list)
    for lot in lots:
        sizes = (round(math.log(amount + 1, coarseness)) for amount in (lot.requests.cpu, lot.requests.memory / MIB))
        near[lot.groups, lot.marks, lot.shuns, lot.per_node < lot.pods, lot.requests.gpus, *sizes].append(lot)
    joined = []
    for members in near.values():
        count = sum(lot.pods for lot in members)
        mean = Resources(*(amount // count for amount in total(lot.requests.times(lot.pods) for lot in members)))
        joined.append(members[0]._replace(requests=mean, pods=count, per_node=sum(lot.per_node for lot in members)))
    return joined
