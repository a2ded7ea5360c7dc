from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eks_spot.model.errors import BadInput
from eks_spot.model.windows import Windows

seeded = settings(derandomize=True, deadline=None, max_examples=300)

DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "Etc/GMT+12"]


def is_open(text, utc):
    return Windows.parse(text).is_open(datetime.fromisoformat(utc).replace(tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Mon-Fri 10:00-16:00 Europe/Berlin", "Mon-Fri 10:00-16:00 Europe/Berlin"),
        ("monday \N{EN DASH} FRIDAY 9:00 \N{EN DASH} 17:00  europe/berlin ", "Mon-Fri 09:00-17:00 Europe/Berlin"),
        ("Fri-Mon 22:00-06:00", "Mon,Fri-Sun 22:00-06:00 UTC"),
        ("Tues, Thurs,Sat-Sun 00:00-24:00", "Tue,Thu,Sat-Sun 00:00-24:00 UTC"),
        ("23:45-00:00 America/Port-au-Prince", "Mon-Sun 23:45-24:00 America/Port-au-Prince"),
        ("Mon,Wed 01:00-02:00, Sat 03:00-04:00", "Mon,Wed 01:00-02:00 UTC; Sat 03:00-04:00 UTC"),
        ("01:00-02:00; Sat 03:00-04:00 Asia/Tokyo;", "Mon-Sun 01:00-02:00 UTC; Sat 03:00-04:00 Asia/Tokyo"),
        ("Always", "always"),
    ],
)
def test_spellings(text, meaning):
    assert str(Windows.parse(text)) == meaning


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("", "write days, hours and a time zone"),
        ("Mon-Fri", "write days, hours"),
        ("Mon 10-16", "write days, hours"),
        ("10:00-16:00 Europe/Berlin Mon", "write days, hours"),
        ("Mo-Fr 10:00-16:00", "'Mo' is not a day"),
        ("Mon-Wed-Fri 10:00-16:00", "'Wed-Fri' is not a day"),
        ("10:00-24:01", "24:01 is not a time of day"),
        ("10:60-12:00", "10:60 is not a time of day"),
        ("24:00-02:00", "start the window at 00:00"),
        ("10:00-10:14", "at least 15 minutes"),
        ("23:55-00:05", "at least 15 minutes"),
        ("10:00-10:00", "a whole day is 00:00-24:00"),
        ("10:00-16:00 America/NewYork", "not a time zone.*America/New_York"),
        ("10:00-16:00 Europe", "not a time zone"),
        ("10:00-16:00 localtime", "not a time zone"),
        ("Mon 10:00-12:00, 14:00-16:00 Europe/Berlin", "share neither days nor a zone"),
    ],
)
def test_mistakes_get_a_remedy(text, remedy):
    with pytest.raises(BadInput, match=remedy):
        Windows.parse(text)


@pytest.mark.parametrize(
    ("text", "opens", "closes"),
    [
        ("Mon-Fri 10:00-16:00 Europe/Berlin", "2026-03-27 09:00", "2026-03-27 15:00"),
        ("Mon-Fri 10:00-16:00 Europe/Berlin", "2026-03-30 08:00", "2026-03-30 14:00"),
        ("Sat 22:00-06:00 Europe/Berlin", "2026-03-28 21:00", "2026-03-29 04:00"),  # a night of seven hours
        ("Sat 22:00-06:00 Europe/Berlin", "2026-10-24 20:00", "2026-10-25 05:00"),  # and one of nine
        ("Sun 02:30-04:00 Europe/Berlin", "2026-03-29 01:00", "2026-03-29 02:00"),  # 02:30 never comes
        ("Sun 23:00-01:00", "2026-01-04 23:00", "2026-01-05 01:00"),
        ("Mon 08:00-09:00 Pacific/Auckland", "2026-01-04 19:00", "2026-01-04 20:00"),
        ("Mon 08:00-09:00; Mon 09:00-24:00", "2026-01-05 08:00", "2026-01-06 00:00"),
    ],
)
def test_when_it_opens_and_closes(text, opens, closes):
    windows = Windows.parse(text)
    start, end = (int(datetime.fromisoformat(f"{each}Z").timestamp()) for each in (opens, closes))
    assert all(windows.is_open(now) for now in [*range(start, end, 60), end - 0.5])
    assert not windows.is_open(start - 0.5)
    assert not windows.is_open(end)


def test_a_night_belongs_to_the_day_on_which_it_starts():
    assert is_open("Fri 22:00-06:00", "2026-01-03 05:00")
    assert not is_open("Fri 22:00-06:00", "2026-01-02 05:00")


def test_by_default_it_is_always_open():
    assert Windows().is_open(0)


@seeded
@given(
    days=st.sets(st.integers(0, 6), min_size=1),
    start=st.integers(0, 1439),
    minutes=st.integers(15, 1439),
    zone=st.sampled_from(ZONES),
    now=st.integers(1_760_000_000, 1_830_000_000),
    case=st.sampled_from([str.lower, str.upper, str]),
    letters=st.sampled_from([3, 9]),
)
def test_any_window_follows_the_local_calendar_and_survives_printing(days, start, minutes, zone, now, case, letters):
    local = datetime.fromtimestamp(now, ZoneInfo(zone)).replace(tzinfo=None)
    opens = local.replace(hour=start // 60, minute=start % 60, second=0)
    length = timedelta(minutes=minutes)
    names = ",".join(DAYS[day][:letters] for day in days)
    windows = Windows.parse(case(f"{names} {opens:%H:%M}-{opens + length:%H:%M} {zone}"))
    expected = any(each.weekday() in days and each <= local < each + length for each in (opens, opens - timedelta(1)))
    assert windows.is_open(now) is expected
    assert Windows.parse(str(windows)) == windows


@seeded
@given(st.lists(st.sampled_from(["Mon", "sun", "10:00", "24:00", "9:5", "UTC", *"-,; \n/"]) | st.text(max_size=2)))
def test_any_text_is_read_or_refused(pieces):
    try:
        windows = Windows.parse("".join(pieces))
    except BadInput:
        return
    assert Windows.parse(str(windows)) == windows
