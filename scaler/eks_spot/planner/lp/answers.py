"""What the LP is asked. Its work is limited in rounds and width, never in time, so the answers repeat."""

from functools import lru_cache

import numpy as np

from eks_spot.planner.lp.arrays import Floats, how_many, ranks
from eks_spot.planner.lp.cores import Cores
from eks_spot.planner.lp.knapsacks import fill
from eks_spot.planner.lp.master import Duals, Master, Pulls
from eks_spot.planner.lp.problem import Problem

_LEAST_ROUNDS, _ROUNDS = 4, 14
_NEW_FILLINGS = 20
"""For each shape, in a round."""
_SIEVINGS = 4
_FIRST_PULLS = ((0.005, 0.2), (0.02, 0.2), (0.08, 0.2), (0.3, 0.2))
_LIGHT_PULLS = ((0.005, 0.03), (0.1, 0.02))
_TIGHT = 0.002
"""A share of the cost that is not worth more work."""
_CLOSE_ENOUGH, _LUMPY = 0.005, 0.06
"""Shares by which the LP costs more with cores than with sand alone. It cannot cost less."""
_SMALL, _RESOURCE_FLOOR = 0.1, 0.85
"""Up to the first share of a middling node, a pod is worth at least the second share of its price as sand."""
_LEAST_FLOOR = 0.05
"""Of its largest share of a node's price, for one that asks only for what is plentiful."""


@lru_cache(maxsize=128)
def pod_values(problem: Problem) -> Floats:
    """By class. A pod is worth its best split into a core and sand, so one that asks more is never worth less."""
    cores, (fluid, _) = Cores.of(problem), _as_sand(problem)
    duals = _solved(problem, cores, _most(problem, cores), fluid, _LIGHT_PULLS)
    values = duals.of_sand(problem.sizes, problem.takes)
    for size, takes, value in zip(cores.sizes, cores.takes, duals.cores, strict=True):
        holders = (problem.sizes >= size).all(axis=1) & (problem.takes <= takes).all(axis=1)
        split = value + duals.of_sand(problem.sizes[holders] - size, problem.takes[holders])
        values[holders] = np.maximum(values[holders], split)
    as_sand = fluid.of_sand(problem.sizes, problem.takes)
    if ((as_sand - values) * problem.demand).sum() > 0:
        values = as_sand
    # To the LP, a pod that fits into others' gaps is free. A search that believed so would leave it for last.
    small_parts = np.minimum(problem.sizes, _SMALL * np.median(problem.rooms, axis=0))
    floor = _RESOURCE_FLOOR * fluid.of_sand(small_parts, problem.takes)
    least = _LEAST_FLOOR * np.where(problem.takes, problem.shares * problem.prices, np.inf).min(axis=1)
    return np.asarray(np.maximum(values, np.maximum(floor, least)))


@lru_cache(maxsize=8)
def least_cost(problem: Problem) -> float:
    """No whole nodes that hold the pods cost less."""
    cores, (fluid, bound) = Cores.of(problem), _as_sand(problem)
    most = np.minimum(_most(problem, cores), np.minimum(cores.demand, cores.caps))
    duals = _solved(problem, cores, most, fluid, ())
    if duals.cost <= bound * (1 + _TIGHT):
        return bound
    ceilings = fill(problem.rooms, cores.sizes, most, duals, proving=True).ceilings
    return max(bound, _proven(problem, cores, duals, ceilings))


def _as_sand(problem: Problem) -> tuple[Duals, float]:
    """The duals if every pod were all sand, and the bound that they prove."""
    cores, tried, bounds = Cores.none(problem), list[Duals](), []
    for _ in range(_SIEVINGS):
        tried.append(duals := Master(problem, cores, tried).solve())
        bounds.append(_proven(problem, cores, duals, (duals.resources * problem.rooms).sum(axis=1)))
        if duals.cost <= bounds[-1] * (1 + _TIGHT):
            break
    return tried[bounds.index(max(bounds))], max(bounds)


def _most(problem: Problem, cores: Cores) -> Floats:
    return np.asarray(how_many(problem.rooms[:, None], cores.sizes) * cores.takes.T)


def _solved(problem: Problem, cores: Cores, most: Floats, fluid: Duals, last_pulls: Pulls) -> Duals:
    """By column generation, which starts under strong pulls and goes on under the last ones once it has settled."""
    if not len(cores.sizes):
        return fluid
    master, (shape, core) = Master(problem, cores, [fluid]), np.nonzero(most)
    master.add(shape, np.eye(len(cores.sizes))[core] * most[shape])
    master.steady(centre := fluid.of_sand(cores.sizes, cores.takes), _FIRST_PULLS)
    duals, eased = master.solve(), False
    for number in range(_ROUNDS):
        if duals.cost <= fluid.cost * (1 + _CLOSE_ENOUGH) and number >= _LEAST_ROUNDS:
            break
        found = fill(problem.rooms, cores.sizes, most, duals)
        if len(found.shapes):
            best = ranks(found.shapes) < _NEW_FILLINGS
            master.add(found.shapes[best], found.fillings[best])
            before, duals = duals, master.solve()
            if eased or duals.cost < before.cost * (1 - _TIGHT) or duals.cost < fluid.cost * (1 + _LUMPY):
                continue
        elif eased:
            break
        master.steady(centre, last_pulls)
        duals, eased = master.solve(), True
    return duals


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
