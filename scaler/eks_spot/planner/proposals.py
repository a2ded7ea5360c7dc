"""From a sketch to a move that holds on the layout, and that the scheduler would carry out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from eks_spot.model.groups import Market
from eks_spot.model.pods import Pod
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.offers import Offer
from eks_spot.planner.purchase import cheapest_purchase
from eks_spot.planner.records import GivenUp, Move, NewNode
from eks_spot.planner.survey import Standing
from eks_spot.planner.zones import shrinks_to_one_zone
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import Hop, follow_in_any_order, hardest_first, pack
from eks_spot.scheduling.spreading import spread_out
from eks_spot.scheduling.steering import MOST_AVOIDED, rehearse

# Packing on the layout alone is exact, and too slow for more.
_MOST_PACKED_AFRESH = 60


@dataclass(frozen=True, slots=True)
class Proposal:
    """A move that has yet to be rehearsed."""

    move: Move
    route: Sequence[Hop]


def proposal_of(sources: Sequence[Standing], launch: Iterable[NewNode], route: Sequence[Hop]) -> Proposal:
    move = Move(
        remove=tuple(node.name for node in sources),
        launch=tuple(launch),
        pods={},
        cost=sum(node.price.paid for node in sources),
    )
    return Proposal(_along(move, route), route)


def realised(fleet: Fleet, sketch: Proposal, rooms: Sequence[str]) -> Move | None:
    """Most sketches hold as they are, which the rehearsal shows."""
    if not (_may_do_without_sacrifice(fleet, sketch) or undercutting(fleet, sketch)) and (
        move := rehearsed(fleet, sketch, rooms)
    ):
        return move
    proposal = made_good(fleet, sketch, rooms)
    return rehearsed(fleet, proposal, rooms) if proposal else None


def made_good(fleet: Fleet, sketch: Proposal, rooms: Sequence[str]) -> Proposal | None:
    """By every rule. It keeps every preference, unless giving some up is cheaper."""
    options = [_completed(fleet, sketch, rooms, sketch.route, fussy=False)]
    if len(sketch.route) <= _MOST_PACKED_AFRESH and not (options[0] and options[0].move.homes == sketch.move.homes):
        options.insert(0, _completed(fleet, sketch, rooms, (), fussy=False))
    if _may_do_without_sacrifice(fleet, sketch):
        limit = min((fleet.bill(each.move).after.paid for each in options if each), default=math.inf)
        options.insert(0, _completed(fleet, sketch, rooms, (), fussy=True, limit=limit + 1e-9))
    sound = (each for each in options if each and not (undercutting(fleet, each) or fleet.passed_cap(each.move)))
    return min(sound, key=lambda each: round(fleet.bill(each.move).after.weighed, 9), default=None)


def rehearsed(fleet: Fleet, proposal: Proposal, rooms: Sequence[str] | None = None) -> Move | None:
    """The move as the scheduler would carry it out, if it would. Replicas may be spread over the rooms given."""
    layout, move, route = fleet.layout, proposal.move, proposal.route
    homes = list(dict.fromkeys(hop.node for hop in route))
    rivals = fleet.rooms.emptiest(MOST_AVOIDED, but=set(move.remove))
    with layout.trial():
        stage(fleet, move)
        routes = [route]
        if rooms is not None:
            others = (name for name in rooms if name not in fleet.idle and name not in move.remove)
            spread = spread_out(layout, route, list(dict.fromkeys([*homes, *others])))
            routes = [spread, route] if spread != route and not fleet.passed_cap(_along(move, spread)) else routes
        for each in routes:
            rehearsal = rehearse(layout, each, list(dict.fromkeys([*(hop.node for hop in each), *homes, *rivals])))
            if rehearsal and not move.renews and any(hop.node in fleet.survey.shunned for hop in rehearsal.landed):
                continue
            if rehearsal and not (fleet.settings.keep_two_zones and shrinks_to_one_zone(layout, rehearsal.landed)):
                given_up = (GivenUp(_title(fleet, pod), what) for pod, what in rehearsal.given_up if not pod.ghost)
                return replace(_along(move, rehearsal.landed), gives_up=tuple(dict.fromkeys(given_up)))
    return None


def stage(fleet: Fleet, move: Move) -> None:
    """Sets the layout as it stands at a move's first eviction."""
    for name in move.remove:
        fleet.layout.cordon(name)
    for new in move.launch:
        fleet.layout.add(fleet.offers[new.group].host.named(new.name))


