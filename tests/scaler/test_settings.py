import re
from dataclasses import fields

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eks_spot.cli.options import chosen_settings
from eks_spot.model.durations import duration_text, go_duration
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import SETTABLE, OptOut, Preset, Settings, SingleReplicas
from tests.command import eks_spot

seeded = settings(derandomize=True, deadline=None, max_examples=300)


def with_set(*assignments, preset=Preset.BALANCED):
    return chosen_settings(preset, assignments)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("-0", 0),
        ("1h30m", 5400),
        ("1.5h", 5400),
        ("+5.s", 5),
        ("-.5m", -30),
        ("10.5s4m", 250.5),
        ("1ms1us1\N{MICRO SIGN}s1\N{GREEK SMALL LETTER MU}s1ns", 0.001003001),
        ("2562047h", 2562047 * 3600),
    ],
)
def test_gos_durations_are_read(text, seconds):
    assert go_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "3", "-", "s", ".s", "1d", "1H", "1h 30m", "1h-5m", "1e3s", "5s\n", "2562048h"])
def test_what_go_refuses_is_no_duration(text):
    assert go_duration(text) is None


@seeded
@given(st.lists(st.tuples(st.integers(0, 9999), st.sampled_from([("h", 3600), ("m", 60), ("s", 1)])), min_size=1))
def test_a_duration_is_the_sum_of_its_terms_and_survives_printing(terms):
    total = sum(number * seconds for number, (_, seconds) in terms)
    assert go_duration("".join(f"{number}{unit}" for number, (unit, _) in terms)) == total
    assert go_duration(duration_text(total)) == total


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("max-moves-per-hour=0", 0),
        ("max_nodes_per_move = 50", 50),
        ("min-saving-share=7%", 0.07),
        ("min-saving-share=.5", 0.5),
        ("min-node-age-seconds=90", 90),
        ("run-dry-seconds=1h30m", 5400),
        ("evict-local-data=True", True),
        ("movable-kinds=Job, Pod,Job", ("Job", "Pod")),
        ("movable-kinds=", ()),
        ("ignore-opt-outs=Karpenter,autoscaler", (OptOut.KARPENTER, OptOut.AUTOSCALER)),
        ("single-replicas=evict", SingleReplicas.EVICT),
    ],
)
def test_a_setting_overrides_its_field_and_no_other(assignment, value):
    name = assignment.partition("=")[0].strip().replace("-", "_")
    calm, read = Settings.of(Preset.CALM), with_set(assignment, preset=Preset.CALM)
    assert getattr(read, name) == value
    assert all(getattr(read, other) == getattr(calm, other) for other in SETTABLE.keys() - {name})


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("windows", "write NAME=VALUE"),
        ("moveable-kind=Job", "--set moveable-kind is 'Job'; there is no such setting; did you mean movable_kinds"),
        ("run-dry-seconds=3,600", "could mean two things; write 3600 or 3.600"),
        ("run-dry-seconds=1 30m", "such as 90s or 10m"),
        pytest.param("windows=" + "1" * 5000, "more than 4,096 characters", id="long"),
        ("standalone=true", "no such setting; use windows, "),
        ("max-nodes-per-move=0", "from 1 to 50"),
        ("max-nodes-per-move=1.5", "whole number"),
        ("min-saving-share=15", "such as 0.15 or 15%"),
        ("min-saving-usd-per-hour=nan", "number of dollars"),
        ("launch-timeout-seconds=15m", "from 1s to 14m"),
        ("run-dry-seconds=-1m", "from 0 to 720h"),
        ("run-dry-seconds=1d", "such as 90s or 10m"),
        ("evict-local-data=", "true or false"),
        ("movable-kinds=batch/Job", "without an API group"),
        ("movable-kinds=CronJob", "write Job"),
        ("ignore-opt-outs=all", "use autoscaler or karpenter"),
        ("windows=Mon 10:00-10:05", "--set windows is 'Mon 10:00-10:05'; make each window at least 15 minutes"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(assignment, message):
    with pytest.raises(BadInput, match=message):
        with_set(assignment)


@seeded
@given(st.sampled_from(list(SETTABLE)), st.text("0123456789.-+e%hms,: ") | st.text())
def test_any_value_is_read_or_refused_by_name(name, text):
    try:
        read = with_set(f"{name}={text}")
    except BadInput as error:
        assert str(error).startswith(f"--set {name} is {text!r}; ")
    else:
        assert read in {with_set(f"{name.replace('_', '-')}= {text} ")}


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("maxMovesPerHour=4", "max-moves-per-hour=4"),
        ("\ufeffMAX_MOVES_PER_HOUR = \ufeff4\r\n", "max-moves-per-hour=4"),
        ("Min saving share=0,125", "min-saving-share=0.125"),
        ("min-saving-share=12,5 %", "min-saving-share=0.125"),
        ("min-saving-usd-per-hour=$0,05", "min-saving-usd-per-hour=0.05"),
        ("run-dry-seconds=1H 30M", "run-dry-seconds=5400"),
        ("run-dry-seconds=1,5 hours", "run-dry-seconds=5400"),
        ("run-dry-seconds=10 min 5 secs", "run-dry-seconds=605"),
        ("spare-memory=1,5 GiB", "spare-memory=1536Mi"),
        ("movable-kinds=Job;Pod", "movable-kinds=Job,Pod"),
        ("windows=mon 10:00-12:00\r\nTUE 10:00-12:00\r\n", "windows=Mon 10:00-12:00; Tue 10:00-12:00"),
    ],
)
def test_a_setting_reads_the_same_however_it_was_typed(typed, clean):
    assert with_set(typed) == with_set(clean) != with_set()


