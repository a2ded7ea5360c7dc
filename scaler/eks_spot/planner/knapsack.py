"""The most valuable pods for one node's room, by a beam search on bare numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import NamedTuple

_CHOICES = 12
# Room that is still to be filled counts for less than a pod in hand, so that large pods go first.
_HOPE = 0.85
# Room is taken to be of use while its ratio of memory to CPU is within this factor of the pods' own.
_SKEW = 1.6


class Ruler:
    """Writes amounts of many resources as one integer, so that one subtraction tests them all.

    A room has a guard bit above each amount, which a need that is too large borrows.
    """

    def __init__(self, largest: Sequence[int]) -> None:
        self._largest = largest
        *self.shifts, end = accumulate((amount.bit_length() + 1 for amount in largest), initial=0)
        self.guards = sum(1 << (shift - 1) for shift in (*self.shifts[1:], end))

    def need(self, amounts: Sequence[int]) -> int:
        """Those that are left out at the end are zero."""
        return sum(amount << shift for amount, shift in zip(amounts, self.shifts, strict=False) if amount)

    def room(self, amounts: Sequence[float]) -> int:
        return self.need([int(max(0, min(*each))) for each in zip(amounts, self._largest, strict=False)]) | self.guards


@dataclass(slots=True)
class Item:
    """Pods that are alike."""

    need: int
    cpu: int
    memory: int
    size: int
    value: float
    left: int


class Room(NamedTuple):
    amounts: int
    cpu: int
    memory: int
    slots: int


_State = tuple[int, int, int, float, tuple[int, ...], list[int]]
"""The room's amounts, CPU and memory; the value and the items taken; and those that may yet be."""


class Knapsack:
    """Its methods take the indexes of the items that may go in, the most valuable first."""

    def __init__(self, items: Sequence[Item], guards: int, rates: tuple[float, float], width: int) -> None:
        """The rates are roughly what CPU and memory are worth."""
        self._items, self._guards, self._rates, self._width = items, guards, rates, width
        self._weights = [rates[0] * item.cpu + rates[1] * item.memory for item in items]
        self._densities = [item.value / (weight or 1e-12) for item, weight in zip(items, self._weights, strict=True)]
        cpu, memory = sum(item.cpu * item.left for item in items), sum(item.memory * item.left for item in items)
        self._ratio = max(memory, 1) / max(cpu, 1)

    def densest_first(self, indexes: Iterable[int]) -> list[int]:
        return sorted(indexes, key=self._densities.__getitem__, reverse=True)

    def at_most(self, room: Room, densest: Sequence[int]) -> float:
        """What it could hold if pods could be cut, and CPU traded for memory."""
        cpu, memory = float(room.cpu), float(room.memory)
        if self._width == 1:
            # With many pods there is no time to try shapes that could only suit a few of them.
            cpu, memory = min(cpu, memory * _SKEW / self._ratio), min(memory, cpu * _SKEW * self._ratio)
        value, left, guards = 0.0, self._rates[0] * cpu + self._rates[1] * memory, self._guards
        for index in densest:
            item = self._items[index]
            if item.left and (room.amounts - item.need) & guards == guards:
                if (weight := self._weights[index] * item.left) > left:
                    return value + self._densities[index] * left
                value, left = value + item.value * item.left, left - weight
        return value

    def fill(self, room: Room, indexes: Sequence[int]) -> tuple[float, tuple[int, ...]]:
        """The value and the items, each as often as it is taken."""
        items, guards, width = self._items, self._guards, self._width
        cpu_rate, memory_rate = (rate * _HOPE for rate in self._rates)
        cpu_for_memory, memory_for_cpu = _SKEW / self._ratio, _SKEW * self._ratio
        beam = [start := self._with_crumbs(room, [index for index in indexes if items[index].left])]
        best = start[3:5]
        while beam:
            following = {}
            for amounts, cpu, memory, value, taken, candidates in beam:
                fitting, choices = [], _CHOICES
                for place, index in enumerate(candidates):
                    item = items[index]
                    if (left := amounts - item.need) & guards != guards:
                        continue
                    fitting.append(index)
                    cpu_left, memory_left, total = cpu - item.cpu, memory - item.memory, value + item.value
                    if (usable := memory_left * cpu_for_memory) < cpu_left:
                        hope, choices = cpu_rate * usable + memory_rate * memory_left, choices - 1
                    elif (usable := cpu_left * memory_for_cpu) < memory_left:
                        hope, choices = cpu_rate * cpu_left + memory_rate * usable, choices - 1
                    else:
                        # It strands nothing, so no smaller one is much better.
                        hope, choices = cpu_rate * cpu_left + memory_rate * memory_left, choices - _CHOICES // width
                    following[left] = total + hope, left, cpu_left, memory_left, total, taken, index, fitting
                    if total > best[0]:
                        best = total, (*taken, index)
                    if choices <= 0:
                        fitting += candidates[place + 1 :]
                        break
            beam = []
            for _, left, cpu, memory, total, taken, index, fitting in sorted(following.values(), reverse=True)[:width]:
                if taken.count(index) + 1 == items[index].left:
                    (fitting := fitting.copy()).remove(index)
                beam.append((left, cpu, memory, total, (*taken, index), fitting))
        return best

    def _with_crumbs(self, room: Room, candidates: list[int]) -> _State:
        """With its share of the tiny pods, if they are many. Left to the last, they would use up nodes' slots alone."""
        items, weights, (amounts, cpu, memory, slots) = self._items, self._weights, room
        space = self._rates[0] * cpu + self._rates[1] * memory
        tiny = list(takewhile(lambda index: weights[index] * slots < space, reversed(candidates)))
        value, taken, count = 0.0, list[int](), sum(items[index].left for index in tiny)
        if count > slots:
            share = min(
                slots // 2, int(count * space / (sum(weights[each] * items[each].left for each in candidates) or 1))
            )
            for index in tiny:
                item, copies = items[index], 0
                while (
                    copies < item.left and len(taken) < share and (amounts - item.need) & self._guards == self._guards
                ):
                    amounts, cpu, memory = amounts - item.need, cpu - item.cpu, memory - item.memory
                    value, copies = value + item.value, copies + 1
                    taken.append(index)
                if copies == item.left:
                    candidates.remove(index)
                if len(taken) == share:
                    break
        return amounts, cpu, memory, value, tuple(taken), candidates
