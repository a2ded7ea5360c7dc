"""Routes: which pod goes to which node, in the order in which they can be moved."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from eks_spot.model.pods import Pod
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover

SLOT_SIZE = 0.01
"""A pod with no requests still takes a slot, which counts as this much of a vCPU."""


class Hop(NamedTuple):
    mover: Mover
    node: str


def hardest_first(movers: Iterable[Mover]) -> list[Mover]:
    """The most constrained, then the largest. No pod's name comes into it, as a replacement has another."""

    def difficulty(mover: Mover) -> tuple[object, ...]:
        asked = mover.successor.pod_class
        choosy = any(asked.node_terms) or bool(asked.ports or asked.extras)
        return not mover.entangled, not choosy, -asked.requests.size, mover.pod.owner or ()

    return sorted(movers, key=difficulty)


def fill(layout: Layout, name: str, movers: Sequence[Mover], *, fussy: bool = False) -> tuple[list[Hop], list[Mover]]:
    """Moves to one node all that it takes, in order. Returns those, and the rest."""
    hops: list[Hop] = []
    rest = [mover for mover in movers if mover.entangled]
    while rest:
        waiting, rest = len(rest), _pass(layout, name, rest, hops, fussy)
        # One pod's arrival can let in another that needs it near.
        if len(rest) == waiting or not any(each.pod.required.attracts or each.pod.preferred.attracts for each in rest):
            break
    return hops, rest + _pass(layout, name, [mover for mover in movers if not mover.entangled], hops, fussy)


def pack(
    layout: Layout, names: Sequence[str], movers: Sequence[Mover], *, fussy: bool = False
) -> tuple[list[Hop], list[Mover]]:
    """First-fit, a node at a time. Preferences are only given up for pods that would otherwise be left over."""
    route: list[Hop] = []
    rest = list(movers)
    for fussy_now in dict.fromkeys([True, fussy]):
        while rest:
            before = len(route)
            for name in names:
                hops, rest = fill(layout, name, rest, fussy=fussy_now)
                route += hops
                if not rest:
                    break
            # Under a spread, a pod in one zone makes room for the next in another.
            if len(route) == before or not any(mover.entangled for mover in rest):
                break
    return route, rest


def follow(
    layout: Layout, route: Iterable[Hop], allowed: Callable[[Mover, Layout, str], bool] = Mover.may_land
) -> tuple[list[Hop], list[Hop]]:
    """Makes the hops that can still be made. Returns those, and the others."""
    made, rest = [], []
    for hop in route:
        if hop.node in layout.hosts and allowed(hop.mover, layout, hop.node):
            hop.mover.move(layout, hop.node)
            made.append(hop)
        else:
            rest.append(hop)
    return made, rest


def follow_in_any_order(
    layout: Layout, route: Iterable[Hop], allowed: Callable[[Mover, Layout, str], bool] = Mover.may_land
) -> tuple[list[Hop], list[Mover]]:
    """A hop that a rule refuses may hold after others. Returns those made, and the pods of the rest."""
    made, rest = follow(layout, route, allowed)
    more = made
    while more and rest:
        more, rest = follow(layout, rest, allowed)
        made = made + more
    return made, [hop.mover for hop in rest]


def mended(layout: Layout, route: Sequence[Hop], strays: Sequence[Mover], names: Sequence[str]) -> list[Hop] | None:
    """A route for all these pods over these nodes, as close to the given one as can be. The layout is left as it is."""
    open_names = set(names)
    with layout.trial():
        made, rest = follow_in_any_order(layout, [hop for hop in route if hop.node in open_names])
        rest += [*strays, *(hop.mover for hop in route if hop.node not in open_names)]
        more, rest = pack(layout, names, hardest_first(rest))
    if not rest:
        return made + more
    with layout.trial():
        afresh, rest = pack(layout, names, hardest_first([*strays, *(hop.mover for hop in route)]))
    return None if rest else afresh


def size_of(pods: Iterable[Pod]) -> float:
    return sum(max(pod.pod_class.requests.size, SLOT_SIZE) for pod in pods)


def _pass(layout: Layout, name: str, movers: Sequence[Mover], hops: list[Hop], fussy: bool) -> list[Mover]:
    """Replicas come in a row, and what refuses one refuses the next."""
    rest = []
    too_big, refused = None, set[object]()
    for mover in movers:
        asked = mover.successor.pod_class
        if asked is too_big or not layout.hosts[name].takes(asked):
            too_big = asked
            rest.append(mover)
        elif mover.likeness not in refused and mover.fits(layout, name, fussy=fussy):
            mover.move(layout, name)
            hops.append(Hop(mover, name))
        else:
            refused.add(mover.likeness)
            rest.append(mover)
    return rest
