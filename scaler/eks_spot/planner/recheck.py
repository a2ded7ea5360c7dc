"""Checking a move against a newer snapshot than the one that it was planned on."""

from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.proposals import stage
from eks_spot.planner.records import Move
from eks_spot.scheduling.packing import Hop, mended


def still_holds(move: Move, snapshot: Snapshot, settings: Settings) -> bool:
    fleet = Fleet(snapshot, settings)
    sources = [node for name in move.remove if (node := fleet.removable.get(name)) and node.pods]
    offers = [offer for new in move.launch if (offer := fleet.offers.get(new.group))]
    groups = [offer.group for offer in offers]
    if not (
        (len(sources), len(offers)) == (len(move.remove), len(move.launch))
        and fleet.can_remove(sources)
        and all(fleet.can_add(group, groups[:earlier]) for earlier, group in enumerate(groups))
        and all(group.priority >= node.group.priority for group in groups for node in sources)
        and settings.worth_it(sum(node.price for node in sources), sum(offer.price for offer in offers))
    ):
        return False
    movers = {mover.pod.key: mover for mover in fleet.movers_on(sources)}
    route = [Hop(movers.pop(key), node) for key, node in move.pods.items() if key in movers]
    stage(fleet, move)
    return mended(fleet.layout, route, list(movers.values()), fleet.homes_for(move)) is not None
