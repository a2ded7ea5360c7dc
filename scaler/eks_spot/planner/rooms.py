"""The nodes that may take pods, in arrays, so that a few with room are found at once among thousands."""

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from eks_spot.model.pods import PodClass
from eks_spot.model.resources import Resources
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout

Appeal = tuple[bool, float, int]
"""Whether it is idle, its unit price, and a number for what it holds. Lower is better."""

_FREE = len(Resources())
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

    def taking(self, pod: PodClass) -> Iterator[Host]:
        order = self._by_appeal()
        fits = np.logical_and.reduce(self._table[:_FREE, : len(order)] >= np.array(pod.requests, float)[:, None])
        hosts = (self._layout.hosts[self._names[place]] for place in order[fits[order]])
        return (host for host in hosts if host.takes(pod))

    def some_for(self, pods: Sequence[PodClass], usable: Callable[[str], bool] = lambda _: True) -> list[str]:
        """The best for each of a sample of the pods, from the largest to the smallest."""
        if len(self) <= _ENOUGH:
            return list(filter(usable, self.every()))
        by_size = sorted(set(pods), key=lambda pod: (-pod.requests.size, pod.requests, repr(pod.node_terms)))
        count = min(_SAMPLES, len(by_size))
        found: dict[str, None] = {}
        for pod in (by_size[number * (len(by_size) - 1) // max(count - 1, 1)] for number in range(count)):
            names = (host.name for host in self.taking(pod) if host.name not in found and usable(host.name))
            found |= dict.fromkeys(islice(names, _ENOUGH // count))
        return sorted(found, key=lambda name: self._key(self._place[name]))

    def emptiest(self, most: int, but: Container[str]) -> list[str]:
        order = self._by_appeal()
        names = (self._names[place] for place in order[np.argsort(-self._table[_FREE, order], kind="stable")])
        return list(islice((name for name in names if name not in but), most))

    def _by_appeal(self) -> NDArray[np.intp]:
        if self._order is None:
            self._order = np.lexsort(self._table[_ORDER[::-1], : len(self._names)])
        return self._order

    def _key(self, place: int) -> list[float]:
        return list(self._table[_ORDER, place])


_ORDER = [_FREE + 1, _FREE + 2, _FREE, _FREE + 3]
