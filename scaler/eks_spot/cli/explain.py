from typing import Annotated

import typer

from eks_spot import planner
from eks_spot.cli.options import (
    DEFAULT_TIME_LIMIT,
    AsJson,
    Folder,
    PresetOption,
    SetOption,
    TimeLimit,
    chosen_settings,
    countdown,
    print_json,
)
from eks_spot.model.settings import Preset
from eks_spot.report.answers import answer_json, print_answer
from eks_spot.report.tables import new_console
from eks_spot.snapshot import read_snapshot


def explain(
    folder: Folder,
    name: Annotated[str, typer.Argument(metavar="NAME", help="node/NAME or pod/NAMESPACE/NAME.")],
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT,
    as_json: AsJson = False,
) -> None:
    """Show what the plan does with one node or pod, and why."""
    out_of_time, settings = countdown(time_limit), chosen_settings(preset, assignments)
    snapshot = read_snapshot(folder)
    # First, so that a mistyped name does not wait for a plan.
    subject = planner.subject_named(name, snapshot)
    plan = planner.plan(snapshot, settings, out_of_time=out_of_time)
    answer = planner.answer(subject, plan, snapshot, settings)
    if as_json:
        print_json(answer_json(answer, plan.complete))
    else:
        print_answer(answer, plan.complete, new_console())
