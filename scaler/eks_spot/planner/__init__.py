"""Finds moves that make the fleet cheaper, and says why each other node stays. It does no I/O."""

from eks_spot.planner.blockers import Blockers
from eks_spot.planner.greedy import advise, plan
from eks_spot.planner.recheck import still_holds
from eks_spot.planner.records import Advice, GivenUp, Kept, Move, NewNode, Plan, Reason
from eks_spot.planner.routes import movers_of, open_nodes
from eks_spot.planner.singles import full_quota, surges

__all__ = [
    "Advice",
    "Blockers",
    "GivenUp",
    "Kept",
    "Move",
    "NewNode",
    "Plan",
    "Reason",
    "advise",
    "full_quota",
    "movers_of",
    "open_nodes",
    "plan",
    "still_holds",
    "surges",
]
