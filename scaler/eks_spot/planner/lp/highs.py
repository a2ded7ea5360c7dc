"""A linear program that may grow between solves."""

import highspy
import numpy as np

from eks_spot.planner.lp.arrays import Floats, Ints

_PRIMAL_SIMPLEX = 4
_MOST_PIVOTS = 20_000


class Program:
    """Minimises, with each row at least its floor and no column below zero."""

    def __init__(self, floors: Floats) -> None:
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("threads", 1)
        self._highs.setOptionValue("presolve", "off")
        self._highs.setOptionValue("simplex_iteration_limit", _MOST_PIVOTS)
        self._rows, none = len(floors), np.zeros(0, dtype=np.int32)
        self._highs.addRows(self._rows, floors, np.full(self._rows, np.inf), 0, none, none, np.zeros(0))

    def add(self, costs: Floats, limits: Floats | float, rows: Ints, entries: Floats) -> None:
        """Each line of `rows` and `entries` is one column."""
        present = entries != 0
        lengths = present.sum(axis=1)
        self._highs.addCols(
            len(costs),
            costs,
            np.zeros(len(costs)),
            np.full(len(costs), limits),
            int(lengths.sum()),
            (np.cumsum(lengths) - lengths).astype(np.int32),
            rows[present].astype(np.int32),
            entries[present],
        )

    @property
    def columns(self) -> int:
        return self._highs.getNumCol()

    def close(self, columns: range) -> None:
        zeros = np.zeros(len(columns))
        self._highs.changeColsBounds(len(columns), np.array(columns, dtype=np.int32), zeros, zeros)

    def solve(self) -> tuple[float, Floats]:
        """The cost, and the rows' duals. Should the solver give up, they are merely poor: no proof rests on them."""
        self._highs.run()
        # New columns leave the last solution feasible.
        self._highs.setOptionValue("simplex_strategy", _PRIMAL_SIMPLEX)
        solution = self._highs.getSolution()
        duals = np.array(solution.row_dual) if solution.dual_valid else np.zeros(self._rows)
        return self._highs.getObjectiveValue(), np.maximum(duals, 0)
