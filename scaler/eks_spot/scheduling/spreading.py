"""Keeping a workload's replicas apart, and meeting its preferences, where that costs nothing.

Steering overrides the scheduler's own spreading, and first-fit would put all of them on one spot instance.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from eks_spot.model.pods import PodClass
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.packing import Hop, follow
from eks_spot.scheduling.preferences import discomfort, given_up

_TRIES = 4

_Change = dict[int, str]
"""Other nodes for some of a route's hops, by their index."""


def spread_out(layout: Layout, route: Sequence[Hop], names: Sequence[str]) -> list[Hop]:
    """The result has yet to be checked."""
    hops = _evened(layout, route, names)
    last_of = {hop.mover.pod.owner: index for index, hop in enumerate(hops) if _is_indifferent(hop)}
    arrivals = Counter((hop.mover.pod.owner, hop.node) for hop in hops)
    for owner, index in last_of.items():
        replicas, node = layout.census.replicas[owner], hops[index].node
        if not 1 < replicas.get(node, 0) + arrivals[owner, node] == sum(replicas.values()):
            continue
        with layout.trial():
            follow(layout, hops)
            changes = list(islice(_changes(layout, hops, index, names), _TRIES))
        for change in changes:
            changed = [Hop(hop.mover, change.get(place, hop.node)) for place, hop in enumerate(hops)]
            with layout.trial():
                if not follow(layout, changed)[1]:
                    hops = changed
                    break
    return hops


def _evened(layout: Layout, route: Sequence[Hop], names: Sequence[str]) -> list[Hop]:
    """Each pod with preferences goes where they are best met, of the nodes that the route leaves with room for it."""
    hops = list(route)
    if not any(hop.mover.has_preferences for hop in hops):
        return hops
    with layout.trial():
        _arrive(layout, hops)
        for index, (mover, node) in reversed(list(enumerate(route))):
            if mover.has_preferences:
                layout.count(pod := mover.successor, node, -1)
                here = discomfort(layout, pod, node)
                if given_up(mover.comfort, here):
                    places = {
                        name: discomfort(layout, pod, name)
                        for name in layout.feasible(pod, names)
                        if mover.runs_on(layout.hosts[name])
                    }
                    better = {node: here} | {name: each for name, each in places.items() if not given_up(here, each)}
                    hops[index] = Hop(mover, min(better, key=lambda name: sum(better[name].values())))
                if hops[index].node == node:
                    layout.count(pod, node, +1)
                else:
                    layout.place(pod, hops[index].node)
    return hops


def _arrive(layout: Layout, route: Sequence[Hop]) -> None:
    """Of the pods that no preference counts, only the room is taken."""
    terms = {term for hop in route for term in hop.mover.pod.preferred.terms()}
    others = defaultdict[str, list[PodClass]](list)
    for mover, node in route:
        if mover.has_preferences or (mover.entangled and not terms.isdisjoint(layout.census.terms_on(mover.pod))):
            mover.move(layout, node)
        else:
            others[node].append(mover.successor.pod_class)
    for node, classes in others.items():
        layout.reserve(node, *classes)


def _is_indifferent(hop: Hop) -> bool:
    """A pod with rules of its own has been placed by those."""
    return bool(hop.mover.pod.owner) and not (hop.mover.entangled or hop.mover.has_preferences)


def _is_huddled(layout: Layout, hop: Hop) -> bool:
    replicas = layout.census.replicas[hop.mover.pod.owner]
    return len(replicas) == 1 and replicas.get(hop.node, 0) > 1


def _changes(layout: Layout, hops: Sequence[Hop], index: int, names: Sequence[str]) -> Iterator[_Change]:
    """With the layout as it is after the route: another node with room, or another pod to trade places with."""
    hop = hops[index]
    if not _is_huddled(layout, hop):
        return
    home, asked = layout.hosts[hop.node], hop.mover.successor.pod_class
    welcoming = {name for name in names if name != home.name and not layout.hosts[name].gate.discouragements(asked)}
    yield from ({index: name} for name in names if name in welcoming and layout.hosts[name].takes(asked))
    for place, other in enumerate(hops):
        if other.node in welcoming and _is_indifferent(other):
            there, theirs = layout.hosts[other.node], other.mover.successor.pod_class
            replicas = layout.census.replicas[other.mover.pod.owner]
            if (
                asked.requests.fits_in(there.free.plus(theirs.requests))
                and theirs.requests.fits_in(home.free.plus(asked.requests))
                and not home.gate.discouragements(theirs)
                and not (replicas.keys() == {home.name, there.name} and replicas.get(there.name) == 1)
            ):
                yield {index: there.name, place: home.name}