@given(st.integers(0, 999), st.sampled_from(["0.{:03}", "0,{:03}", "{}e-3"]))
def test_a_share_is_read_back(thousandths, form):
    assert with_set(f"min-saving-share={form.format(thousandths)}").min_saving_share == thousandths / 1000


@given(st.text("0123456789.-+hmsnu\N{MICRO SIGN} ", max_size=25))
def test_any_text_is_a_duration_that_go_could_hold_or_none(text):
    assert (length := go_duration(text)) is None or abs(length) <= 2**63 / 1e9


def test_only_what_the_deployment_decides_cannot_be_set():
    assert {each.name for each in fields(Settings)} - SETTABLE.keys() == {"mode", "standalone", "launches_unprotected"}


def test_a_pools_tags_override_the_cluster():
    cluster, written = with_set("evict-local-data=true", "movable-kinds=Pod"), (("movable-kinds", "job"),)
    pool = cluster.with_pool(written)
    assert (pool.may_move_kind("Job"), pool.may_move_kind("Pod"), pool.evict_local_data) == (True, False, True)
    assert cluster.with_pool(written) is pool
    assert cluster.with_pool(()) is cluster


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("keep_preference", "true", "did you mean keep_preferences"),
        ("max_moves_per_hour", "3", "a setting of the whole cluster"),
        ("volume_wait_seconds", "1,5m", "write a decimal point"),
        ("volume_wait_seconds", "{soon}", "give seconds"),
    ],
)
def test_a_bad_tag_is_named(name, value, remedy):
    with pytest.raises(BadInput, match=re.escape(f"the tag eks-spot/setting/{name} is '{value}'; ") + f".*{remedy}"):
        Settings().with_pool(((name, value),))


def test_the_commands_refuse_a_bad_setting_before_they_read_anything(tmp_path):
    for command in (["plan", tmp_path], ["run", "--cluster", "c"]):
        assert "given twice" in eks_spot(*command, "--set", "windows=always", "--set=windows=always", status=2)


@pytest.mark.parametrize("command", ["pause", "resume"])
def test_pausing_needs_a_cluster(command):
    assert "KUBECONFIG" in eks_spot(command, status=2)
