"""The parts of pods that the LP keeps whole."""

from typing import NamedTuple

import numpy as np

from eks_spot.planner.lp.arrays import Flags, Floats, Ints, alike, cells, combined
from eks_spot.planner.lp.problem import Problem

_MOST_CORES = 40
_SAND_SHARE = 1 / 32
"""A pod that takes less than this of every node is all sand."""
_GRID_STEPS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
_ENOUGH_COVER = 0.8


class Cores(NamedTuple):
    """The largest first. None asks more than a pod that it stands for, and the same shapes take both."""

    sizes: Floats
    takes: Flags
    demand: Floats
    caps: Floats
    of_class: Ints
    """-1 for a class that has none."""

    @staticmethod
    def none(problem: Problem) -> "Cores":
        return Cores(
            problem.sizes[:0], problem.takes[:0], problem.demand[:0], problem.caps[:0], np.full(len(problem.sizes), -1)
        )

    @staticmethod
    def of(problem: Problem) -> "Cores":
        """With too many classes, similar ones share a core, and those that leave the smallest gaps get none."""
        nodes_apart = problem.demand / problem.caps
        if not len(lumpy := np.flatnonzero((problem.shares.max(axis=1) >= _SAND_SHARE) | (nodes_apart > 1))):
            return Cores.none(problem)
        sizes, demand = problem.sizes[lumpy], problem.demand[lumpy]
        bulks = (problem.sizes / problem.scale).max(axis=1)
        # Pods that need more nodes than the rest would fill shape the fleet, however small they are.
        crowding = np.minimum(nodes_apart / (bulks * problem.demand).sum() / 2, 1) ** 2
        weights = demand * np.maximum(bulks, crowding)[lumpy] ** 2
        numbers = np.arange(len(lumpy))
        for step in _GRID_STEPS:
            if np.sort(np.bincount(numbers, weights))[-_MOST_CORES:].sum() >= _ENOUGH_COVER * weights.sum():
                break
            numbers = alike(cells(sizes, step), cells(nodes_apart[lumpy], step), problem.takes[lumpy])[1]
        chosen = np.argsort(-np.bincount(numbers, weights), kind="stable")[:_MOST_CORES]
        least = combined(np.minimum, sizes, numbers)
        chosen = chosen[np.argsort(-(least[chosen] / problem.scale).sum(axis=1), kind="stable")]
        places, of_class = np.full(len(least), -1), np.full(len(problem.sizes), -1)
        places[chosen] = np.arange(len(chosen))
        of_class[lumpy] = places[numbers]
        takes = combined(np.maximum, problem.takes[lumpy], numbers)[chosen] > 0
        demand, caps = (combined(np.add, each[lumpy], numbers)[chosen] for each in (problem.demand, problem.caps))
        return Cores(least[chosen], takes, demand, caps, of_class)

    def sand(self, problem: Problem) -> Floats:
        """What is left of a pod of each class."""
        return np.asarray(problem.sizes - np.vstack([self.sizes, np.zeros_like(problem.scale)])[self.of_class])
