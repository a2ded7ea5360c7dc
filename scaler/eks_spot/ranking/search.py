"""The cheapest order of one band's groups for the pending pods.

In each loop the autoscaler takes the best-ranked group that holds any of them, and buys for all that it holds. So a
choice is judged by what follows from it too: each is played out greedily, the best is kept, and so on for the rest.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from eks_spot.model.pool_sizes import PoolSize
from eks_spot.model.resources import total
from eks_spot.ranking.bands import Entry
from eks_spot.ranking.estimator import Counts, Estimator
from eks_spot.ranking.expander import waste
from eks_spot.ranking.lots import Lot
from eks_spot.scheduling.hosts import Host

# In the estimator's steps, for all bands together. After that, only the most promising choice is played out.
_MOST_WORK = 120_000
# The expander may measure waste by a live node's capacity, which we do not know.
_ABOUT_AS_WASTEFUL = 0.15
# A pod that no order can place counts for this many times its cost on its dearest group. So a pool's limit is filled
# with the nodes that hold the most, but not with on-demand for the sake of one more pod.
_STRANDED = 2


class Outcome(NamedTuple):
    """Lower is better."""

    cut_short: float = 0
    """Purchases that a pool's limit stops, and that would pass it without a quota. Infinite if any pod is stranded."""
    dollars: float = 0
    """With the surcharges for crowded zones and stranded pods."""
    paid: float = 0


class Position(NamedTuple):
    left: Counts
    rooms: tuple[tuple[str, PoolSize], ...]
    """What is left to each pool that has a limit."""
    spent: frozenset[str] = frozenset()
    """The groups that have reached their maximum."""


class Purchase(NamedTuple):
    entry: Entry
    nodes: int
    placed: tuple[tuple[int, int], ...]
    cut_short: bool
    dollars: float
    worth: float
    """What its pods would cost if each had its best group, and nothing were wasted."""

    @property
    def paid(self) -> float:
        return self.nodes * (self.entry.price or 0)

    @property
    def pods(self) -> int:
        return sum(count for _, count in self.placed)


class Choice(NamedTuple):
    purchase: Purchase
    outcome: Outcome | None
    """With all that follows in this band, if that was played out."""