def _along(move: Move, route: Sequence[Hop]) -> Move:
    """With only the launches that the route uses."""
    used = {hop.node for hop in route}
    return replace(
        move,
        launch=tuple(new for new in move.launch if new.name in used),
        pods={hop.mover.pod.key: hop.node for hop in route if not hop.mover.pod.ghost},
        headroom={hop.mover.pod.key: hop.node for hop in route if hop.mover.pod.ghost},
    )


def _completed(
    fleet: Fleet, sketch: Proposal, rooms: Sequence[str], start: Sequence[Hop], *, fussy: bool, limit: float = math.inf
) -> Proposal | None:
    """Follows a route as far as it holds, then packs the other pods and buys for the rest."""
    move = sketch.move if start else replace(sketch.move, launch=())
    others = [*(name for name in rooms if name not in move.remove), *(new.name for new in move.launch)]
    with fleet.layout.trial():
        stage(fleet, move)
        route, _ = follow_in_any_order(fleet.layout, start, allowed=Mover.fits)
        if len(route) == len(sketch.route):
            return Proposal(_along(move, route), route)
        placed = {hop.mover for hop in route}
        rest = hardest_first(hop.mover for hop in sketch.route if hop.mover not in placed)
        more, rest = pack(fleet.layout, others, rest, fussy=fussy)
        priority = max(fleet.nodes[name].group.priority for name in move.remove)
        groups = [fleet.offers[new.group].group for new in move.launch]
        if (purchase := cheapest_purchase(fleet, rest, others, priority, groups, fussy=fussy, limit=limit)) is None:
            return None
    route += [*more, *purchase.route]
    return Proposal(_along(replace(move, launch=(*move.launch, *purchase.nodes)), route), route)


def _may_do_without_sacrifice(fleet: Fleet, sketch: Proposal) -> bool:
    """Whether to look for a route that keeps every preference, of which the packer knows nothing."""
    at_stake = fleet.survey.has_soft_taints or any(hop.mover.has_preferences for hop in sketch.route)
    return at_stake and len(sketch.route) <= _MOST_PACKED_AFRESH


def _title(fleet: Fleet, pod: Pod) -> str:
    workload = fleet.snapshot.cluster.workload_of.get(pod.owner)
    return workload.title if workload else str(pod.owner or pod.key)


def undercutting(fleet: Fleet, proposal: Proposal) -> Offer | None:
    """An on-demand group, of whatever priority, that would hold one of the new spot nodes' pods for less."""
    groups = [fleet.offers[new.group].group for new in proposal.move.launch]
    on_demand = [offer for offer in fleet.offers.values() if offer.group.market is Market.ON_DEMAND]
    rivals = (
        offer
        for place, (new, group) in enumerate(zip(proposal.move.launch, groups, strict=True))
        for offer in on_demand
        if group.market is Market.SPOT and offer.price.paid < new.price and offer.group.zones == group.zones
        if fleet.can_add(offer.group, *groups[:place], *groups[place + 1 :])
        if holds_all(offer.host, [hop.mover for hop in proposal.route if hop.node == new.name])
    )
    return next(rivals, None)


def holds_all(host: Host, movers: Sequence[Mover]) -> bool:
    for mover in movers:
        if not (mover.runs_on(host) and host.takes(mover.successor.pod_class)):
            return False
        host = host.holding(mover.successor.pod_class)
    return True
