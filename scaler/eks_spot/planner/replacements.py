"""The two ways to find new homes for outdated nodes' pods. Neither sends a pod to another outdated node."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from eks_spot.planner.fleet import Fleet
from eks_spot.planner.offers import Offer
from eks_spot.planner.proposals import Proposal, proposal_of, realised, rehearsed, stage
from eks_spot.planner.records import Move, NewNode
from eks_spot.planner.rooms import Shunning
from eks_spot.planner.sketch import sketch, task_for
from eks_spot.planner.survey import Standing
from eks_spot.planner.zones import shrinks_to_one_zone
from eks_spot.scheduling.packing import Hop, mended


def repacked(fleet: Fleet, nodes: Sequence[Standing], offers: Iterable[Offer], why: str) -> Move | None:
    """Into free room, and the cheapest new nodes that are found."""
    if not any(node.pods for node in nodes):
        return replace(proposal_of(nodes, (), ()).move, renews=why)
    with fleet.offering(offers):
        task = replace(task_for(fleet, nodes, barred=Shunning.OUTDATED), none_may_stay=True, lenient=True)
        proposal = sketch(fleet, task) if task.rooms or fleet.offers else None
        return realised(fleet, _renewing(proposal, why), task.rooms) if proposal else None


def swapped(fleet: Fleet, nodes: Sequence[Standing], offers: Sequence[Offer], why: str) -> Move | None:
    """Each for one new node, which is launched even if no pod needs it."""
    launch = tuple(
        NewNode(name, offer.group.name, offer.price.paid)
        for offer, name in zip(offers, fleet.new_names(), strict=False)
    )
    homes = {pod.key: new.name for node, new in zip(nodes, launch, strict=True) for pod in node.pods}
    with fleet.offering(offers):
        if (route := route_for(fleet, nodes, launch, homes)) is None:
            return None
        move = rehearsed(fleet, _renewing(proposal_of(nodes, launch, route), why))
    return replace(move, launch=launch) if move else None


def route_for(
    fleet: Fleet, nodes: Sequence[Standing], launch: tuple[NewNode, ...], homes: Mapping[str, str]
) -> list[Hop] | None:
    """To those homes, as far as it holds."""
    new_names, movers = [new.name for new in launch], {mover.pod.key: mover for mover in fleet.movers_on(nodes)}
    rooms = fleet.rooms.some_for(movers.values(), lambda _: True, Shunning.OUTDATED)
    there = (key for key, home in homes.items() if key in movers and (home in new_names or home in fleet.rooms))
    planned = [Hop(movers.pop(key), homes[key]) for key in list(there)]
    with fleet.layout.trial():
        stage(fleet, replace(proposal_of(nodes, (), ()).move, launch=launch))
        names = dict.fromkeys([*new_names, *(hop.node for hop in planned), *rooms])
        route = mended(fleet.layout, planned, list(movers.values()), list(names))
        narrows = route and fleet.settings.keep_two_zones and shrinks_to_one_zone(fleet.layout, route)
    return None if narrows else route


def _renewing(proposal: Proposal, why: str) -> Proposal:
    return replace(proposal, move=replace(proposal.move, renews=why))