class Search:
    def __init__(self, band: Sequence[Entry], lots: Sequence[Lot], hosts: Mapping[str, Host], estimator: Estimator):
        self._lots, self._estimator = lots, estimator
        self._entries = [entry for entry in band if any(entry.name in lot.groups for lot in lots)]
        costs = [_costs(lot, self._entries, hosts) for lot in lots]
        self._worths = [min(each, default=0) for each in costs]
        self._penalties = [_STRANDED * max(each, default=0) for each in costs]
        self._taken = [bool(each) for each in costs]
        self._known_options: dict[Position, list[Purchase]] = {}
        self._known_greedy: dict[Position, Outcome] = {}

    def best(self, position: Position) -> tuple[list[Choice], list[Choice], Position]:
        """The purchases in turn; the other groups, by what would follow if they came first; and what is left."""
        turns: list[Choice] = []
        first = choices = self._choices(position)
        while choices:
            turns.append(choices[0])
            position = self._after(position, choices[0].purchase)
            choices = self._choices(position)
        if turns:
            outcome = self._at_the_end(position)
            for turn in turns:
                outcome = _with(turn.purchase, outcome)
            turns = [Choice(turn.purchase, outcome) for turn in turns]
        chosen = {turn.purchase.entry.name for turn in turns}
        return turns, [choice for choice in first if choice.purchase.entry.name not in chosen], position

    def comes_within(self, bar: Outcome, position: Position, priorities: Mapping[str, int], in_parts: bool) -> bool:
        """Whether these priorities are sure to do as well. For a part of the pods, any tied group may waste least."""
        if not (options := self._options(position)):
            return self._at_the_end(position) <= bar
        self._estimator.work += 20 + 4 * len(options)  # many ties lead through the same few positions
        top = max(priorities[each.entry.name] for each in options)
        tied = [(self._waste(each), each) for each in options if priorities[each.entry.name] == top]
        least = min(idle for idle, _ in tied)
        likely = [each for idle, each in tied if in_parts or idle <= least + _ABOUT_AS_WASTEFUL]
        if len(likely) > 1 and self._estimator.work > 2 * _MOST_WORK:
            return False
        return all(
            self.comes_within(_with(each, bar, -1), self._after(position, each), priorities, in_parts)
            for each in likely
        )

    def _choices(self, position: Position) -> list[Choice]:
        played, others = [], []
        for place, purchase in enumerate(self._options(position)):
            after = self._after(position, purchase)
            if not place or self._estimator.work < _MOST_WORK or self._is_done(after):
                played.append(Choice(purchase, _with(purchase, self._greedy(after))))
            else:
                others.append(Choice(purchase, None))
        # At the same cost, fewer loops and fewer nodes.
        played.sort(key=lambda each: (each.outcome, -each.purchase.pods, each.purchase.nodes))
        return played + others

    def _greedy(self, position: Position) -> Outcome:
        """The best bargain each time, unless it is cheaper to finish with one purchase."""
        path: list[tuple[Position, list[Purchase]]] = []
        while position not in self._known_greedy:
            if self._is_done(position) or not (options := self._options(position)):
                self._known_greedy[position] = self._at_the_end(position)
                break
            path.append((position, options))
            position = self._after(position, options[0])
        outcome = self._known_greedy[position]
        for earlier, options in reversed(path):
            waiting = sum(compress(earlier.left, self._taken))
            endings = (_with(each, Outcome()) for each in options if each.pods == waiting)
            outcome = self._known_greedy[earlier] = min([_with(options[0], outcome), *endings])
        return outcome

    def _options(self, position: Position) -> list[Purchase]:
        """The best bargain first."""
        if (known := self._known_options.get(position)) is not None:
            return known
        options, rooms, worths = [], dict(position.rooms), self._worths
        for entry in self._entries:
            if entry.name not in position.spent:
                nodes, placed = self._estimator.estimate(entry.name, position.left, entry.room)
                allowed = room.holds(entry.node_size) if nodes and (room := rooms.get(entry.group.kin)) else nodes
                if cut_short := allowed < nodes:
                    nodes, placed = self._estimator.estimate(entry.name, position.left, allowed)
                if nodes:
                    self._estimator.work += 8 + len(placed) // 2
                    worth = sum([worths[index] * count for index, count in placed])
                    options.append(Purchase(entry, nodes, placed, cut_short, nodes * entry.weighed, worth))
        options.sort(key=lambda each: (each.cut_short, each.dollars / (each.worth or 1)))
        self._known_options[position] = options
        return options

    def _after(self, position: Position, purchase: Purchase) -> Position:
        left, entry = list(position.left), purchase.entry
        for index, count in purchase.placed:
            left[index] -= count
        kin, node = entry.group.kin, entry.node_size
        pools = ((pool, room.less(node, purchase.nodes) if pool == kin else room) for pool, room in position.rooms)
        spent = position.spent | {entry.name} if purchase.nodes == entry.room else position.spent
        return Position(tuple(left), tuple(pools), spent)

    def _is_done(self, position: Position) -> bool:
        return not any(compress(position.left, self._taken))

    def _at_the_end(self, position: Position) -> Outcome:
        if self._is_done(position):
            return Outcome()
        penalty = sum([count * each for count, each in zip(position.left, self._penalties, strict=True)])
        return Outcome(math.inf, round(penalty, 9))

    def _waste(self, purchase: Purchase) -> float:
        used = total(self._lots[index].requests.times(count) for index, count in purchase.placed)
        return waste(used, purchase.entry.shape.times(purchase.nodes))


def _with(purchase: Purchase, rest: Outcome, sign: int = 1) -> Outcome:
    return Outcome(
        rest.cut_short + sign * purchase.cut_short,
        round(rest.dollars + sign * purchase.dollars, 9),
        round(rest.paid + sign * purchase.paid, 9),
    )


def _costs(lot: Lot, entries: Sequence[Entry], hosts: Mapping[str, Host]) -> list[float]:
    """Of one pod's share of a node, in each group that takes it."""
    rooms: dict[Sequence[int], float] = {}
    least_share = 1 / lot.per_node if lot.per_node < lot.pods else 0
    costs = []
    for entry in entries:
        if entry.name in lot.groups:
            if (room := hosts[entry.name].free) not in rooms:
                rooms[room] = max(lot.requests.share_of(room), least_share)
            costs.append(entry.weighed * rooms[room])
    return costs
