from pathlib import Path
from typing import Annotated

import typer

from eks_spot import planner
from eks_spot.cli.options import AsJson, PresetOption, SetOption, chosen_settings, print_json
from eks_spot.model.settings import Preset
from eks_spot.report.plan import plan_json, print_plan
from eks_spot.report.tables import new_console
from eks_spot.snapshot import read_snapshot


def plan(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A snapshot folder.")],
    preset: PresetOption = Preset.BALANCED,
    assignments: SetOption = None,
    as_json: AsJson = False,
) -> None:
    """Show the moves that would make a saved cluster cheaper, and why the other nodes stay."""
    settings = chosen_settings(preset, assignments)
    result = planner.plan(read_snapshot(folder), settings)
    if as_json:
        print_json(plan_json(result))
    else:
        print_plan(result, new_console())
