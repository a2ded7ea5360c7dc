import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Market
from eks_spot.price_file import PriceRow, prices_csv, prices_json, read_price_rows, read_prices
from tests.builders import NOW

HEADER = "time,zone,instance_type,market,usd_per_hour\n"
ROWS = "2026-03-01T00:00:00Z,us-east-1a,m5.large,spot,0.04\n2026-03-01T00:00:00Z,,m5.large,on-demand,0.096\n"
CLEAN = HEADER + ROWS
RECORD = {
    "AvailabilityZone": "us-east-1a",
    "InstanceType": "m5.large",
    "ProductDescription": "Linux/UNIX",
    "SpotPrice": "0.040000",
    "Timestamp": "2026-03-01T00:00:00+00:00",
}
WINDOWS = {**RECORD, "ProductDescription": "Windows", "SpotPrice": "0.13"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    path = tmp_path_factory.mktemp("prices") / "prices.csv"
    return save


def item(price="0.096", **attributes):
    term = {"effectiveDate": "2026-02-01T00:00:00Z", "priceDimensions": {"d": {"pricePerUnit": {"USD": price}}}}
    attributes = {"instanceType": "m5.large", "operatingSystem": "Linux", "regionCode": "us-east-1", **attributes}
    return {"product": {"attributes": attributes}, "terms": {"OnDemand": {"t": term}}}


def pasted(*documents):
    return "".join(json.dumps(each, indent=4) + "\n" for each in documents)


def history(*records, **more):
    return {"SpotPriceHistory": records, **more}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("0.0", "0,0"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("0.04", "0.040E+00"),
        CLEAN.replace(",", ", ").upper(),
        f"Spot prices\n\n{CLEAN},,,,\n\n",
        CLEAN.replace("T00:00:00Z", " 00:00"),
        "".join(",".join(reversed(line.split(","))) + "\n" for line in CLEAN.splitlines()),
        f"{CLEAN}2026-02-01,us-east-1a,m5.large,spot,0.5\n2026-03-03,us-east-1a,m5.large,spot,0.9\n",
        CLEAN.replace("instance_type", "InstanceType").replace("0.04", "$0.04").replace("0.096", "0.096 USD"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("2026-03-01T00:00:00Z", "01.03.2026 00:00"),
        CLEAN.replace("2026-03-01T00:00:00Z", "3/1/2026 0:00") + "3/14/2026 0:00,us-east-1a,m5.large,spot,0.9",
        CLEAN.replace("2026-03-01T00:00:00Z", "01/03/2026") + "14/03/2026,us-east-1a,m5.large,spot,0.9",
        "".join(f"\ufeff{HEADER}{row}\n" for row in ROWS.splitlines()),
        pasted(history(RECORD), {"PriceList": [json.dumps(item())], "FormatVersion": "aws_v1"}),
        pasted(history(NextToken="a"), history(RECORD, WINDOWS), item()).replace("\n", "\r\n").encode("utf-8-sig"),
        pasted([RECORD, {**RECORD, "SpotPrice": "0.000000"}], [item(), item("0.2", operatingSystem="RHEL")]),
        pasted([history({**RECORD, "SpotPrice": 0.04, "Timestamp": 1772323200.0})], item(), item("0", tenancy="Host")),
        pasted({**RECORD, "ProductDescription": "Linux/UNIX (Amazon VPC)"}, item(), item("0.3", tenancy="Dedicated")),
    ],
    ids=lambda _: "",
)
def test_prices_read_the_same_however_they_were_saved(saved, content):
    prices = read_prices(saved(content), NOW.timestamp())
    assert (prices.spot, prices.on_demand) == ({("m5.large", "us-east-1a"): 0.04}, {"m5.large": 0.096})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("zone,", ""), "has no column zone"),
        (CLEAN.replace("0.04", "0,04"), "line 2: has 6 cells"),
        (CLEAN.replace("0.04", "nan"), "line 2: usd_per_hour is 'nan'"),
        (CLEAN.replace("0.04", "0"), "above 0"),
        (CLEAN.replace("spot", "reserved"), "market is 'reserved'; use spot or on-demand"),
        (CLEAN.replace("us-east-1a", "N. Virginia"), "zone is 'N. Virginia'"),
        (CLEAN.replace("us-east-1a", ""), "a spot price needs one"),
        (CLEAN.replace("2026-03-01T00:00:00Z", "01/03/2026"), "line 2: time is '01/03/2026', which could be 3 Jan"),
        (CLEAN.replace("0.04", "1e99"), "below 100000"),
        (CLEAN.replace("0.04", '"0.04'), "line 2: .*; close the quotation mark"),
        (CLEAN.replace("hour", "hour,note").replace("0.04", '0.04,"cheap'), "line 2: .*; close the quotation mark"),
        ("SPOTPRICEHISTORY\tus-east-1a\tm5.large\tLinux/UNIX\t0.04\t2026-03-01", "with --output json"),
        (pasted(history(WINDOWS)), "no price of a plain Linux instance"),
        (pasted(history(RECORD, {**RECORD, "SpotPrice": "free"})), "price 2: SpotPrice is 'free'"),
        (pasted(history({"SpotPrice": "0.04"})), "price 1: .*AvailabilityZone"),
        (pasted(item(), item(regionCode="eu-west-1")), "of eu-west-1 and us-east-1; filter by one regionCode"),
        ("$ aws ec2 describe-spot-price-history\n" + pasted(history(RECORD)), r"JSON .* line 1, .* near '\$ aws"),
        (pasted({"AutoScalingGroups": []}), "which is no price"),
        (pasted([["us-east-1a", "0.04"]]), "with no --query"),
        (pasted(history(RECORD))[:-9], "not valid JSON .*ends too soon"),
    ],
    ids=lambda _: "",
)
def test_a_bad_price_is_named_with_its_line(saved, content, message):
    with pytest.raises(BadInput, match=message):
        read_price_rows(saved(content))


