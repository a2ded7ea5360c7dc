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
from eks_spot.report.plan import plan_json, print_plan
from eks_spot.report.tables import new_console
from eks_spot.snapshot import read_snapshot


def plan(
    folder: Folder,
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT,
    as_json: AsJson = False,
) -> None:
    """Show the moves that would make a saved cluster cheaper, and what keeps the other nodes."""
    out_of_time, settings = countdown(time_limit), chosen_settings(preset, assignments)
    result = planner.plan(read_snapshot(folder), settings, out_of_time=out_of_time)
    if as_json:
        print_json(plan_json(result))
    else:
        print_plan(result, new_console())
