"""A whole plan."""

from collections.abc import Callable
from dataclasses import replace

from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.bound import lower_bound
from eks_spot.planner.costs import wastes, with_blockers
from eks_spot.planner.kept import why_they_stay
from eks_spot.planner.records import Plan, Reason
from eks_spot.planner.rounds import Rounds, renumbered
from eks_spot.planner.survey import Survey


def plan(snapshot: Snapshot, settings: Settings, *, out_of_time: Callable[[], bool] = lambda: False) -> Plan:
    """Every move until none is left, each as if the one before had been carried out."""
    survey = Survey(snapshot, settings)
    snapshot = survey.snapshot
    bound, rounds = lower_bound(snapshot), Rounds(survey)
    # Every round saves money or leaves fewer outdated nodes, so this ends.
    while rounds.play(out_of_time):
        pass
    kept = why_they_stay(rounds.fleet, rounds.unrenewed, out_of_time)
    held = {name: each for name, each in rounds.unrenewed.items() if name in rounds.fleet.nodes}
    found = Plan(
        cost=survey.cost,
        moves=renumbered(rounds.moves, snapshot),
        kept=kept,
        unpriced=survey.unpriced,
        complete=rounds.complete and all(each.reason is not Reason.OUT_OF_TIME for each in kept),
        lower_bound=bound,
        outdated=tuple(replace(each, kept=held.get(name)) for name, each in sorted(survey.outdated.items())),
    )
    return with_blockers(found, wastes(found, snapshot, survey.values.of), snapshot, settings)
