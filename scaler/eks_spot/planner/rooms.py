"""The nodes that may take pods, in arrays, so that a few with room are found at once among thousands."""

import math
from collections.abc import Callable, Container, Iterable, Iterator
from enum import IntEnum
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from eks_spot.model.pods import PodClass
from eks_spot.model.resources import Resources
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover


class Shunning(IntEnum):
    """How little a node is wanted for pods. One that is idle counts as one more."""

    NONE = 0
    OUTDATED = 2
    """It is barred to the roll."""
    AWAITING_THE_ROLL = 4
    """It is barred to every move."""


Appeal = tuple[int, float, int]
"""Its shunning; its unit price; and a number for what it holds. Lower is better."""

_FREE = len(Resources())
# The table's rows are the free resources, their size, and the appeal. These give the order.
_SHUNNING = _FREE + 1
_ORDER = [_SHUNNING, _FREE + 2, _FREE, _FREE + 3]
_ENOUGH, _SAMPLES = 48, 8


class Rooms:
    """Names decide no order but that of nodes which are alike, since a plan's names are not the real ones."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._names: list[str] = []
        self._place: dict[str, int] = {}
        self._table = np.zeros((_FREE + 4, 16))
        self._order: NDArray[np.intp] | None = None

    def __contains__(self, name: str) -> bool:
        return name in self._place

    def __len__(self) -> int:
        return len(self._names)

    def open(self, name: str, appeal: Appeal) -> None:
        """Also after any change to it."""
        if (place := self._place.setdefault(name, len(self._names))) == len(self._names):
            self._names.append(name)
        if place == self._table.shape[1]:
            self._table = np.hstack([self._table, self._table])
        free = self._layout.hosts[name].free
        self._table[:, place], self._order = (*free, free.size, *appeal), None

    def close(self, name: str) -> None:
        if (place := self._place.pop(name, None)) is not None:
            last, self._order = self._names.pop(), None
            if last != name:
                self._names[place], self._place[last] = last, place
                self._table[:, place] = self._table[:, len(self._names)]

    def every(self) -> list[str]:
        """Best value first, as those are the likeliest to stay, and of those the fullest."""
        return [self._names[place] for place in self._by_appeal()]

    def taking(self, pod: PodClass, barred: float = math.inf) -> Iterator[Host]:
        order = self._by_appeal()
        fits = np.logical_and.reduce(self._table[:_FREE, : len(order)] >= np.array(pod.requests, float)[:, None])
        fits &= self._table[_SHUNNING, : len(order)] < barred
        hosts = (self._layout.hosts[self._names[place]] for place in order[fits[order]])
        return (host for host in hosts if host.takes(pod))

    def some_for(
        self, movers: Iterable[Mover], usable: Callable[[str], bool], barred: Shunning = Shunning.AWAITING_THE_ROLL
    ) -> list[str]:
        """The best for each of a sample of the pods, from the largest to the smallest."""
        if len(self) <= _ENOUGH:
            return [
                name for name in self.every() if usable(name) and self._table[_SHUNNING, self._place[name]] < barred
            ]
        unlike = {mover.likeness: mover for mover in movers}.values()
        by_size = sorted(unlike, key=lambda mover: -mover.successor.pod_class.requests.size)
        count = min(_SAMPLES, len(by_size))
        found: dict[str, None] = {}
        for mover in (by_size[number * (len(by_size) - 1) // max(count - 1, 1)] for number in range(count)):
            hosts = (host for host in self.taking(mover.successor.pod_class, barred) if host.name not in found)
            names = (host.name for host in hosts if usable(host.name) and self._may_suit(mover, host))
            found |= dict.fromkeys(islice(names, _ENOUGH // count))
        return sorted(found, key=lambda name: self._key(self._place[name]))

    def emptiest(self, most: int, but: Container[str]) -> list[str]:
        order = self._by_appeal()
        names = (self._names[place] for place in order[np.argsort(-self._table[_FREE, order], kind="stable")])
        return list(islice((name for name in names if name not in but), most))

    def _may_suit(self, mover: Mover, host: Host) -> bool:
        return mover.may_land(self._layout, host.name) if mover.pod.required else mover.runs_on(host)

    def _by_appeal(self) -> NDArray[np.intp]:
        if self._order is None:
            self._order = np.lexsort(self._table[_ORDER[::-1], : len(self._names)])
        return self._order

    def _key(self, place: int) -> list[float]:
        return list(self._table[_ORDER, place])
