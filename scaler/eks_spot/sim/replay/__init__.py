"""Replaying a trace under several policies."""

from collections.abc import Callable, Sequence
from functools import partial

from eks_spot.model.comparison import Comparison, Policy
from eks_spot.model.settings import Preset, Settings
from eks_spot.model.trace import Conditions
from eks_spot.scheduling.scoring import Scoring
from eks_spot.sim.replay.bound import bound_over_time
from eks_spot.sim.replay.policies import set_up, terms_of
from eks_spot.sim.replay.run import Run

__all__ = ["compare"]


def compare(
    conditions: Conditions,
    policies: Sequence[Policy],
    *,
    settings_of: Callable[[Preset], Settings] = Settings.of,
    scoring: Scoring = Scoring.LEAST_ALLOCATED,
    on_progress: Callable[[str, float], None] = lambda *_: None,
) -> Comparison:
    """`on_progress` is told the name of a policy, or "bound", and the share of it that is done."""
    outcomes = {
        policy: Run(conditions, set_up(policy, conditions, settings_of), scoring).outcome(partial(on_progress, policy))
        for policy in policies
    }
    bound = bound_over_time(conditions, terms_of(settings_of), partial(on_progress, "bound"))
    return Comparison(
        conditions=conditions,
        outcomes=outcomes,
        bound=bound.samples(),
        bound_dollars=bound.dollars,
    )
