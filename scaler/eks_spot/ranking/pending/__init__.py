"""What will become of one pending pod: where it fits, and which group the autoscaler will grow for it."""

from eks_spot.ranking.pending.prospects import prospects_of
from eks_spot.ranking.pending.records import Choice, ChosenBy, Fit, Misfit, Outcome, Priorities, Prospects, Reason

__all__ = ["Choice", "ChosenBy", "Fit", "Misfit", "Outcome", "Priorities", "Prospects", "Reason", "prospects_of"]
