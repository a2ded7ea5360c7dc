"""Array types, and the few operations on rows that numpy lacks."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]


def alike(*blocks: Floats | Flags | Ints) -> tuple[Ints, Ints]:
    """Numbers the rows of the blocks by their content. Gives one row for each number, and the numbers."""
    table = np.column_stack([np.packbits(each > 0, axis=1) if each.dtype == np.bool_ else each for each in blocks])
    order = np.lexsort(table.T)
    is_first = np.ones(len(table), dtype=np.bool_)
    is_first[1:] = (table[order[1:]] != table[order[:-1]]).any(axis=1)
    numbers = np.empty(len(table), dtype=np.intp)
    numbers[order] = np.cumsum(is_first) - 1
    return order[is_first], numbers


def combined(operation: np.ufunc, rows: NDArray[np.generic], numbers: Ints) -> NDArray[np.float64]:
    """One row for each number, from 0 up."""
    order = np.argsort(numbers, kind="stable")
    starts = np.flatnonzero(np.diff(numbers[order], prepend=-1))
    return np.asarray(operation.reduceat(rows[order], starts), dtype=np.float64)


def cells(amounts: Floats, step: float) -> Floats:
    """On a grid whose lines are 2 ** step times apart. Zero has a cell of its own."""
    return np.where(amounts > 0, np.floor(np.log2(np.maximum(amounts, 1)) / step), -1)


def dots(rows: Floats, others: Floats) -> Floats:
    """Each row with each other. Not by BLAS, which starts threads and sums in an order that depends on the machine."""
    return np.asarray(np.einsum("ir,jr->ij", rows, others))


def ranks(ordered: Ints) -> Ints:
    """Each one's place among its equals."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def how_many(rooms: Floats, sizes: Floats) -> Floats:
    """Of each size fit each room, as the two broadcast."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.floor(reduce(np.fmin, np.moveaxis(rooms / sizes, -1, 0))))
