"""Checks of the arguments that several components take. They run before any resource is registered."""

import re
from collections.abc import Sequence
from typing import TypeVar

from eks_spot.model.errors import BadInput

Item = TypeVar("Item")


def check_name(name: str, longest: int) -> None:
    """The name goes into a node label, and into IAM role names, which have 64 characters."""
    if len(name) > longest or not re.fullmatch(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", name):
        raise BadInput(
            f"name is {name!r}; use up to {longest} letters and digits, with single hyphens or underscores between them"
        )


def check_whole_number(field: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise BadInput(f"{field} is {value!r}; give a whole number from {least} to {most}")


def as_list(field: str, value: Item | Sequence[Item] | None, kind: type[Item]) -> list[Item]:
    """One value stands for a list of one; a string would otherwise be taken letter by letter."""
    items = [] if value is None else value if isinstance(value, list | tuple) else [value]
    if not all(type(item) is kind or (kind is str and isinstance(item, str)) for item in items):
        raise BadInput(
            f"{field} is {value!r}; give a list of {kind.__name__}. "
            "It decides which resources exist, so it cannot be an Output"
        )
    return list(dict.fromkeys(items))  # type: ignore[arg-type]
