"""The kinds of value that settings take. A reader raises BadInput with only the remedy; its caller names the rest."""

import re
from collections.abc import Callable
from decimal import Decimal

from eks_spot.model.durations import duration_text, go_duration
from eks_spot.model.errors import BadInput, Choice, listed
from eks_spot.model.resources import parse_quantity

_NUMBER = re.compile(r"([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_DECIMAL_COMMA = re.compile(r"(?<=[0-9]),(?=[0-9])")
_THOUSANDS_OR_DECIMAL = re.compile(r"(?<![0-9.,])[1-9][0-9]{0,2},[0-9]{3}(?![0-9.,])")
_UNIT_WORDS = re.compile(r"(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r)s?")
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_MONTH_SECONDS = 30 * 24 * 3600


def flag(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise BadInput("use true or false")
    return _TRUTH[text.lower()]


def count(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        number = _number(text)
        if number is None or not number.is_integer() or not least <= number <= most:
            raise BadInput(f"give a whole number from {least} to {most}")
        return int(number)

    return read


def seconds(least: float = 0, most: float = _MONTH_SECONDS) -> Callable[[str], float]:
    def read(text: str) -> float:
        if (length := _number(text)) is None:
            terms = re.sub(r"(?<=[a-z])\s|\s(?=[a-z])", "", _with_point(text).lower())
            length = go_duration(_UNIT_WORDS.sub(r"\1\2\3", terms))
        if length is None or not least <= length <= most:
            span = f"from {duration_text(least)} to {duration_text(most)}"
            raise BadInput(f"give seconds, or a duration such as 90s or 10m, {span}")
        return length

    return read


def share(text: str) -> float:
    number = _number(text.removesuffix("%").rstrip())
    if number is not None and text.endswith("%"):
        number = float(Decimal(str(number)) / 100)
    if number is None or number > 1:
        raise BadInput("give a share from 0 to 1, such as 0.15 or 15%")
    return number


def dollars(text: str) -> float:
    number = _number(text.strip("$").strip())
    if number is None or number > 1000:
        raise BadInput("give a number of dollars from 0 to 1000, such as 0.05")
    return number


def amount(resource: str) -> Callable[[str], int]:
    def read(text: str) -> int:
        quantity = re.sub(r"(?i) ?([kmgt])ib?$", lambda unit: f"{unit[1].upper()}i", _with_point(text))
        try:
            return parse_quantity(resource, quantity)
        except BadInput:
            raise BadInput("give a Kubernetes quantity, such as 500m or 4 for CPU, and 16Gi for memory") from None

    return read


def choice(choices: type[Choice]) -> Callable[[str], Choice]:
    def read(text: str) -> Choice:
        try:
            return choices(re.sub("[ _]", "-", text.lower()))
        except ValueError:
            raise BadInput(f"use {listed(choices, 'or')}") from None

    return read


def any_of(choices: type[Choice]) -> Callable[[str], tuple[Choice, ...]]:
    return lambda text: tuple(dict.fromkeys(map(choice(choices), _words(text))))


def kinds(text: str) -> tuple[str, ...]:
    for word in _words(text):
        if not re.fullmatch("[A-Za-z][-A-Za-z0-9]{0,62}", word):
            raise BadInput("list the kinds of the pods' owners, without an API group, as in Job,Workflow,Pod")
        if word.lower() == "cronjob":
            raise BadInput("a CronJob's pods are owned by its Jobs; write Job")
    return tuple(dict.fromkeys(_words(text)))


def _number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text := _with_point(text)) else None


def _with_point(text: str) -> str:
    if _THOUSANDS_OR_DECIMAL.search(text):
        raise BadInput(f"that could mean two things; write {text.replace(',', '')} or {text.replace(',', '.')}")
    return _DECIMAL_COMMA.sub(".", text)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)