def test_real_price_list_items_are_a_price_file(samples, saved):
    instance, volume = (path.read_bytes() for path in sorted((samples / "data/files/pricing-api").iterdir()))
    assert read_price_rows(saved(instance + volume)) == [(1711929600, Market.ON_DEMAND, "c5ad.2xlarge", "", 0.468)]


def test_the_real_history_is_read_and_survives_saving(samples, saved):
    rows = read_price_rows(samples / "data/prices/us-east-1-2024-01.csv.gz")
    assert {row.market for row in rows} == set(Market)
    assert read_price_rows(saved(prices_csv(rows[::20]))) == rows[::20]


@st.composite
def price_rows(draw):
    market, name = draw(st.sampled_from(Market)), draw(st.sampled_from(["m5.large", "u-6tb1.metal"]))
    zone = draw(st.sampled_from(["us-east-1a", "use1-az2"])) if market is Market.SPOT else ""
    return PriceRow(draw(st.integers(0, 2**32)), market, name, zone, draw(st.floats(1e-6, 99_999)))


@given(st.lists(price_rows(), max_size=4).map(sorted))
def test_what_is_saved_is_read_back(saved, rows):
    assert read_price_rows(saved(prices_csv(rows))) == rows
    assert read_price_rows(saved(json.dumps({"prices": prices_json(rows)}))) == rows


@given(st.sampled_from([CLEAN, pasted(history(RECORD), item())]), st.data())
def test_any_damage_gives_sound_prices_or_a_message_of_one_line(saved, text, data):
    start, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 5))
    junk = data.draw(st.text('09e-.,;"{}[]\n\r\0 ', max_size=4).map(str.encode) | st.binary(max_size=4))
    try:
        rows = read_price_rows(saved(text[:start].encode() + junk + text[start + length :].encode()))
    except BadInput as error:
        assert str(error).isprintable()
    else:
        assert all(0 < row.price < 1e5 and row.instance_type for row in rows)
