"""Finds moves that make the fleet cheaper, and says why each other node stays. It does no I/O."""

from eks_spot.planner.advice import advise, still_holds
from eks_spot.planner.answers import NodeAnswer, NodeFacts, NodeFate, PodAnswer, PodFate, PodMove, answer
from eks_spot.planner.blockers import Blockers
from eks_spot.planner.flaws import flaw
from eks_spot.planner.offers import can_launch, is_steady, takes_requests
from eks_spot.planner.outdated import is_stopped, outdated_nodes, proven_versions
from eks_spot.planner.planning import plan
from eks_spot.planner.records import Advice, Blocker, GivenUp, Kept, Move, NewNode, Outdated, Plan, Reason
from eks_spot.planner.routes import movers_of, open_nodes
from eks_spot.planner.singles import full_quota, surges
from eks_spot.planner.subjects import subject_named
from eks_spot.planner.worth import NOTHING, still_pays

__all__ = [
    "NOTHING",
    "Advice",
    "Blocker",
    "Blockers",
    "GivenUp",
    "Kept",
    "Move",
    "NewNode",
    "NodeAnswer",
    "NodeFacts",
    "NodeFate",
    "Outdated",
    "Plan",
    "PodAnswer",
    "PodFate",
    "PodMove",
    "Reason",
    "advise",
    "answer",
    "can_launch",
    "flaw",
    "full_quota",
    "is_steady",
    "is_stopped",
    "movers_of",
    "open_nodes",
    "outdated_nodes",
    "plan",
    "proven_versions",
    "still_holds",
    "still_pays",
    "subject_named",
    "surges",
    "takes_requests",
]
