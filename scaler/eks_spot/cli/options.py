"""Options that several commands take."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from eks_spot.model.errors import BadInput
from eks_spot.model.setting_values import seconds
from eks_spot.model.settings import Mode, Preset, Settings

DEFAULT_TIME_LIMIT = "5m"

Value = TypeVar("Value")

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A snapshot folder.")]
TimeLimit = Annotated[
    str, typer.Option(metavar="DURATION", help="When to settle for the best plan so far, as in 30s. 0 is never.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HtmlOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with charts.")]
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


def value_of(option: str, text: str, read: Callable[[str], Value]) -> Value:
    """By one of the readers of settings' values."""
    try:
        return read(text.strip())
    except BadInput as remedy:
        raise BadInput(f"{option} is {text!r}; {remedy}") from None


def countdown(time_limit: str) -> Callable[[], bool]:
    """Starts now, and says whether the time has run out."""
    length = value_of("--time-limit", time_limit, seconds())
    end = time.monotonic() + length
    return lambda: length > 0 and time.monotonic() >= end


def print_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2))
