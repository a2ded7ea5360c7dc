"""Prices for a running scaler, with a stand-in for boto3's clients."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest
from botocore.exceptions import EndpointConnectionError

from eks_spot import price_file
from eks_spot.model.errors import BadInput
from eks_spot.price_source import price_source
from tests.builders import NOW, ZONE, group, snapshot

START, HOUR = NOW.timestamp(), 3600
GROUPS = snapshot(
    groups=[group("spot", "2", {"m5.large": 1}), group("od", "2", {"m5.large": 1}, market="on-demand")]
).groups
HEADER = "time,zone,instance_type,market,usd_per_hour\n"
ON_DEMAND_ROW = f"{NOW.isoformat()},,m5.large,on-demand,0.1\n"
SPOT_ROW = f"{NOW.isoformat()},{ZONE},m5.large,spot,0.05\n"


class Aws:
    region_name = "us-east-1"

    def __init__(self):
        self.calls, self.is_down = Counter(), False

    def client(self, *_, **__):
        return self

    def get_paginator(self, operation):
        self.calls[operation] += 1
        if self.is_down:
            raise EndpointConnectionError(endpoint_url="aws")
        spot = {"InstanceType": "m5.large", "AvailabilityZone": ZONE, "SpotPrice": "0.03", "Timestamp": NOW}
        terms = {"OnDemand": {"term": {"priceDimensions": {"rate": {"pricePerUnit": {"USD": "0.096"}}}}}}
        item = {"product": {"attributes": {"instanceType": "m5.large"}}, "terms": terms}
        return SimpleNamespace(paginate=lambda **_: [{"SpotPriceHistory": [spot], "PriceList": [json.dumps(item)]}])


@pytest.fixture
def aws():
    return Aws()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "prices.csv"


def test_aws_is_asked_once_a_minute_and_at_once_for_a_new_type(aws):
    source = price_source(aws, None)
    for seconds in range(0, HOUR, 30):
        source(GROUPS, START + seconds)
    assert aws.calls == {"describe_spot_price_history": 60, "get_products": 1}
    more = snapshot(groups=[group("new", "2", {"c5.large": 1})]).groups
    assert source([*GROUPS, *more], START + HOUR - 29).spot_as_of == START + HOUR - 29


def test_types_that_aws_has_no_price_for_are_not_offered_but_a_file_may_just_lack_them(aws, path):
    types = dict.fromkeys(["m5.large", "m6i.large", "m7i.large"], 1)
    groups = snapshot(groups=[group("a", "2", types), group("b", "2", types, market="on-demand")]).groups

    def launches(file):
        return [price_source(aws, file)(groups, START).of_launch(each) for each in groups]

    assert launches(None) == [0.03, 0.096]
    path.write_text(HEADER + ON_DEMAND_ROW)
    assert launches(path) == [0.03, None]
    path.write_text(HEADER + ON_DEMAND_ROW + SPOT_ROW)
    assert launches(path) == [None, None]


def test_in_an_outage_spot_lasts_an_hour_and_on_demand_three_days_and_their_age_stays_known(aws):
    source = price_source(aws, None)
    fresh, aws.is_down = source(GROUPS, START), True
    assert source(GROUPS, START + HOUR - 1) == fresh
    later, last = source(GROUPS, START + 71 * HOUR), source(GROUPS, START + 72 * HOUR)
    assert (later.spot, later.on_demand, last.on_demand) == ({}, {"m5.large": 0.096}, {})
    assert last.spot_as_of == last.on_demand_as_of == START
    aws.is_down = False
    assert source(GROUPS, START + 73 * HOUR).on_demand == fresh.on_demand


def test_a_file_with_spot_rows_is_all_that_is_used_and_later_rows_wait_for_their_time(aws, path):
    path.write_text(HEADER + ON_DEMAND_ROW + SPOT_ROW + SPOT_ROW.replace("T00", "T01").replace("0.05", "0.06"))
    source = price_source(aws, path)
    first, second = source(GROUPS, START + 1), source(GROUPS, START + 999 * HOUR)
    assert (first.spot, first.spot_as_of) == ({("m5.large", ZONE): 0.05}, START)
    assert (second.spot, second.spot_as_of) == ({("m5.large", ZONE): 0.06}, START + HOUR)
    assert (second.on_demand, second.on_demand_as_of, aws.calls) == ({"m5.large": 0.1}, START, {})


def test_a_file_of_on_demand_rows_takes_spot_from_ec2(aws, path):
    path.write_text(HEADER + ON_DEMAND_ROW)
    prices = price_source(aws, path)(GROUPS, START)
    assert (prices.spot, prices.on_demand) == ({("m5.large", ZONE): 0.03}, {"m5.large": 0.1})
    assert list(aws.calls) == ["describe_spot_price_history"]


def test_a_file_is_read_again_only_when_it_has_changed(aws, path, monkeypatch):
    path.write_text(HEADER + SPOT_ROW)
    source = price_source(aws, path)
    with monkeypatch.context() as patch:
        patch.delattr(price_file, "read_text")
        assert source(GROUPS, START).on_demand == {}
    path.write_text(HEADER + SPOT_ROW + ON_DEMAND_ROW)
    assert source(GROUPS, START + 60).on_demand == {"m5.large": 0.1}


def test_a_bad_file_is_refused_at_once(aws, path):
    with pytest.raises(BadInput, match="No such file"):
        price_source(aws, path)
    path.write_text(HEADER + SPOT_ROW.replace("0.05", "free"))
    with pytest.raises(BadInput, match="line 2"):
        price_source(aws, path)


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("oops"), lambda path: path.unlink()])
def test_a_file_that_goes_bad_holds_for_an_hour_and_counts_again_once_mended(aws, path, spoil):
    path.write_text(HEADER + SPOT_ROW)
    source = price_source(aws, path)
    good = source(GROUPS, START)
    spoil(path)
    assert (source(GROUPS, START + 60), source(GROUPS, START + 60 + HOUR).spot) == (good, {})
    path.write_text(HEADER + SPOT_ROW)
    assert source(GROUPS, START + 2 * HOUR) == good
