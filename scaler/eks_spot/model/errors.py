"""The errors that reach a user."""

from collections.abc import Iterable
from enum import StrEnum
from typing import TypeVar

Choice = TypeVar("Choice", bound=StrEnum)


class BadInput(ValueError):
    """Something the user gave cannot be used. The message names the field, its value and the remedy."""


class Unavailable(Exception):
    """Kubernetes or AWS refused a call, or did not answer."""


class Conflict(Unavailable):
    """The object changed after it was read, so nothing was written."""


def one_of(choices: type[Choice], field: str, value: str) -> Choice:
    try:
        return choices(value)
    except ValueError:
        raise BadInput(f"{field} is {value!r}; use {listed(choices, 'or')}") from None


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last
