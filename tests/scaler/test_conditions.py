"""From a user's files to the conditions of a replay."""

import json

import pytest

from eks_spot.conditions import availability_by_zone, read_conditions
from eks_spot.files import parse_time
from eks_spot.model.errors import BadInput
from eks_spot.model.trace import Availability, Trouble
from tests.builders import BIG, SMALL, files, group, node, pods
from tests.scaler.replay_files import TYPES, ZONES, write_prices, write_trace

DAY = 86_400
MARCH = parse_time("", "2026-03-01")
WEB = f"web,service,0,{2 * DAY},1,1Gi,0,"
POOL = ("m5.large", "us-east-1a")
CHANGES = [f"2026-03-{day:02},us-east-1a,m5.large,spot,0.0{day}" for day in (3, 7, 8, 9)]


def history(conditions):
    return [((time - MARCH) / DAY + 1, prices.spot[POOL]) for time, prices in conditions.prices]


def test_the_trace_ends_at_the_last_price(tmp_path):
    conditions, notes, warnings = read_conditions(write_trace(tmp_path, WEB), write_prices(tmp_path, *CHANGES))
    assert (conditions.start, history(conditions)) == (MARCH + 6 * DAY, [(7, 0.07), (8, 0.08)])
    assert "starts at 2026-03-07T00:00:00Z" in notes[-1]
    assert not warnings


def test_it_starts_no_earlier_than_the_prices(tmp_path):
    trace = write_trace(tmp_path, f"web,service,0,{30 * DAY},1,1Gi,0,")
    conditions = read_conditions(trace, write_prices(tmp_path, *CHANGES)).conditions
    assert [day for day, _ in history(conditions)] == [1, 3, 7, 8, 9]


def test_a_trace_whose_times_look_like_hours_gets_a_warning(tmp_path):
    (warning,) = read_conditions(write_trace(tmp_path, "a,job,0,168,1,1Gi,0,"), write_prices(tmp_path)).warnings
    assert "lasts only 168 seconds" in warning


def test_a_start_can_be_given_but_not_one_that_misses_the_prices(tmp_path):
    given = write_trace(tmp_path, WEB), write_prices(tmp_path, *CHANGES)
    assert history(read_conditions(*given, start=MARCH + 5 * DAY).conditions) == [(6, 0.03), (7, 0.07)]
    with pytest.raises(BadInput, match="would end before the prices begin; give a time from 2026-03-01"):
        read_conditions(*given, start=MARCH - 2 * DAY)


def test_a_pools_first_price_holds_from_the_start_and_one_moments_prices_throughout(tmp_path):
    prices = write_prices(tmp_path, "2026-03-02,us-east-1a,m6i.large,spot,0.05", "2026-09-01,,m6i.large,on-demand,0.1")
    conditions, notes, _ = read_conditions(write_trace(tmp_path, WEB), prices)
    ((time, only),) = conditions.prices
    assert (time, only.spot["m6i.large", "us-east-1a"], only.on_demand["m6i.large"]) == (MARCH, 0.05, 0.1)
    assert notes[-1] == "The same prices hold throughout."


def test_every_default_group_has_an_expected_price_though_the_file_lacks_most_types(tmp_path):
    conditions = read_conditions(write_trace(tmp_path, WEB), write_prices(tmp_path)).conditions
    assert len(conditions.groups) == 24
    assert all(conditions.prices[0][1].of_launch(each) for each in conditions.groups)


def test_the_zones_are_the_first_three_of_one_region_that_have_prices_to_speak_of(tmp_path):
    zones = ["ap-south-1a", *(f"eu-west-1{letter}" for letter in "bcde")]
    prices = write_prices(tmp_path, "2026-03-01,eu-west-1a,m5.large,spot,0.01", zones=zones)
    conditions = read_conditions(write_trace(tmp_path, WEB), prices).conditions
    assert sorted({each.zones[0] for each in conditions.groups}) == zones[1:4]


def test_the_gpu_pool_has_the_smallest_priced_shape_for_each_pod(tmp_path):
    trace = write_trace(tmp_path, "a,job,0,9,1,4Gi,1,", "b,job,0,9,6,4Gi,1,", "c,job,0,9,1,4Gi,2,")
    conditions, notes, _ = read_conditions(trace, write_prices(tmp_path))
    found = {(each.market, *each.types) for each in conditions.groups if each.pool == "gpu"}
    assert found == {(market, name) for market in ("spot", "on-demand") for name in TYPES[-3:]}
    assert "and a GPU pool" in notes[0]


def test_the_pools_limits_are_lifted_for_the_peak_and_that_is_said(tmp_path):
    trace = write_trace(tmp_path, *["a,job,0,9,1,1Gi,0,1"] * 40, *["b,job,9,20,1,1Gi,0,1"] * 30)
    conditions, notes, _ = read_conditions(trace, write_prices(tmp_path))
    assert {(each.max_size, each.pool_limits.nodes) for each in conditions.groups} == {(80, 80)}
    assert "max_nodes is lifted from 50 to 80 for general" in notes[0]


