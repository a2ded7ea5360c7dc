"""What was typed: options that take several values, and options that only go with another."""

from collections.abc import Iterable, Sequence

import typer

from eks_spot.model.errors import BadInput

Texts = list[str] | None


def split(values: Texts) -> list[str]:
    """An option may be repeated, or have commas."""
    return [part.strip() for value in values or () for part in value.split(",")]


def pairs(option: str, written: Iterable[str], example: str) -> list[tuple[str, str]]:
    found = []
    for text in written:
        key, equals, value = text.partition("=")
        if not equals:
            raise BadInput(f"{option} has {text!r}; write it as in {example}")
        found.append((key.strip(), value))
    return found


def mapping(option: str, written: Iterable[str], example: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, value in pairs(option, written, example):
        if found.setdefault(key, value) != value:
            raise BadInput(f"{option} has {key!r} twice, and only one would count; drop one")
    return found


def refuse_given(context: typer.Context, parameters: Sequence[str], because: str) -> None:
    """An option that would have no effect is a mistake."""
    for each in context.command.params:
        if each.name in parameters and (source := context.get_parameter_source(each.name)) and source.name != "DEFAULT":
            raise BadInput(f"{each.opts[0]} is given, {because}")
