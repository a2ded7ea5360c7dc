from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.model.errors import BadInput
from eks_spot.model.times import date_orders, parse_time, time_text


@pytest.mark.parametrize(
    "text",
    [
        " 2026-03-14t15:30:00z ",
        "2026-03-14 15:30 UTC",
        "2026-03-14T21:00:00.000+0530",
        "20260314T153000Z",
        "2026-03-14 15:30:00.000000001 +0000 UTC",
        "2026-03-14 16:30:00 +0100 CET",
        "2026/3/14 15:30",
        "14.03.2026 15:30",
        "14.3.26, 15:30",
        "14/03/2026 15:30",
        "3/14/26 3:30 PM",
        "14-Mar-26 15:30",
        "March 14, 2026, 17:30 (UTC+02:00)",
        "14 Mar 2026 17:30 GMT+2",
        "Sat, 14 Mar 2026 15:30:00 GMT",
        "Sat Mar 14 15:30:00 UTC 2026",
        "1773502200",
        "1773502200000",
    ],
)
def test_a_time_reads_the_same_however_it_is_spelt(text):
    assert time_text(parse_time("time", text)) == "2026-03-14T15:30:00Z"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2024", "which could be 2 January 2024 or 1 February 2024"),
        ("14/03/26", "which could be 26 March 2014 or 14 March 2026"),
        *((text, "; write it as in") for text in ("02 03 2024", "2024-02-02 15.30", "2.2.2024 15.30.00", "2 Feb 12")),
        ("2024-02-02 10:00 CST", "CST is no certain offset"),
        *((text, "; write it as in") for text in ("", "noon", "10:00", "2024", "March 2024", "14 March", "45324.5")),
        *((text, "; write it as in") for text in ("2024-02-30", "2024-13-01", "0001-01-01", "9999-12-31T23:00-05:00")),
    ],
)
def test_what_is_not_one_certain_time_is_refused(text, cause):
    with pytest.raises(BadInput, match=f"time is .*{cause}"):
        parse_time("time", text)


def test_a_column_settles_the_order_unless_it_has_both():
    def month(*others):
        return time_text(parse_time("time", "01/02/2024", date_orders(others)))[5:7]

    assert (month("13/02/2024", "2024-02-20"), month("02/13/2024")) == ("02", "01")
    with pytest.raises(BadInput, match="could be"):
        month("13/02/2024", "02/13/2024")


FORMS = ["%Y-%m-%dT%H:%M:%S%z", "%Y/%m/%d %H:%M:%S %z", "%d.%m.%Y %H:%M:%S%z", "%b %d, %Y %I:%M:%S %p %z"]


@given(st.integers(86_400, 2**32), st.integers(-48, 56), st.sampled_from([*FORMS, "%d/%m/%Y %T%z", "%m/%d/%Y %T%z"]))
def test_a_time_is_read_back_or_called_ambiguous_and_never_misread(time, quarters, form):
    moment = datetime.fromtimestamp(time, timezone(timedelta(minutes=15 * quarters)))
    assert parse_time("time", time_text(time)) == time
    if form in FORMS or moment.day > 12 or moment.day == moment.month:
        assert parse_time("time", moment.strftime(form)) == time
    else:
        with pytest.raises(BadInput, match="could be"):
            parse_time("time", moment.strftime(form))


@given(
    st.lists(st.sampled_from(["2024", "02", "31", "9" * 12, "Feb", "UTC", "pm", *"-/.:+ TZ,"]) | st.text(max_size=2))
)
def test_any_text_is_a_time_that_can_be_printed_or_is_refused(pieces):
    try:
        time = parse_time("time", "".join(pieces))
    except BadInput as error:
        assert "write it as in" in str(error)
    else:
        assert time_text(time).startswith(str(datetime.fromtimestamp(time, UTC).year))
