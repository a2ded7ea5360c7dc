"""The cheapest bins found for some items: free room first, then the best value node by node."""

import heapq
import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from eks_spot.planner.knapsack import Item, Knapsack, Room

# A bin is taken without a second look at new ones that were this little better when last filled.
_NEAR = 0.003
# Further passes seldom gain more than this.
_WITHIN_REACH = 1.08
# No bin is filled quite as well as with pods that could be cut.
_SHORT_OF_HOPE = 0.98


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Bin:
    price: float
    room: Room
    """With no room for size, which its caps give."""
    admitted: frozenset[int]
    """The items that its labels and taints let in. Many bins share one such set."""
    held: tuple[int, ...] = ()
    """Of a node that could be kept: the items that are on it."""
    stocks: tuple[tuple[Hashable, int], ...] = ()
    """The limits that each copy of it counts towards, and by how much. Without any, there is just the one."""
    caps: tuple[Hashable, ...] = ()
    """Those that the size of its items counts towards."""


class Load(NamedTuple):
    bin: Bin
    items: tuple[int, ...]
    """Beyond those that it held."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Problem:
    items: Sequence[Item]
    """Size is the lowest of the amounts in their needs."""
    bins: Sequence[Bin]
    limits: Mapping[Hashable, float]
    guards: int
    rates: tuple[float, float]
    """Roughly, of CPU and of memory."""
    ceiling: float
    """Nothing as dear is of any use."""


def repack(problem: Problem, passes: int, width: int) -> list[Load] | None:
    """After each pass, the items that ended in bins of poor value count for more, and so are placed sooner."""
    best, least, values = None, problem.ceiling, [item.value for item in problem.items]
    for _ in range(passes):
        attempt = _Pass(problem, values, width)
        loads = attempt.run()
        price = math.inf if loads is None else _price(loads)
        if price < least - 1e-9:
            best, least = loads, price
        if least == 0 or (price > _WITHIN_REACH * least and not attempt.stuck):
            break
        values = _corrected(problem.items, values, attempt.loads if loads is None else loads)
    return best


def _price(loads: Sequence[Load]) -> float:
    return sum(load.bin.price for load in loads)


def _corrected(items: Sequence[Item], values: Sequence[float], loads: Sequence[Load]) -> list[float]:
    paid, unplaced = [0.0] * len(items), [item.left for item in items]
    for load in loads:
        held = (*load.bin.held, *load.items)
        total = sum(values[index] for index in held)
        for index in held:
            paid[index] += values[index] * (load.bin.price / total if load.bin.price else 1)
            unplaced[index] -= 1
    return [
        value * 2 if left else (value + spent / item.left) / 2
        for item, value, spent, left in zip(items, values, paid, unplaced, strict=True)
    ]


class _Ranked(NamedTuple):
    rank: float
    """Minus its value for a dollar, when last looked at."""
    place: int
    taken: tuple[int, ...] | None
    """None if the rank is only a hope."""


class _Pass:
    def __init__(self, problem: Problem, values: Sequence[float], width: int) -> None:
        self.loads: list[Load] = []
        self.stuck = False
        """It ended for want of a bin, not of money."""
        self._ceiling = _WITHIN_REACH * problem.ceiling
        self._items = items = [
            Item(item.need, item.cpu, item.memory, item.size, value, item.left)
            for item, value in zip(problem.items, values, strict=True)
        ]
        self._bins, self._limits, self._guards = problem.bins, dict(problem.limits), problem.guards
        self._size = sum(item.size * item.left for item in items)
        self._need, self._count = sum(item.need * item.left for item in items), sum(item.left for item in items)
        self._knapsack = knapsack = Knapsack(items, problem.guards, problem.rates, width)
        # Not through self: that cycle would keep every pass of a search until the next collection.
        self._by_value = by_value = cache(lambda admitted: sorted(admitted, key=lambda index: (-values[index], index)))
        self._by_density = cache(lambda admitted: knapsack.densest_first(by_value(admitted)))
        self._used: set[Bin] = set()

    def run(self) -> list[Load] | None:
        """It stops wherever one last bin for all the rest comes cheapest."""
        for each in self._bins:
            if self._count and not each.price and (taken := self._filled(each)[1]):
                self._take(Load(each, taken))
        priced = sorted((each for each in self._bins if each.price), key=lambda each: each.price)
        # A bin's value only falls as items go, so most need no second look.
        queue = [_Ranked(-math.inf, place, None) for place in range(len(priced))]
        best, least, spent = None, self._ceiling, 0.0
        while self._count and spent < least:
            if last := self._one_for_the_rest(priced, least - spent):
                best, least = [*self.loads, last], spent + last.bin.price
            if not (load := self._best_value(priced, queue)):
                self.stuck = best is None
                break
            self._take(load)
            spent += load.bin.price
        return self.loads if not self._count and spent < least else best

    def _best_value(self, bins: Sequence[Bin], queue: list[_Ranked]) -> Load | None:
        while queue:
            rank, place, taken = heapq.heappop(queue)
            if not (rank and self._is_open(each := bins[place])):
                continue
            if taken is None or not self._has((*each.held, *taken)) or self._size_of(taken) > self._size_left(each):
                held = sum(self._items[index].value for index in each.held)
                hope = self._knapsack.at_most(self._room(each), self._by_density(each.admitted))
                hope *= _SHORT_OF_HOPE if each.stocks else 1
                if queue and (hoped := -(held + hope) / each.price) > max(queue[0].rank, rank):
                    heapq.heappush(queue, _Ranked(hoped, place, None))
                    continue
                value, taken = self._filled(each)
                rank = -(held + value) / each.price
            heapq.heappush(queue, _Ranked(rank, place, taken))
            if rank and rank <= queue[0].rank * (1 - _NEAR * bool(bins[queue[0].place].stocks)):
                return Load(each, taken)
        return None

    def _filled(self, each: Bin) -> tuple[float, tuple[int, ...]]:
        self._count_out(each.held, -1)
        found = self._knapsack.fill(self._room(each), self._by_value(each.admitted))
        self._count_out(each.held, +1)
        return found

    def _one_for_the_rest(self, bins: Sequence[Bin], limit: float) -> Load | None:
        waiting: set[int] | None = None
        for each in bins:
            if each.price >= limit:
                break
            need = self._need - sum(self._items[index].need for index in each.held) if each.held else self._need
            if (each.room.amounts + self._size - need) & self._guards == self._guards and self._is_open(each):
                waiting = waiting or {index for index, item in enumerate(self._items) if item.left}
                if not (waiting - each.admitted).issubset(each.held):
                    continue
                rest = Counter({index: self._items[index].left for index in sorted(waiting)}) - Counter(each.held)
                taken = tuple(rest.elements())
                if each.admitted.issuperset(rest) and self._size_of(taken) <= self._size_left(each):
                    return Load(each, taken)
        return None

    def _take(self, load: Load) -> None:
        held = (*load.bin.held, *load.items)
        self._count_out(held, -1)
        self._count, self._need = self._count - len(held), self._need - sum(self._items[each].need for each in held)
        self._size -= (size := self._size_of(held))
        for key, amount in load.bin.stocks:
            self._limits[key] -= amount
        for key in load.bin.caps:
            self._limits[key] -= size
        self._used.add(load.bin)
        self.loads.append(load)

    def _is_open(self, each: Bin) -> bool:
        if each.stocks:
            return all(self._limits[key] >= amount for key, amount in each.stocks)
        return each not in self._used and self._has(each.held) and (not each.held or self._size_left(each) >= 0)

    def _room(self, each: Bin) -> Room:
        return Room(each.room.amounts + max(0, int(self._size_left(each))), *each.room[1:])

    def _size_left(self, each: Bin) -> float:
        return min([self._size, *map(self._limits.__getitem__, each.caps)]) - self._size_of(each.held)

    def _has(self, indexes: tuple[int, ...]) -> bool:
        return all(self._items[index].left >= indexes.count(index) for index in set(indexes))

    def _size_of(self, indexes: tuple[int, ...]) -> int:
        return sum(self._items[index].size for index in indexes) if indexes else 0

    def _count_out(self, indexes: tuple[int, ...], change: int) -> None:
        for index in indexes:
            self._items[index].left += change
