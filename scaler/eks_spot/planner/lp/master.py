"""The LP over the ways to fill a node that have been found so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eks_spot.planner.lp.arrays import Flags, Floats, Ints, alike, combined, dots
from eks_spot.planner.lp.cores import Cores
from eks_spot.planner.lp.highs import Program
from eks_spot.planner.lp.problem import Problem

_FIRST_HEAPS = 100
_DIRECTIONS = (1024, 48, 32, 24, 16, 12, 8, 4, 1)


Pulls = Sequence[tuple[float, float]]


class Duals(NamedTuple):
    """In dollars an hour."""

    cost: float
    cores: Floats
    resources: Floats
    """By shape, of one unit of each."""
    shapes: Floats

    def of_sand(self, amounts: Floats, takes: Flags) -> Floats:
        return np.asarray(self.of_sand_by_shape(amounts, takes).min(axis=1))

    def of_sand_by_shape(self, amounts: Floats, takes: Flags) -> Floats:
        return np.where(takes, dots(amounts, self.resources), np.inf)


class Master:
    """Its rows: each core's demand, each shape's nodes, each shape's room for sand, and each heap of sand."""

    def __init__(self, problem: Problem, cores: Cores, guides: Sequence[Duals]) -> None:
        self._problem, self._cores = problem, cores
        self._dollars = float(problem.tier_prices.max()) or 1.0
        heaps, heap_takes = _heaps(problem, cores.sand(problem), guides)
        count, (shapes, resources) = len(cores.sizes), problem.rooms.shape
        self._pulls = range(0)
        self._has_sand = bool(len(heaps))
        self._shape_rows = count + np.arange(shapes)
        self._room_rows = count + shapes + np.arange(shapes * resources).reshape(shapes, resources)
        bulks = heaps.sum(axis=1)
        self._program = Program(np.concatenate([cores.demand, np.zeros(shapes + shapes * resources), bulks]))

        tier_rows = self._shape_rows[problem.tier_shapes, None]
        self._program.add(problem.tier_prices / self._dollars, problem.tier_nodes, tier_rows, np.ones(tier_rows.shape))
        # Where nodes are scarce, the first fillings may not house every core. Leaving one out is dearer than any node.
        self._program.add(np.full(count, 2.0), np.inf, np.arange(count)[:, None], np.ones((count, 1)))
        heap, shape = np.nonzero(heap_takes)
        self._program.add(
            np.zeros(len(heap)),
            np.inf,
            np.column_stack([self._room_rows[shape], self._room_rows.max() + 1 + heap]),
            np.column_stack([-heaps[heap] / bulks[heap, None], np.ones(len(heap))]),
        )
        self.add(np.arange(shapes), np.zeros((shapes, count)))

    def add(self, shapes: Ints, fillings: Floats) -> None:
        """Each filling says how many of each core a node of its shape holds."""
        left = (self._problem.rooms[shapes] - dots(fillings, self._cores.sizes.T)) / self._problem.scale
        core_rows = np.broadcast_to(np.arange(fillings.shape[1]), fillings.shape)
        self._program.add(
            np.zeros(len(shapes)),
            np.inf,
            np.column_stack([core_rows, self._shape_rows[shapes], self._room_rows[shapes]]),
            np.column_stack([fillings, -np.ones(len(shapes)), left * self._has_sand]),
        )

    def steady(self, values: Floats, pulls: Pulls) -> None:
        """Draws the cores' duals towards these values: left alone they swing wildly, and settle on extremes.

        Each pull lets a share of a core's demand be bought at a premium on its value, or sold at as great a discount.
        They take the place of any earlier ones.
        """
        self._program.close(self._pulls)
        rows, first = np.arange(len(values))[:, None], self._program.columns
        for premium, share in pulls:
            for sign in (1, -1):
                costs = (sign + premium) * values / self._dollars
                self._program.add(costs, share * self._cores.demand, rows, np.full(rows.shape, float(sign)))
        self._pulls = range(first, self._program.columns)

    def solve(self) -> Duals:
        cost, duals = self._program.solve()
        duals *= self._dollars
        return Duals(
            cost * self._dollars,
            duals[: len(self._cores.sizes)],
            duals[self._room_rows] / self._problem.scale * self._has_sand,
            np.maximum(duals[self._shape_rows], self._problem.prices),
        )


def _heaps(problem: Problem, sand: Floats, guides: Sequence[Duals]) -> tuple[Floats, Flags]:
    """Sand of about the same make-up that the same shapes take is one row, however many classes it comes from.

    Sand that earlier duals would send to different shapes is kept apart.
    """
    present = sand.any(axis=1)
    amounts, takes = sand[present] / problem.scale * problem.demand[present, None], problem.takes[present]
    if not len(amounts):
        return amounts, takes
    for directions in _DIRECTIONS:
        first, numbers = alike(np.round(amounts / amounts.sum(axis=1, keepdims=True) * directions), takes)
        if len(first) <= _FIRST_HEAPS:
            break
    choices = (guide.of_sand_by_shape(sand[present], takes).argmin(axis=1) for guide in guides)
    first, numbers = alike(numbers, *choices)
    return combined(np.add, amounts, numbers), takes[first]
