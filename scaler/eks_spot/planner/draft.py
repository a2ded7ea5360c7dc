"""A plan that is still being improved, in which no pod moves twice.

A later step may remove a node that an earlier one launched or filled. That is no further move: the node is struck
from the plan, and its pods go straight to their new homes in the turn in which they first left. A new node is launched
in the first turn that sends it a pod. A step is only taken if every turn then still pays, and keeps within the limits.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from eks_spot.model import keys
from eks_spot.model.pods import Owner, Pod
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.limits import Limit
from eks_spot.planner.records import Move, NewNode
from eks_spot.planner.survey import Standing
from eks_spot.planner.worth import NOTHING, Bill, Price, summed
from eks_spot.planner.zones import zone_of

# With more, it is all but certain that a workload spans two zones at every turn if it does at the end.
_FEW_REPLICAS = 16

_Changes = defaultdict[Limit, Counter[int]]
"""By moment. Turn n launches at 2n, and drains at 2n + 1."""


@dataclass(slots=True)
class Turn:
    sources: list[Standing]
    before: Price
    evictions: int
    homes: dict[str, str] = field(default_factory=dict)
    charges: dict[str, Price] = field(default_factory=dict)
    """For the nodes that it launches, or keeps from going idle."""


class Draft:
    def __init__(self, fleet: Fleet, kept: Iterable[str] = ()) -> None:
        self.fleet = fleet
        self.kept = frozenset(kept)
        """Nodes that it sets out to keep and fill, to spare their evictions."""
        self.turns: list[Turn] = []
        self.unborn: dict[str, NewNode] = {}
        self.unrevised: list[Move] = []
        """The first steps, up to one that changed an earlier turn. They hold as they are."""
        self.revised = False
        self.steps = 0
        self._turn_of: dict[str, int] = {}
        self._charged_to: dict[str, int] = {}
        self._last_shift: dict[Owner | None, int] = {}
        self._changes: _Changes = defaultdict(Counter)

    @property
    def evictions(self) -> int:
        return sum(turn.evictions for turn in self.turns)

    def turn_of(self, pod: Pod) -> int:
        return self._turn_of.get(pod.key, len(self.turns))

    def may_remove(self, name: str) -> bool:
        return name in self.unborn or name not in self._charged_to

    def is_pinned(self, pod: Pod) -> bool:
        """To its zone, where later turns have moved its fellows between zones and counted on it."""
        if self.turn_of(pod) >= self._last_shift.get(pod.owner, 0):
            return False
        few = (
            self.fleet.settings.keep_two_zones
            and len(self.fleet.snapshot.cluster.replicas_of(pod.owner)) <= _FEW_REPLICAS
        )
        return few or any(term.key != keys.HOSTNAME_LABEL for term in pod.required.terms())

    def pays(self, move: Move) -> bool:
        """As a whole. Only the nodes that exist need more than some saving."""
        bill = self.fleet.bill(move)
        if min(bill.saving) < NOTHING or not (real := self._real_sources(move)):
            return min(bill.saving) >= NOTHING
        turn = self._turn(real)
        tolls = sum(map(self.fleet.toll, real))
        own = Bill(turn.before, turn.before.minus(bill.saving), turn.evictions)
        return bill.saving.weighed >= tolls and not self.fleet.shortfall(own)

    def take(self, move: Move) -> bool:
        fleet, homes, real = self.fleet, move.homes, self._real_sources(move)
        pods = [pod for name in move.remove for pod in fleet.nodes[name].pods]
        turns = [*self.turns, self._turn(real)] if real else self.turns
        new = {each.name: each for each in move.launch}
        charged_to: dict[str, int | None] = dict.fromkeys(self.unborn.keys() & move.remove)
        for pod in sorted(pods, key=self.turn_of, reverse=True):
            home, turn = homes[pod.key], self.turn_of(pod)
            if home in new or home in fleet.idle or turn < self._charged_to.get(home, 0):
                charged_to[home] = turn
        charges, changes = self._effects(move, turns, charged_to)
        if not all(self._holds(turns[turn], each, new) for turn, each in charges.items()) or self._passes_a_limit(
            changes
        ):
            return False

        self.steps += 1
        self.revised |= any(pod.key in self._turn_of for pod in pods)
        self.unrevised += [] if self.revised else [move]
        zones = {pod.key: (self.turn_of(pod), zone_of(fleet.layout, pod.node)) for pod in pods}
        for key, home in homes.items():
            self._turn_of[key] = zones[key][0]
            turns[zones[key][0]].homes[key] = home
        self.turns = turns
        for turn, each in charges.items():
            turns[turn].charges = each
        for name, first in charged_to.items():
            if first is None:
                del self._charged_to[name], self.unborn[name]
            else:
                self._charged_to[name] = first
        self.unborn |= new
        for limit, by_moment in changes.items():
            self._changes[limit].update(by_moment)
        fleet.carry_out(move)
        for pod in pods:
            turn, zone = zones[pod.key]
            if zone != zone_of(fleet.layout, homes[pod.key]):
                self._last_shift[pod.owner] = max(turn, self._last_shift.get(pod.owner, 0))
        return True

    def _real_sources(self, move: Move) -> list[Standing]:
        return [self.fleet.nodes[name] for name in move.remove if name not in self.unborn]

    def _turn(self, sources: list[Standing]) -> Turn:
        own = (pod for node in sources for pod in node.pods if not (pod.ghost or pod.key in self._turn_of))
        return Turn(sources, summed(node.price for node in sources), sum(1 for _ in own))

    def _effects(
        self, move: Move, turns: list[Turn], charged_to: Mapping[str, int | None]
    ) -> tuple[dict[int, dict[str, Price]], _Changes]:
        """The charges of each turn that they change for, and the changes to the levels of the limits."""
        fleet, last = self.fleet, len(self.turns)
        offers = {new.name: fleet.offers[new.group] for new in move.launch}
        charges: dict[int, dict[str, Price]] = {last: {}} if len(turns) > last else {}
        changes: _Changes = defaultdict(Counter)
        for name, first in charged_to.items():
            node = offers.get(name) or fleet.nodes[name]
            for turn, change in ((self._charged_to.get(name), -1), (first, +1)):
                if turn is not None:
                    of_turn = charges.setdefault(turn, dict(turns[turn].charges))
                    of_turn.update({name: node.price}) if change > 0 else of_turn.pop(name)
                    if name in offers or name in self.unborn:
                        for limit, amount in fleet.limits.stocks_of(node.group).items():
                            changes[limit][2 * turn] += change * amount
        for source in self._real_sources(move):
            for limit, amount in fleet.limits.stocks_of(source.group).items():
                changes[limit][2 * last + 1] -= amount
        for pod, limit, change in fleet.exposures(move):
            changes[limit][2 * self.turn_of(pod) + 1] += change
        return charges, changes

    def _holds(self, turn: Turn, charges: Mapping[str, Price], new: Mapping[str, NewNode]) -> bool:
        launches = filter(None, (new.get(name) or self.unborn.get(name) for name in charges))
        priority = max(node.group.priority for node in turn.sources)
        return all(self.fleet.offers[each.group].group.priority >= priority for each in launches) and not (
            self.fleet.shortfall(Bill(turn.before, summed(charges.values()), turn.evictions))
        )

    def _passes_a_limit(self, changes: _Changes) -> bool:
        return any(self._passes(limit, by_moment) for limit, by_moment in changes.items())

    def _passes(self, limit: Limit, changes: Counter[int]) -> bool:
        """Goes back from the end, which is where the fleet stands."""
        earlier, most = self._changes[limit], self.fleet.limits.most(limit)
        level = self.fleet.limits.levels[limit] + changes.total()
        for moment in reversed(range(min(changes), 2 * len(self.turns) + 2)):
            if (change := earlier.get(moment, 0) + changes.get(moment, 0)) > 0 and level > most:
                return True
            level -= change
        return False
