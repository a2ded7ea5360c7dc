"""Moments, as people, programs and spreadsheets write them. One without a zone is UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime

from eks_spot.model.errors import BadInput, listed

_FORM = "write it as in 2024-02-02T00:00:00Z"
_LONGEST = 80
_YEARS = range(1970, 9000)
_UNIX = re.compile(r"(?P<seconds>[0-9]{10}(?:[.,][0-9]+)?)|[0-9]{13}")
_NUMERIC_DATE = re.compile(r"(?<![0-9:.+-])([0-9]{1,4})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{1,2})(?![0-9:])")
_MONTH = re.compile("JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC")
_CERTAIN_YEAR = re.compile(r"(?<![0-9+])[0-9]{4}(?![0-9])|[0-9]-[A-Z]{3}-[0-9]")
_DOTTED_HOUR = re.compile(r"[0-9],?[ T]+[0-9]{1,2}[.,][0-9]{1,2}(?![0-9]|\.[0-9]{4})")
"""Python takes 15.30 for three tenths of a second past 15:00."""
_ORDERS = ("ymd", "dmy", "mdy")


def time_text(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_time(field: str, text: str, orders: Iterable[str] = _ORDERS) -> float:
    """`orders` is what `date_orders` gives for the other times of its column."""
    try:
        moment = _moment(text.strip().upper(), orders)
        if moment.year not in _YEARS:
            raise ValueError
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except BadInput as cause:
        raise BadInput(f"{field} is {text!r}, {cause}; {_FORM}") from None
    except (ValueError, ArithmeticError):
        raise BadInput(f"{field} is {text!r}; {_FORM}") from None


def date_orders(texts: Iterable[str]) -> set[str]:
    """The orders of day, month and year that fit them all. One 13/02/2024 says how to read 01/02/2024."""
    orders = set(_ORDERS)
    for text in texts:
        if (found := _NUMERIC_DATE.search(text)) and len(found[1]) < 4:
            orders &= _readings(found).keys()
    return orders


def _moment(text: str, orders: Iterable[str]) -> datetime:
    if len(text) > _LONGEST or _DOTTED_HOUR.search(text):
        raise ValueError
    if unix := _UNIX.fullmatch(text):
        return datetime.fromtimestamp(float(text.replace(",", ".")) / (1 if unix["seconds"] else 1000), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if found := _NUMERIC_DATE.search(text):
        text = f"{text[: found.start()]}{_day(found, orders)}{text[found.end() :]}"
    elif not (_MONTH.search(text) and _CERTAIN_YEAR.search(text)):
        raise ValueError  # dateutil would guess the order
    return _spelt_out(text)


def _day(found: re.Match[str], orders: Iterable[str]) -> date:
    readings = _readings(found)
    if not (days := {readings[order] for order in orders if order in readings} or set(readings.values())):
        raise ValueError
    if len(days) > 1:
        raise BadInput(f"which could be {listed((f'{day.day} {day:%B %Y}' for day in sorted(days)), 'or')}")
    return days.pop()


def _readings(found: re.Match[str]) -> dict[str, date]:
    first, mark, second, third = found.groups()
    readings = {}
    # Those who write dots put the day first.
    for order in ["ymd"] if len(first) == 4 else ["dmy"] if mark == "." else _ORDERS:
        year, month, day = ((first, second, third)[order.index(part)] for part in "ymd")
        if len(year) in (2, 4):
            with suppress(ValueError):
                readings[order] = date(int(year) + 2000 * (len(year) == 2), int(month), int(day))
    return readings


def _spelt_out(text: str) -> datetime:
    # Slow to import, and seldom needed.
    from dateutil.parser import parse

    # dateutil takes UTC+2 to be two hours behind, as POSIX does and nobody else. Go ends with "+0000 UTC".
    text = re.sub(r"(UTC|GMT) ?(?=[-+])|(?<=[-+][0-9]{4}) [A-Z ]+$", " ", re.sub("[()]", "", text))
    # It fills in what is missing from the default, so a date is whole if two of them agree.
    defaults = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC)
    one: datetime
    one, other = (parse(text, default=default, tzinfos=_offset) for default in defaults)
    if one != other:
        raise ValueError
    return one


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:
        raise BadInput(f"and {zone} is no certain offset from UTC")
    return seconds or 0
