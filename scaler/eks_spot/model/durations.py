"""Lengths of time, written as Kubernetes and the autoscaler write them."""

import re
from decimal import Decimal

_NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "\N{MICRO SIGN}s": 10**3,
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
}
_LONGEST = 1000
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_NANOSECONDS)})")
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_TERM.pattern})+)")


def go_duration(text: str) -> float | None:
    """The seconds in a text that Go's time.ParseDuration accepts, such as 1h30m or 1.5h."""
    if len(text) > _LONGEST or not _DURATION.fullmatch(text):
        return None
    sign = -1 if text.startswith("-") else 1
    nanoseconds = sign * sum(int(Decimal(number) * _NANOSECONDS[unit]) for number, unit in _TERM.findall(text))
    return nanoseconds / 1e9 if -(2**63) <= nanoseconds < 2**63 else None


def duration_text(seconds: float) -> str:
    """As a person would write it: 1h30m for 5400."""
    minutes, rest = divmod(Decimal(str(seconds)), 60)
    terms = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{count.normalize():f}{unit}" for count, unit in terms if count) or "0"
