"""What the rules between pods keep true through any number of moves."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.pods import Pod, PodClass, Spread, Term, in_both
from eks_spot.model.selectors import selecting, selects
from eks_spot.model.snapshot import Snapshot


def kept_apart_by(pods: Sequence[Pod]) -> list[Term | None]:
    """For each, a rule that lets no two pods that have it share a node. One that is already broken may stay so."""
    terms = [next(_against_its_like(pod), None) if pod.required.repels else None for pod in pods]
    together = Counter((term, pod.node) for term, pod in zip(terms, pods, strict=True) if term)
    broken = {term for (term, _), count in together.items() if count > 1}
    return [None if term in broken else term for term in terms]


def held_to_zones(pods: Sequence[Pod], snapshot: Snapshot) -> list[PodClass]:
    """Each one's class, narrowed to its zone if some pod just like it will always be there.

    Under a skew of 1 a pod can only go to a zone with the fewest, so no zone ever has fewer than the fewest now.
    """
    classes = [pod.pod_class for pod in pods]
    bearers: dict[Spread, list[int]] = defaultdict(list)
    for number, pod in enumerate(pods):
        if spread := next(filter(_is_even_over_zones, pod.required.spreads), None):
            bearers[spread].append(number)
    nodes = snapshot.cluster.node_named
    zones = {node.labels[keys.ZONE_LABEL] for node in nodes.values() if keys.ZONE_LABEL in node.labels}
    zones.update(*(group.zones for group in snapshot.groups))
    selected = _selected_by([spread.term for spread in bearers], snapshot.cluster.pods)
    for spread, numbers in bearers.items():
        if selected[spread.term] != len(numbers) or not _all_count([pods[each] for each in numbers], spread, snapshot):
            continue
        by_zone: dict[str, list[int]] = {zone: [] for zone in zones}
        for number in numbers:
            by_zone[nodes[pods[number].node].labels[keys.ZONE_LABEL]].append(number)
        fewest, asked = min(map(len, by_zone.values())), classes[numbers[0]]
        for zone, there in by_zone.items():
            held = replace(asked, node_terms=in_both(asked.node_terms, (selecting({keys.ZONE_LABEL: zone}),)))
            for number in there[:fewest]:
                classes[number] = held
    return classes


def _against_its_like(pod: Pod) -> Iterator[Term]:
    return (term for term in pod.required.repels if term.key == keys.HOSTNAME_LABEL and _selects(term, pod))


def _is_even_over_zones(spread: Spread) -> bool:
    """One that honours taints stops counting a node as it is drained, and with it perhaps the zone."""
    return spread.term.key == keys.ZONE_LABEL and spread.max_skew == 1 and not spread.honours_taints


def _all_count(pods: Sequence[Pod], spread: Spread, snapshot: Snapshot) -> bool:
    """Whether they are replicas that the spread counts where they are, and that leave before their successors come."""
    first, workload = pods[0], snapshot.cluster.workload_of.get(pods[0].owner)
    needed = {each.term.key for each in first.required.spreads}
    node_labels = (snapshot.cluster.node_named[name].labels for name in {pod.node for pod in pods})
    return (
        (workload is None or workload.replicas > 1)
        and all(
            (pod.owner, pod.pod_class, pod.required) == (first.owner, first.pod_class, first.required)
            and _selects(spread.term, pod)
            for pod in pods
        )
        and all(
            needed <= labels.keys() and any(selects(term, labels) for term in terms)
            for terms in [snapshot.cluster.successor_of(first).pod_class.node_terms]
            for labels in node_labels
        )
    )


def _selected_by(terms: Sequence[Term], pods: Sequence[Pod]) -> Counter[Term]:
    """How many each selects. One that names no label's value is not looked at."""
    by_label: dict[tuple[str, str], list[Term]] = defaultdict(list)
    for term in dict.fromkeys(terms):
        if named := next((each for each in term.selector if each.operator == "In"), None):
            for value in set(named.values):
                by_label[named.key, value].append(term)
    return Counter(
        term
        for pod in (pods if by_label else ())
        for label in pod.labels.items()
        for term in by_label.get(label, ())
        if _selects(term, pod)
    )


def _selects(term: Term, pod: Pod) -> bool:
    return pod.namespace in term.namespaces and selects(term.selector, pod.labels)
