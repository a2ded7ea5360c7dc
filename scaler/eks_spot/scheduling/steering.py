"""Getting the scheduler to follow a route.

No pod is bound by us, and no node that stays is closed. Every node that could take one of the pods gets a
PreferNoSchedule taint, and only the next pod's destination is let off it. That outweighs the scheduler's usual scores,
but not always a pod's own preferences, so a route is rehearsed before it is trusted.
"""

from collections.abc import Sequence

from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.packing import Hop, mended
from eks_spot.scheduling.scoring import Scoring, choose

MOST_AVOIDED = 120
"""Past 100 feasible nodes the scheduler scores only a sample, which may lack the destination. More buy little."""


def to_avoid(layout: Layout, route: Sequence[Hop], names: Sequence[str]) -> list[str]:
    """The route's own destinations, then the emptiest of the others, which later moves are likeliest to remove."""
    destinations = dict.fromkeys(hop.node for hop in route)
    classes = dict.fromkeys(hop.mover.successor.pod_class for hop in route)
    hosts = [layout.hosts[name] for name in names if name not in destinations]
    rivals = sorted((host for host in hosts if any(map(host.takes, classes))), key=lambda host: -host.free.size)
    every = [*destinations, *(host.name for host in rivals[: max(0, MOST_AVOIDED - len(destinations))])]
    return every if len(every) > 1 else []


def rehearse(layout: Layout, route: Sequence[Hop], names: Sequence[str]) -> list[Hop] | None:
    """Where the pods land under the default scoring, unless either scoring would leave one without a node."""
    usual = _carry_out(layout, route, names, Scoring.LEAST_ALLOCATED)
    return usual if usual is not None and _carry_out(layout, route, names, Scoring.MOST_ALLOCATED) is not None else None


def _carry_out(layout: Layout, route: Sequence[Hop], names: Sequence[str], scoring: Scoring) -> list[Hop] | None:
    avoided, landed, rest = set(to_avoid(layout, route, names)), [], list(route)
    with layout.trial():
        while rest:
            mover, node = rest.pop(0)
            if not mover.may_land(layout, node):
                return None
            chosen = node
            if not mover.pod.ghost:
                with mover.gone(layout, lingering=True):
                    chosen = choose(layout, mover.successor, names, scoring, avoided - {node}) or node
            if chosen != node and not mover.fits(layout, chosen):
                return None
            mover.move(layout, chosen)
            landed.append(Hop(mover, chosen))
            if chosen != node and (mover.entangled or any(hop.node == chosen for hop in rest)):
                if (remainder := mended(layout, rest, (), names)) is None:
                    return None
                rest = remainder
    return landed
