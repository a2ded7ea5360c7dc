"""Keeping a workload's replicas on more than one node, where that costs nothing.

Steering overrides the scheduler's own spreading, and first-fit would put all of them on one spot instance.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.packing import Hop, follow

_TRIES = 4

_Change = dict[int, str]
"""Other nodes for some of a route's hops, by their index."""


def spread_out(layout: Layout, route: Sequence[Hop], names: Sequence[str]) -> list[Hop]:
    hops = list(route)
    last_of = {hop.mover.pod.owner: index for index, hop in enumerate(hops) if _is_indifferent(hop)}
    with layout.trial():
        follow(layout, hops)
        huddled = [index for index in last_of.values() if _is_huddled(layout, hops[index])]
    for index in huddled:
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


def _is_indifferent(hop: Hop) -> bool:
    """A pod with rules of its own has been placed by those."""
    return bool(hop.mover.pod.owner) and not (hop.mover.entangled or hop.mover.has_preferences)


def _is_huddled(layout: Layout, hop: Hop) -> bool:
    replicas = layout.census.replicas[hop.mover.pod.owner]
    return len(replicas) == 1 and replicas[hop.node] > 1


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
                and not (replicas.keys() == {home.name, there.name} and replicas[there.name] == 1)
            ):
                yield {index: there.name, place: home.name}
