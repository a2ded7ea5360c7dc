"""The times of the week at which nodes may be moved, such as "Mon-Fri 10:00-16:00 Europe/Berlin"."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from difflib import get_close_matches
from functools import cache
from itertools import groupby
from zoneinfo import ZoneInfo, available_timezones

from eks_spot.model.errors import BadInput

SHORTEST_MINUTES = 15
"""No move starts in a window's last 10 minutes, so a shorter one would hardly ever be used."""

_ALWAYS = "always"
_DAY = 24 * 60
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_EVERY_DAY = frozenset(range(7))
_DASHES = re.compile("[\N{HYPHEN}-\N{EM DASH}\N{MINUS SIGN}]")
_WINDOW = re.compile(
    r"(?P<days>[^0-9]*)(?P<start>[0-9]{1,2}:[0-9]{2}) ?- ?(?P<end>[0-9]{1,2}:[0-9]{2})"
    r"(?: (?P<zone>[^ ,]+))? ?(?:,|$)"
)
_FORM = f'write days, hours and a time zone, as in "Mon-Fri 10:00-16:00 Europe/Berlin", or "{_ALWAYS}"'


@dataclass(frozen=True, slots=True)
class Window:
    days: frozenset[int]
    """Those on which it opens. Monday is 0."""
    start_minute: int
    minutes: int
    zone: tzinfo

    def is_open(self, now: float) -> bool:
        # By the clock on the wall, so the hour that daylight saving skips or repeats is skipped or repeated here too.
        local = datetime.fromtimestamp(now, self.zone)
        days_ago, open_for = divmod(local.hour * 60 + local.minute - self.start_minute, _DAY)
        return open_for < self.minutes and (local.weekday() + days_ago) % 7 in self.days

    def __str__(self) -> str:
        end = (self.start_minute + self.minutes - 1) % _DAY + 1
        hours = "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (self.start_minute, end))
        return f"{_days_text(self.days)} {hours} {self.zone}"


@dataclass(frozen=True, slots=True)
class Windows:
    windows: tuple[Window, ...] = ()
    """With none, moving is always allowed."""

    @staticmethod
    def parse(text: str) -> "Windows":
        """Raises BadInput with only the remedy, since the caller knows where the text came from."""
        if text.strip().lower() == _ALWAYS:
            return Windows()
        parts = [" ".join(part.split()) for part in re.split("[;\n]", _DASHES.sub("-", text)) if part.strip()]
        if not parts:
            raise BadInput(_FORM)
        return Windows(tuple(window for part in parts for window in _between_commas(part)))

    def is_open(self, now: float) -> bool:
        return not self.windows or any(window.is_open(now) for window in self.windows)

    def __str__(self) -> str:
        return "; ".join(map(str, self.windows)) or _ALWAYS


def _between_commas(text: str) -> list[Window]:
    found: list[re.Match[str]] = []
    while (position := found[-1].end() if found else 0) < len(text):
        if not (match := _WINDOW.match(text, position)):
            raise BadInput(_FORM)
        found.append(match)
    # In "Mon 10:00-12:00, 14:00-16:00 Europe/Berlin", the day and the zone are probably meant for both.
    if len({(bool(match["days"].strip()), bool(match["zone"])) for match in found}) > 1:
        raise BadInput("windows share neither days nor a zone; give them in each, or part the windows with ';'")
    return [_window(match) for match in found]


def _window(match: re.Match[str]) -> Window:
    start, end = _minute(match["start"]), _minute(match["end"])
    if start == _DAY:
        raise BadInput("24:00 is the end of a day; start the window at 00:00 of the next")
    minutes = end - start if end >= start else end + _DAY - start
    if minutes < SHORTEST_MINUTES:
        raise BadInput(f"make each window at least {SHORTEST_MINUTES} minutes long (a whole day is 00:00-24:00)")
    return Window(_days(match["days"]), start, minutes, _zone(match["zone"] or "UTC"))


def _minute(clock: str) -> int:
    hour, minute = map(int, clock.split(":"))
    if minute > 59 or hour * 60 + minute > _DAY:
        raise BadInput(f"{clock} is not a time of day; use 00:00 to 24:00")
    return hour * 60 + minute


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for span in re.findall("[^ ,]+", re.sub(" ?- ?", "-", text)):
        ends = [_day(name) for name in span.split("-", 1)]
        days.update((ends[0] + later) % 7 for later in range((ends[-1] - ends[0]) % 7 + 1))
    return frozenset(days) or _EVERY_DAY


def _day(name: str) -> int:
    for number, day in enumerate(_DAYS):
        if len(name) >= 3 and day.lower().startswith(name.lower()):
            return number
    raise BadInput(f"{name!r} is not a day; use Mon to Sun, as in Mon-Fri or Sat,Sun, or no days for every day")


def _days_text(days: frozenset[int]) -> str:
    runs = [[_DAYS[day][:3] for day in run] for held, run in groupby(range(7), days.__contains__) if held]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs)


def _zone(name: str) -> tzinfo:
    if name.lower() == "utc":
        return UTC
    if known := _zone_names().get(name.lower()):
        return ZoneInfo(known)
    nearest = get_close_matches(name.lower(), _zone_names(), n=1)
    example = _zone_names()[nearest[0]] if nearest else "Europe/Berlin"
    raise BadInput(f"{name!r} is not a time zone; use an IANA name, such as {example}")


@cache
def _zone_names() -> dict[str, str]:
    # Some systems list "localtime", which would mean one zone here and another in the pod.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
