"""Pods and nodes as numbers, in an order that depends on nothing else."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eks_spot.model.pods import PodClass
from eks_spot.model.resources import Resources
from eks_spot.model.storage import ATTACHABLE
from eks_spot.planner.lp.arrays import Flags, Floats, Ints, alike, cells, combined

_MOST_LIMITED_SHAPES = 48
_SLOTS = Resources._fields.index("pods")


class Demand(NamedTuple):
    size: tuple[float, ...]
    rule: int
    pods: int
    cap: float = math.inf


class Supply(NamedTuple):
    room: tuple[float, ...]
    admits: tuple[bool, ...]
    """For each rule."""
    price: float
    nodes: float = math.inf


class Measure:
    """Lists amounts: the usual resources, then the rarer ones that some pod asks for.

    Not volume attachments, of which a new node's limit is a guess.
    """

    def __init__(self, pods: Iterable[PodClass]) -> None:
        self._names = sorted({name for pod in pods for name, _ in pod.extras if not name.startswith(ATTACHABLE)})

    def of(self, resources: Resources, extras: Mapping[str, float]) -> tuple[float, ...]:
        return (*resources, *(max(extras.get(name, 0), 0) for name in self._names))

    def of_pod(self, pod: PodClass) -> tuple[float, ...]:
        return self.of(pod.requests, dict(pod.extras)) if self._names else pod.requests


@dataclass(frozen=True, eq=False)
class Problem:
    """Nodes with the same room for the same pods are one shape, which may be had at several prices: its tiers."""

    sizes: Floats
    """By class and resource."""
    demand: Floats
    caps: Floats
    """The most of each class that one node may hold, whatever its room."""
    rooms: Floats
    """By shape and resource."""
    takes: Flags
    """By class and shape."""
    tier_shapes: Ints
    tier_prices: Floats
    tier_nodes: Floats

    @staticmethod
    def of(demands: Sequence[Demand], supplies: Sequence[Supply]) -> tuple["Problem | None", Ints]:
        """Also the class that each given one has become, or -1 if nothing takes it."""
        classes = np.full(len(demands), -1, dtype=np.intp)
        if not demands or not supplies:
            return None, classes
        asked, rules, pods, caps = (np.array(column, dtype=np.float64) for column in zip(*demands, strict=True))
        rooms, admits, prices, nodes = (np.array(column, dtype=np.float64) for column in zip(*supplies, strict=True))
        # Every pod takes a slot, so that none is of no size.
        asked[:, _SLOTS] = np.maximum(asked[:, _SLOTS], 1)
        used = asked.any(axis=0)
        asked, rooms = asked[:, used], rooms[:, used]
        rooms, admits, shapes = _few_shapes(rooms, admits, prices, nodes)
        takes = (admits.T[rules.astype(np.intp)] > 0) & (asked[:, None] <= rooms).all(axis=2)
        if not (homed := takes.any(axis=1)).any():
            return None, classes

        first, merged = alike(rooms, takes[np.argsort(alike(asked, rules)[1])].T)
        rooms, takes, shapes = rooms[first], takes[:, first], np.where(shapes < 0, -1, merged[shapes])
        tiers = np.flatnonzero(_worth_having(rooms, takes, shapes, prices, nodes))
        kept, shapes = np.unique(shapes[tiers], return_inverse=True)
        rooms, takes = rooms[kept], takes[:, kept]
        first, classes[homed] = alike(asked[homed], takes[homed], (pods / caps)[homed])
        one_tier, tier_numbers = alike(prices[tiers], shapes)
        problem = Problem(
            asked[homed][first],
            combined(np.add, pods[homed], classes[homed]),
            combined(np.add, caps[homed], classes[homed]),
            rooms,
            takes[homed][first],
            shapes[one_tier],
            prices[tiers][one_tier],
            combined(np.add, nodes[tiers], tier_numbers),
        )
        return problem, classes

    @cached_property
    def scale(self) -> Floats:
        """A large amount of each resource."""
        return np.asarray(np.maximum(self.rooms.max(axis=0), 1))

    @cached_property
    def shares(self) -> Floats:
        """By class and shape, the largest part that a pod takes of any resource; 0 where it cannot go."""
        return np.asarray((self.sizes[:, None] / np.maximum(self.rooms, 1)).max(axis=2) * self.takes)

    @cached_property
    def prices(self) -> Floats:
        """The lowest of each shape."""
        return combined(np.minimum, self.tier_prices, self.tier_shapes)

    @cached_property
    def _content(self) -> tuple[object, ...]:
        parts = (self.sizes, self.demand, self.caps, self.rooms, self.takes)
        return tuple(part.tobytes() for part in (*parts, self.tier_shapes, self.tier_prices, self.tier_nodes))

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and self._content == other._content


def _few_shapes(rooms: Floats, admits: Floats, prices: Floats, nodes: Floats) -> tuple[Floats, Floats, Ints]:
    """Standing nodes can all differ. Where too many do, similar ones each get the room and the welcome of the best.

    A supply that an endless one matches in every way gets the shape -1.
    """
    endless = np.isinf(nodes)
    needed = np.ones(len(rooms), dtype=np.bool_)
    for each in np.flatnonzero(endless) if not endless.all() else ():
        needed &= endless | (prices < prices[each]) | (rooms > rooms[each]).any(1) | (admits > admits[each]).any(1)
    rooms, admits, endless = rooms[needed], admits[needed], endless[needed]
    exact = numbers = alike(rooms, admits > 0)[1]
    step = 1 / 128
    while len(np.unique(numbers[~endless])) > _MOST_LIMITED_SHAPES and step < 128:
        rough = alike(cells(rooms, step), (admits > 0) & (step <= 1), np.sign(prices[needed]))[1]
        numbers = alike(np.where(endless, -1 - exact, rough))[1]
        step *= 1.5
    shapes = np.full(len(needed), -1, dtype=np.intp)
    shapes[needed] = numbers
    return combined(np.maximum, rooms, numbers), combined(np.maximum, admits, numbers), shapes


def _worth_having(rooms: Floats, takes: Flags, shapes: Ints, prices: Floats, nodes: Floats) -> Flags:
    """Not a supply that takes nothing, nor one whose place an endless one could take at no greater price."""
    worth = (shapes >= 0) & np.asarray(takes.any(axis=0))[shapes]
    endless, packed = np.flatnonzero(np.isinf(nodes)), np.packbits(takes.T, axis=1)
    for each in endless[np.argsort(prices[endless])]:
        if worth[each]:
            matched = (rooms <= rooms[shapes[each]]).all(axis=1) & ~(packed & ~packed[shapes[each]]).any(axis=1)
            worth &= ~matched[shapes] | (prices < prices[each])
            worth[each] = True
    return worth
