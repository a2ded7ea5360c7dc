"""The cheapest way found to do without some nodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from eks_spot.planner.fleet import Fleet, Removable
from eks_spot.planner.purchase import cheapest_purchase
from eks_spot.planner.records import GivenUp, Move
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import Hop, pack
from eks_spot.scheduling.spreading import spread_out
from eks_spot.scheduling.steering import rehearse


@dataclass(frozen=True, slots=True)
class Proposal:
    """A move that has yet to be rehearsed."""

    move: Move
    route: Sequence[Hop]


def propose(
    fleet: Fleet, sources: Sequence[Removable], *, never_strict: bool = False, limit: float = math.inf
) -> Proposal | None:
    """It keeps every preference, unless giving some up is cheaper. Its new nodes cost less than the limit."""
    movers = [replace(mover, strict=False) if never_strict else mover for mover in fleet.movers_on(sources)]
    fussy = _propose(fleet, sources, movers, limit, fussy=True)
    if not any(mover.has_preferences and not mover.strict for mover in movers) and not fleet.has_soft_taints:
        return fussy
    options = filter(None, [fussy, _propose(fleet, sources, movers, limit, fussy=False)])
    return min(options, key=lambda proposal: fleet.true_cost_after(proposal.move), default=None)


def rehearsed(fleet: Fleet, proposal: Proposal) -> Move | None:
    """The move as the scheduler would carry it out, if it would."""
    layout, move = fleet.layout, proposal.move
    names = fleet.homes_for(move)
    with layout.trial():
        stage(fleet, move)
        route = spread_out(layout, proposal.route, [name for name in names if name not in fleet.idle])
        if (landed := rehearse(layout, route, names)) is None:
            return None
        given_up: dict[GivenUp, None] = {}
        for mover, node in landed:
            workload = fleet.snapshot.cluster.workload_of.get(mover.pod.owner)
            title = workload.title if workload else str(mover.pod.owner or mover.pod.key)
            given_up |= dict.fromkeys(GivenUp(title, preference) for preference in mover.sacrifices(layout, node))
            mover.move(layout, node)
    return replace(move, pods=_homes(landed), gives_up=tuple(given_up))


def stage(fleet: Fleet, move: Move) -> None:
    """Sets the layout as it stands at a move's first eviction."""
    for name in move.remove:
        fleet.layout.cordon(name)
    for new in move.launch:
        fleet.layout.add(fleet.offers[new.group].host.named(new.name))


def _propose(
    fleet: Fleet, sources: Sequence[Removable], movers: Sequence[Mover], limit: float, *, fussy: bool
) -> Proposal | None:
    move = Move(remove=tuple(node.name for node in sources), launch=(), pods={}, cost=sum(n.price for n in sources))
    others, priority = fleet.destinations(move.remove), max(node.group.priority for node in sources)
    with fleet.layout.trial():
        stage(fleet, move)
        route, rest = pack(fleet.layout, others, movers, fussy=fussy)
        if (purchase := cheapest_purchase(fleet, rest, others, priority, fussy=fussy, limit=limit)) is None:
            return None
    route += purchase.route
    return Proposal(replace(move, launch=purchase.nodes, pods=_homes(route)), route)


def _homes(route: Sequence[Hop]) -> dict[str, str]:
    return {hop.mover.pod.key: hop.node for hop in route}
