"""Checks of the arguments that several components take. They run before any resource is registered."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

import pulumi

from eks_spot.model.errors import BadInput

Item = TypeVar("Item")
Ids = pulumi.Input[Sequence[pulumi.Input[str]]]


def check_name(name: str, longest: int) -> None:
    """The name goes into a node label, and into IAM role names, which have 64 characters."""
    if len(name) > longest or not re.fullmatch(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", name):
        raise BadInput(
            f"name is {name!r}; use up to {longest} letters and digits, with single hyphens or underscores between them"
        )


def whole_number(field: str, value: object, least: int, most: int) -> int:
    """A number that has been through the engine, as another stack's output has, is a float."""
    if not isinstance(value, int | float) or isinstance(value, bool) or value % 1 or not least <= value <= most:
        shown = "an Output, but decides which resources exist" if isinstance(value, pulumi.Output) else repr(value)
        raise BadInput(f"{field} is {shown}; give a whole number from {least} to {most}")
    return int(value)


def check_flag(field: str, value: object) -> None:
    if not isinstance(value, bool):
        raise BadInput(f"{field} is {value!r:.80}; it decides which resources exist, so give a plain True or False")


def refuse_given(reason: str, **arguments: object) -> None:
    """For arguments that another one leaves without effect."""
    if given := [field for field, value in arguments.items() if value is not None]:
        raise BadInput(f"{given[0]} is given, but {reason}; leave it out")


def checked_ids(field: str, ids: object, prefix: str) -> list[str]:
    items = [ids] if isinstance(ids, str) else ids
    if (
        not items
        or not isinstance(items, list | tuple)
        or not all(isinstance(each, str) and re.fullmatch(rf"{prefix}-\S+", each) for each in items)
    ):
        raise BadInput(f"{field} is {ids!r}; give a list of ids that begin with {prefix}-")
    return sorted(set(items))


def one_or_many(value: object) -> Sequence[Any]:
    """One value stands for a list of one; a string would otherwise be taken letter by letter."""
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def as_list(field: str, value: Item | Sequence[Item] | None, kind: type[Item]) -> list[Item]:
    items = one_or_many(value)
    if not all(type(item) is kind or (kind is str and isinstance(item, str)) for item in items):
        raise BadInput(
            f"{field} is {value!r}; give a list of {kind.__name__}. "
            "It decides which resources exist, so it cannot be an Output"
        )
    return list(dict.fromkeys(items))
