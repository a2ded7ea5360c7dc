"""What the LP is asked. Its work is limited in rounds and width, never in time, so the answers repeat."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from eks_spot.planner.lp.arrays import Floats, dots, how_many, ranks
from eks_spot.planner.lp.cores import Cores
from eks_spot.planner.lp.knapsacks import fill
from eks_spot.planner.lp.master import Duals, Master
from eks_spot.planner.lp.problem import Problem

_ROUNDS = 12
_WIDTH = 200
_PROOF_WIDTH = 4000
_NEW_FILLINGS = 20
_TOLERANCE = 0.001
_CLOSE_ENOUGH = 0.005
_PULLS = ((0.005, 0.2), (0.02, 0.2), (0.08, 0.2), (0.3, 0.2))
_RESOURCE_FLOOR = 0.8
_LEAST_FLOOR = 0.05


@lru_cache(maxsize=128)
def pod_values(problem: Problem) -> Floats:
    """By class. A pod is worth its best split into a core and sand, so one that asks more is never worth less."""
    fluid, cores = Master(problem, Cores.none(problem)).solve(), Cores.of(problem)
    *_, (duals, _) = _rounds(problem, cores, _most(problem, cores), fluid)
    values = duals.of_sand(problem.sizes, problem.takes)
    for size, takes, value in zip(cores.sizes, cores.takes, duals.cores, strict=True):
        holders = (problem.sizes >= size).all(axis=1) & (problem.takes <= takes).all(axis=1)
        split = value + duals.of_sand(problem.sizes[holders] - size, problem.takes[holders])
        values[holders] = np.maximum(values[holders], split)
    # To the LP, a pod that fits into others' gaps is free. A search that believed so would leave it for last.
    floor = _RESOURCE_FLOOR * fluid.of_sand(problem.sizes, problem.takes)
    least = _LEAST_FLOOR * np.where(problem.takes, problem.shares * problem.prices, np.inf).min(axis=1)
    return np.asarray(np.maximum(values, np.maximum(floor, least)))


@lru_cache(maxsize=8)
def least_cost(problem: Problem) -> float:
    """No whole nodes that hold the pods cost less."""
    whole_sand, cores = Cores.none(problem), Cores.of(problem)
    fluid = Master(problem, whole_sand).solve()
    most = np.minimum(_most(problem, cores), np.minimum(cores.demand, cores.caps))
    tried = list(_rounds(problem, cores, most, fluid))
    duals = tried[-1][0]
    tried.append((duals, fill(problem.rooms, cores.sizes, most, duals, _PROOF_WIDTH, _TOLERANCE).ceilings))
    proofs = [_proven(problem, cores, *each) for each in tried]
    return max(_proven(problem, whole_sand, fluid, (fluid.resources * problem.rooms).sum(axis=1)), *proofs)


def _most(problem: Problem, cores: Cores) -> Floats:
    return np.asarray(how_many(problem.rooms[:, None], cores.sizes) * cores.takes.T)


def _rounds(problem: Problem, cores: Cores, most: Floats, fluid: Duals) -> Iterator[tuple[Duals, Floats]]:
    master = Master(problem, cores)
    shape, core = np.nonzero(most)
    master.add(shape, np.eye(len(cores.sizes))[core] * most[shape])
    centre = fluid._replace(cores=fluid.of_sand(cores.sizes, cores.takes))
    master.steady(centre.cores, _PULLS)
    for _ in range(_ROUNDS):
        duals = master.solve()
        found = fill(problem.rooms, cores.sizes, most, duals, _WIDTH, _TOLERANCE)
        yield duals, found.ceilings
        if not len(found.shapes) or duals.cost <= fluid.cost * (1 + _CLOSE_ENOUGH):
            return
        best = ranks(found.shapes) < _NEW_FILLINGS
        master.add(found.shapes[best], found.fillings[best])


def _proven(problem: Problem, cores: Cores, duals: Duals, ceilings: Floats) -> float:
    """Give the pods any values. A fleet costs their sum, less whatever its nodes hold above their prices, or more.

    This takes the best multiple of the values: the one at which the nodes that would gain could hold them all.
    """
    sand = duals.of_sand(cores.sand(problem), problem.takes)
    value = (duals.cores * cores.demand).sum() + (sand * problem.demand).sum()
    useful = ceilings[problem.tier_shapes] > 0
    held, prices = ceilings[problem.tier_shapes][useful], problem.tier_prices[useful]
    nodes = np.minimum(problem.tier_nodes[useful], problem.demand.sum())
    order = np.argsort(multiples := prices / held, kind="stable")
    bounds = multiples[order] * (value - np.cumsum((nodes * held)[order])) + np.cumsum((nodes * prices)[order])
    return float(bounds.max(initial=0))
