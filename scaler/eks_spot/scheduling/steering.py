"""Getting the scheduler to follow a route.

No pod is bound by us, and no node that stays is closed. Every node that could take one of the pods gets a
PreferNoSchedule taint, and only the next pod's destination is let off it. That outweighs the scheduler's usual scores,
but not always a pod's own preferences, so a route is rehearsed before it is trusted.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from eks_spot.model.pods import Pod, PodClass
from eks_spot.scheduling.gates import as_gates_see
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.packing import Hop, mended
from eks_spot.scheduling.rivals import Rivals
from eks_spot.scheduling.scoring import Scoring

MOST_AVOIDED = 120
"""Past 100 feasible nodes the scheduler scores only a sample, which may lack the destination. More buy little."""


def to_avoid(layout: Layout, route: Sequence[Hop], names: Sequence[str]) -> list[str]:
    """The route's own destinations, then the emptiest of the others, which later moves are likeliest to remove."""
    destinations = dict.fromkeys(hop.node for hop in route)
    classes = _least_demanding(hop.mover.successor.pod_class for hop in route)
    hosts = [layout.hosts[name] for name in names if name not in destinations]
    rivals = sorted((host for host in hosts if any(map(host.takes, classes))), key=lambda host: -host.free.size)
    every = [*destinations, *(host.name for host in rivals[: max(0, MOST_AVOIDED - len(destinations))])]
    return every if len(every) > 1 else []


class Rehearsal(NamedTuple):
    landed: list[Hop]
    given_up: list[tuple[Pod, str]]
    """Each pod's preferences that its new node meets less well."""


def rehearse(layout: Layout, route: Sequence[Hop], names: Sequence[str]) -> Rehearsal | None:
    """Where the pods land under the default scoring, unless either scoring would leave one without a node.

    Only the avoided nodes vie for a pod: one that strays to any other takes no room from the route.
    """
    rivals = Rivals(layout, names, to_avoid(layout, route, names))
    usual, alike = _carry_out(layout, route, rivals, Scoring.LEAST_ALLOCATED)
    if usual is None or alike:
        return usual
    return None if _carry_out(layout, route, rivals, Scoring.MOST_ALLOCATED)[0] is None else usual


def _carry_out(layout: Layout, route: Sequence[Hop], rivals: Rivals, scoring: Scoring) -> tuple[Rehearsal | None, bool]:
    """Also says whether every scoring chose alike."""
    (landed, given_up), rest, alike = Rehearsal([], []), list(reversed(route)), True
    with layout.trial():
        while rest:
            mover, node = hop = rest.pop()
            if not mover.fits(layout, node):
                return None, alike
            chosen = node
            if not (mover.pod.ghost or rivals.cannot_win(mover, node)):
                winners = rivals.winners(mover, node)
                chosen, alike = winners[scoring], alike and len(set(winners.values())) == 1
            if chosen != node and not mover.fits(layout, chosen):
                return None, alike
            given_up += ((mover.pod, preference) for preference in mover.sacrifices(layout, chosen))
            mover.move(layout, chosen)
            landed.append(hop if chosen == node else Hop(mover, chosen))
            if chosen != node and _may_upset(layout, landed[-1], rest):
                if (remainder := mended(layout, rest[::-1], (), rivals.open_names)) is None:
                    return None, alike
                rest = remainder[::-1]
    return Rehearsal(landed, given_up), alike


def _may_upset(layout: Layout, stray: Hop, rest: Sequence[Hop]) -> bool:
    """Whether it can be in the way of a later hop. Mending follows the whole route, so is too slow for every stray."""
    if layout.census.is_under_required_rules(stray.mover.successor):
        return True
    host = layout.hosts[stray.node]
    for mover, node in rest:
        if node == stray.node:
            if not host.takes(mover.successor.pod_class):
                return True
            host = host.holding(mover.successor.pod_class)
    return False


def _least_demanding(classes: Iterable[PodClass]) -> list[PodClass]:
    """A node that takes any of the classes takes one of these."""
    kept = defaultdict[object, list[PodClass]](list)
    for each in sorted(dict.fromkeys(classes), key=lambda each: each.requests):
        smaller = kept[as_gates_see(each), each.extras, each.ports]
        if not any(other.requests.fits_in(each.requests) for other in reversed(smaller)):
            smaller.append(each)
    return [each for alike in kept.values() for each in alike]
