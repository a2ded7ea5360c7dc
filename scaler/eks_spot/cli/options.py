"""Options that several commands take."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from eks_spot.model.errors import BadInput
from eks_spot.model.setting_values import seconds
from eks_spot.model.settings import Mode, Preset, Settings

DEFAULT_TIME_LIMIT = "5m"

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A snapshot folder.")]
TimeLimit = Annotated[
    str, typer.Option(metavar="DURATION", help="When to settle for the best plan so far, as in 30s. 0 is never.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PresetOption = Annotated[Preset, typer.Option(case_sensitive=False, help="How large a saving is worth a move.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Override a setting, as in movable-kinds=Job. May be repeated."),
]


def chosen_settings(preset: Preset, assignments: Sequence[str] | None, mode: Mode = Mode.ON) -> Settings:
    written = []
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise BadInput(f"--set is {assignment!r}; write NAME=VALUE, as in max-moves-per-hour=4")
        written.append((name, value))
    return Settings.of(preset, mode).with_written(written, "--set {}")


def countdown(time_limit: str) -> Callable[[], bool]:
    """Starts now, and says whether the time has run out."""
    try:
        length = seconds()(time_limit.strip())
    except BadInput as remedy:
        raise BadInput(f"--time-limit is {time_limit!r}; {remedy}") from None
    end = time.monotonic() + length
    return lambda: length > 0 and time.monotonic() >= end


def print_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2))
