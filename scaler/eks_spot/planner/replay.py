"""Checking a planned move on a fleet that may differ from the one that it was planned on."""

from collections.abc import Mapping, Sequence

from eks_spot.planner.fleet import Fleet
from eks_spot.planner.proposals import Proposal, proposal_of, rehearsed, stage
from eks_spot.planner.records import Move, NewNode
from eks_spot.planner.zones import shrinks_to_one_zone
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import Hop, mended


class Replay:
    def __init__(
        self, fleet: Fleet, remove: Sequence[str], homes: Mapping[str, str], unborn: Mapping[str, NewNode]
    ) -> None:
        """It launches those of the homes that are unborn, and not there yet."""
        self._fleet, self._order = fleet, {name: place for place, name in enumerate(dict.fromkeys(homes.values()))}
        self._launch = [unborn[name] for name in self._order if name in unborn and name not in fleet.layout.hosts]
        self._possible = fleet.nodes.keys() >= set(remove) and all(new.group in fleet.offers for new in self._launch)
        self._sources = [fleet.nodes[name] for name in remove] if self._possible else []
        there = {*(name for name in self._order if name in fleet.rooms), *(new.name for new in self._launch)}
        there -= fleet.survey.shunned
        movers = {mover.pod.key: mover for mover in fleet.movers_on(self._sources)}
        route = [Hop(movers.pop(key), home) for key, home in homes.items() if key in movers and home in there]
        self._route = sorted(route, key=lambda hop: self._order[hop.node])
        self._strays: list[Mover] = list(movers.values())

    def holds(self) -> bool:
        return self._mended() is not None

    def move(self) -> Move | None:
        """As close to the plan as can be, if that is allowed and the scheduler would carry it out."""
        if (
            self._possible
            and not self._strays
            and (move := self._rehearsed(proposal_of(self._sources, self._launch, self._route)))
        ):
            return move
        return self._rehearsed(proposal) if (proposal := self._mended()) else None

    def _rehearsed(self, proposal: Proposal) -> Move | None:
        move = rehearsed(self._fleet, proposal)
        return None if move is None or self._fleet.objection(move) else move

    def _mended(self) -> Proposal | None:
        if not self._possible:
            return None
        fleet, planned = self._fleet, proposal_of(self._sources, self._launch, self._route).move
        movers = (*self._strays, *(hop.mover for hop in self._route))
        names = [*planned.homes.values(), *fleet.rooms.some_for(movers, lambda name: name not in planned.remove)]
        with fleet.layout.trial():
            stage(fleet, planned)
            route = mended(fleet.layout, self._route, self._strays, list(dict.fromkeys(names)))
            if route is None or (fleet.settings.keep_two_zones and shrinks_to_one_zone(fleet.layout, route)):
                return None
        proposal = proposal_of(self._sources, self._launch, route)
        return None if fleet.objection(proposal.move) else proposal
