"""The configuration LP: the cheapest fleet for some pods, if nodes could be bought in fractions.

Each column is one way to fill a node. Listing those for every class of pod would take too long, so a pod counts as a
core, which a node holds whole, and sand, which pours into whatever room is left. With few classes, the core is the pod.
"""

from eks_spot.planner.lp.answers import least_cost, pod_values
from eks_spot.planner.lp.problem import Demand, Measure, Problem, Supply

__all__ = ["Demand", "Measure", "Problem", "Supply", "least_cost", "pod_values"]