def test_a_pod_that_no_group_holds_is_left_out_with_a_warning_or_is_an_error(tmp_path):
    huge = "db,service,0,9,15.8,1Gi,0,"  # it would fit but for the DaemonSets
    conditions, _, (warning,) = read_conditions(write_trace(tmp_path, WEB, huge), write_prices(tmp_path))
    assert [pod.workload for pod in conditions.trace] == ["web"]
    assert "No group can hold 1 of the pods, which are left out: 'db' asks for 15.8 CPUs, 1 GiB" in warning
    with pytest.raises(BadInput, match="no group can hold any pod"):
        read_conditions(write_trace(tmp_path, huge), write_prices(tmp_path))


def test_groups_with_no_price_are_left_out_with_a_warning_or_are_an_error(tmp_path):
    trace = write_trace(tmp_path, WEB)
    conditions, _, (warning,) = read_conditions(trace, write_prices(tmp_path, types=TYPES[1:]))
    assert len(conditions.groups) == 21
    assert "for want of spot prices: general-spot-2x8-us-east-1a, " in warning
    with pytest.raises(BadInput, match="no spot group can be replayed"):
        read_conditions(trace, write_prices(tmp_path, types=["t3.nano"]))
    with pytest.raises(BadInput, match="--prices has no spot price"):
        read_conditions(trace, write_prices(tmp_path, zones=[]))


def test_a_snapshot_gives_the_groups_as_they_are_and_the_prices(tmp_path):
    (folder := tmp_path / "snapshot").mkdir()
    files(node("a", BIG, pods(2)), groups=(SMALL, BIG)).write(folder)
    conditions = read_conditions(write_trace(tmp_path, WEB), groups=folder).conditions
    assert [each.name for each in conditions.groups] == [SMALL["name"], BIG["name"]]
    assert all(conditions.prices[0][1].of_launch(each) for each in conditions.groups)


def test_a_tainted_group_holds_no_pod_of_a_trace(tmp_path):
    files(groups=[group("ci", "8", {"m5.2xlarge": 0.1}, taints={"ci": "true:NoSchedule"})]).write(tmp_path)
    with pytest.raises(BadInput, match="no group can hold any pod"):
        read_conditions(write_trace(tmp_path, WEB), groups=tmp_path)


def write_availability(path, data=(0, 2, 1), gap=34):
    path.write_text(json.dumps({"metadata": {"gap_seconds": gap}, "data": data}), encoding="utf-8-sig")
    return str(path)


def test_availability_is_for_the_zone_that_is_given_or_in_the_files_name(tmp_path):
    file = write_availability(tmp_path / "availability-us-east-1b.json")
    steps = Availability(34, (False, True, True))
    assert availability_by_zone([file, f"us-east-1a={file}"]) == {"us-east-1a": steps, "us-east-1b": steps}
    with pytest.raises(BadInput, match="has us-east-1b twice"):
        availability_by_zone([file, file])
    with pytest.raises(BadInput, match="write ZONE=FILE"):
        availability_by_zone([write_availability(tmp_path / "week.json")])


@pytest.mark.parametrize("file", ["~nobody-here/a.json", "a" * 300], ids=["user", "long"])
def test_an_availability_file_that_cannot_be_is_named(file):
    with pytest.raises(BadInput, match=file[:12]):
        availability_by_zone([f"us-east-1a={file}"])


def test_real_availability_files_are_read(samples):
    found = availability_by_zone([str(path) for path in (samples / "data/prices").glob("availability-*")])
    assert list(found) == ["us-east-1b", "us-east-1c", "us-east-1d"]


@pytest.mark.parametrize("fault", [{"data": []}, {"data": [1, -1]}, {"data": [0.5]}, {"gap": 0}])
def test_a_bad_availability_file_is_shown_the_form(tmp_path, fault):
    with pytest.raises(BadInput, match=r"us-east-1a\.json: .*; write it as in"):
        availability_by_zone([write_availability(tmp_path / "us-east-1a.json", **fault)])


def test_trouble_that_could_have_no_effect_is_not_passed_over(tmp_path):
    given, steps = (write_trace(tmp_path, WEB), write_prices(tmp_path)), Availability(60, [False])
    (warning,) = read_conditions(*given, trouble=Trouble(availability={ZONES[0]: steps, "z": steps})).warnings
    assert "for z has no effect" in warning
    with pytest.raises(BadInput, match="where there is no group"):
        read_conditions(*given, trouble=Trouble(availability={"z": steps}))
    with pytest.raises(BadInput, match="--at is 84h; give a time before the trace ends, at 48h"):
        read_conditions(*given, trouble=Trouble(at_seconds=84 * 3600))
