"""Checking a move against a newer snapshot than the one that it was planned on."""

from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.records import Move
from eks_spot.scheduling.packing import hardest_first
from eks_spot.scheduling.scoring import rehearse


def still_holds(move: Move, snapshot: Snapshot, settings: Settings) -> bool:
    fleet = Fleet(snapshot, settings)
    sources = [node for name in move.remove if (node := fleet.removable.get(name)) and node.pods]
    offers = [offer for new in move.launch if (offer := fleet.offers.get(new.group))]
    groups = [offer.group for offer in offers]
    pods = hardest_first(pod for node in sources for pod in node.pods)
    return (
        (len(sources), len(offers)) == (len(move.remove), len(move.launch))
        and fleet.can_remove(sources)
        and all(fleet.can_add(group, groups[:earlier]) for earlier, group in enumerate(groups))
        and settings.worth_it(sum(node.price for node in sources), sum(offer.price for offer in offers))
        and not rehearse(pods, [*fleet.hosts_without(move.remove), *map(fleet.host_of, move.launch)]).homeless
    )
