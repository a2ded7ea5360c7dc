"""The most valuable ways to fill a node of each shape: a branch and bound over all shapes at once, of limited width."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from eks_spot.planner.lp.arrays import Floats, Ints, dots, how_many, ranks
from eks_spot.planner.lp.highs import Program
from eks_spot.planner.lp.master import Duals

_NEGLIGIBLE = 1e-7
_TILT = 0.25
_TOLERANCE = 0.001
"""A filling counts only if it beats its shape's worth by this share."""
_WIDTH, _PROOF_WIDTH = 200, 2500
_CHOICES = 6
"""How many counts of a core a search tries in one node. A proof tries all, and is narrower where there are more."""


class Found(NamedTuple):
    shapes: Ints
    fillings: Floats
    """Some that are worth more than their shapes, the best of each first."""
    ceilings: Floats
    """By shape. When proving, no filling is worth more, not even one that there was no width to try."""


def fill(rooms: Floats, sizes: Floats, most: Floats, duals: Duals, *, proving: bool = False) -> Found:
    """`most` limits each core by shape."""
    # A core is worth what it has over the sand that it displaces.
    gains = duals.cores - dots(duals.resources, sizes)
    most = np.where(gains > 0, most, 0)
    gains = gains * (most > 0)
    slopes, offsets = _ceilings_on_the_rest(rooms, sizes, most, gains)
    least_after = _after_each(np.minimum, sizes)
    bars = duals.shapes * (1 + _TOLERANCE)
    shapes, left, values = np.arange(len(rooms)), rooms, (duals.resources * rooms).sum(axis=1)
    ceilings, steps = np.maximum(bars, values), []
    order = np.flatnonzero(most.any(axis=0))
    for core, following in zip(order, np.roll(order, -1), strict=True):
        fitting = np.minimum(how_many(left, sizes[core]), most[shapes, core]).astype(np.intp)
        choices = fitting + 1 if proving else np.minimum(fitting + 1, _CHOICES)
        parents = np.repeat(np.arange(len(shapes)), choices)
        counts = np.repeat(np.cumsum(choices), choices) - 1 - np.arange(len(parents))
        counts = counts * fitting[parents] // np.maximum(choices - 1, 1)[parents]
        width = int(_PROOF_WIDTH / max(most[:, following].mean() / _CHOICES, 1)) if proving else _WIDTH
        shapes = shapes[parents]
        left, values = (
            left.take(parents, axis=0) - counts[:, None] * sizes[core],
            values[parents] + counts * gains[shapes, core],
        )
        rest = np.einsum("tsr,sr->ts", slopes[core].take(shapes, axis=1), left)
        rest[0] += offsets[core][shapes]
        hopes = values + rest.min(axis=0) * reduce(np.logical_and, (left >= least_after[core]).T)
        alive = np.flatnonzero(hopes > bars[shapes])
        if len(alive) > width:
            alive = alive[np.lexsort((-hopes[alive], shapes[alive]))]
            places = ranks(shapes[alive])
            share = max(width // int(np.count_nonzero(places == 0)), 1)
            best_dropped = alive[places == share]
            np.maximum.at(ceilings, shapes[best_dropped], hopes[best_dropped])
            alive = alive[places < share]
        shapes, left, values = shapes[alive], left.take(alive, axis=0), values[alive]
        steps.append((core, parents[alive], counts[alive]))
    np.maximum.at(ceilings, shapes, values)
    best = np.lexsort((-values, shapes))
    best = best[values[best] > bars[shapes[best]]]
    fillings, shapes = np.zeros((len(best), len(sizes))), shapes[best]
    for core, parents, counts in reversed(steps):
        fillings[:, core], best = counts[best], parents[best]
    return Found(shapes, fillings, ceilings)


def _ceilings_on_the_rest(rooms: Floats, sizes: Floats, most: Floats, gains: Floats) -> tuple[Floats, Floats]:
    """For each core, prices of room such that the later cores can gain no more than a node's free room costs.

    The first prices are the duals of the fractional knapsack, and need an offset for cores that gain more than that.
    The others lean towards one resource each, for nodes that run out of it, and are raised until no core does.
    """
    whole, (count, resources) = np.maximum(rooms, 1), rooms.shape
    unit = float(gains.max(initial=0)) or 1.0
    program, (shape, core) = Program(-(rooms / whole).ravel()), np.nonzero(most)
    rows = shape[:, None] * resources + np.arange(resources)
    program.add(-gains[shape, core] / unit, most[shape, core], rows, -sizes[core] / whole[shape])
    even = program.solve()[1].reshape(count, resources) * unit
    axes = np.eye(resources)[:, None] * (even.sum(axis=1, keepdims=True) + _NEGLIGIBLE * unit)
    leanings = (np.concatenate([even[None], even + _TILT * axes, axes + _TILT * even]) + _NEGLIGIBLE * unit) / whole
    needed = _after_each(np.maximum, (gains / np.einsum("tkr,cr->tkc", leanings, sizes)).transpose(2, 0, 1))
    first = np.broadcast_to(even / whole, (len(sizes), 1, count, resources))
    offsets = _after_each(np.add, (most * np.maximum(gains - dots(even / whole, sizes), 0)).T)
    return np.concatenate([first, needed[..., None] * leanings], axis=1), offsets


def _after_each(operation: np.ufunc, rows: Floats) -> Floats:
    return np.concatenate([operation.accumulate(rows[:0:-1])[::-1], np.zeros_like(rows[:1])])
