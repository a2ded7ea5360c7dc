"""Finds moves that make the fleet cheaper, and says why each other node stays. It does no I/O."""

from eks_spot.planner.blockers import Blockers
from eks_spot.planner.greedy import advise, plan
from eks_spot.planner.recheck import still_holds
from eks_spot.planner.records import Advice, Kept, Move, NewNode, Plan, Reason

__all__ = ["Advice", "Blockers", "Kept", "Move", "NewNode", "Plan", "Reason", "advise", "plan", "still_holds"]
