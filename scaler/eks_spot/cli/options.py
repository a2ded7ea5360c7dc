"""Options that several commands take."""

import json
from collections.abc import Sequence
from typing import Annotated

import typer

from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Mode, Preset, Settings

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


def print_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2))
