"""Options that several commands take."""

import json
from typing import Annotated

import typer

from eks_spot.model.settings import Preset

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PresetOption = Annotated[Preset, typer.Option(case_sensitive=False, help="How large a saving is worth a move.")]


def print_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2))
