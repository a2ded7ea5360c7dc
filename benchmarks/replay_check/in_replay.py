"""The trace in the replay, just as `eks-spot replay` runs it."""

from dataclasses import replace

from benchmarks.replay_check.figures import Figures
from eks_spot.model.comparison import Policy
from eks_spot.model.settings import Settings
from eks_spot.model.trace import Conditions
from eks_spot.scheduling.scoring import Scoring
from eks_spot.sim.replay.policies import set_up
from eks_spot.sim.replay.run import Run


def new_run(policy: Policy, conditions: Conditions) -> Run:
    return Run(conditions, set_up(policy, conditions, Settings.of), Scoring.LEAST_ALLOCATED)


def run_in_replay(policy: Policy, conditions: Conditions, seed: int) -> Figures:
    outcome = new_run(policy, replace(conditions, seed=seed)).outcome(lambda _: None)
    return Figures(outcome.dollars, outcome.launches, outcome.evictions, outcome.samples)
