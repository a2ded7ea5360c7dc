"""The race's own tools: what Karpenter is given, which runs count, and the verdicts."""

import argparse
import subprocess
import sys
import threading
from random import Random

import pytest

from benchmarks import lab_runs
from benchmarks.race.__main__ import due, saved
from benchmarks.race.results import Outcome, Result, Used, digest_of, read_results
from benchmarks.race.sidecar import drawn
from benchmarks.race.standings import Standings
from benchmarks.race.table import print_table
from benchmarks.race.translation import MARKET_LABEL, POOL_LABEL, Translation
from benchmarks.race.watching import counted
from benchmarks.samples import SAMPLES
from eks_spot.model import keys
from tests.builders import BIG, SMALL, files, group, node, pod
from tests.lab.light.snapshot import Snapshot
from tests.lab.programs import CHECKOUT


def translated(folder, *nodes, **rest):
    return Translation(Snapshot(files(*nodes, **rest).write(folder)))


def allowed(requirements):
    return {each["key"]: each["values"] for each in requirements}


def test_a_type_has_its_groups_room_after_the_providers_overhead(tmp_path):
    (only,) = translated(tmp_path, groups=[group("gpu", "3920m", 0.2, memory="1Gi", gpus=1)]).instance_types()
    assert only["resources"] == {"cpu": "4020m", "memory": str(1034 * 2**20), "pods": "58", "nvidia.com/gpu": "1"}


def test_a_type_is_offered_only_where_a_group_has_it_and_it_has_a_price(tmp_path):
    groups = [
        group("a", "4", {"m5.xlarge": 0.07, "m6i.xlarge": 0.08, "m7i.xlarge": None}, zone="a"),
        group("b", "4", {"m5.xlarge": 0.06}, zone="b"),
        group("fallback", "4", {"m5.xlarge": 0.19}, zone="b", market="on-demand"),
    ]
    offered = {
        (each["name"], *(values[0] for values in allowed(offer["Requirements"]).values())): offer["Price"]
        for each in translated(tmp_path, groups=groups).instance_types()
        for offer in each["offerings"]
    }
    assert offered == {
        ("m5.xlarge", "a", "spot"): 0.07,
        ("m5.xlarge", "b", "spot"): 0.06,
        ("m5.xlarge", "b", "on-demand"): 0.19,
        ("m6i.xlarge", "a", "spot"): 0.08,
    }


def test_groups_share_a_pool_unless_a_taint_or_a_label_that_pods_name_parts_them(tmp_path):
    groups = [
        group("gpu", "4", 0.2, taints={"gpu": "true:NoSchedule"}),
        group("red", "4", 0.1, labels={"colour": "red", keys.ZONE_LABEL: "a"}, zone="a"),
        group("blue", "4", 0.1, labels={"colour": "blue", keys.ZONE_LABEL: "b"}, zone="b", market="on-demand"),
        group("ci", "4", 0.1, labels={"team": "ci"}),
    ]
    choosy = pod(nodeSelector={"team": "ci", keys.ZONE_LABEL: "a"})
    pools = [each["spec"] for each in translated(tmp_path, groups=groups, pending=[choosy]).node_pools("Balanced")]
    general, ci, gpu = (each["template"] for each in sorted(pools, key=lambda each: -each["weight"]))
    assert allowed(general["spec"]["requirements"]) == {
        keys.INSTANCE_TYPE_LABEL: ["blue.type", "red.type"],
        keys.ZONE_LABEL: ["a", "b"],
        MARKET_LABEL: ["on-demand", "spot"],
    }
    assert (general["metadata"]["labels"], ci["metadata"]["labels"]) == ({}, {"team": "ci"})
    assert gpu["spec"]["taints"] == [{"key": "gpu", "value": "true", "effect": "NoSchedule"}]


def test_only_the_nodes_of_groups_become_karpenters(tmp_path):
    ours, other = translated(tmp_path, node("a", BIG), node("system", SMALL, in_group=False)).objects()
    assert (ours["spec"]["providerID"], ours["metadata"]["labels"][keys.INSTANCE_TYPE_LABEL]) == (
        "kwok://a",
        "big.type",
    )
    assert POOL_LABEL in ours["metadata"]["labels"].keys() - other["metadata"]["labels"].keys()


def test_a_draw_is_any_of_the_cheaper_half():
    assert {drawn("abcde", Random(seed)) for seed in range(50)} == {"a", "b", "c"}
    assert drawn("a", Random(1)) == "a"


def test_a_count_is_of_the_series_with_those_labels():
    metrics = '# TYPE calls_total counter\ncalls_total{code="201",a="1"} 2\ncalls_total{code="201",a="2"} 3\n'
    metrics += 'calls_total{code="429"} 7\ncalls_total_of_others{code="201"} 11\n'
    assert (counted(metrics, "calls_total", code="201"), counted(metrics, "absent")) == (5, 0)


def result(contender, cost, evictions=10, *, scenario="one", digest="", scoring="default", dark=(), unsettled=None):
    used = {"karpenter": Used(1, 2)} if "karpenter" in contender else {"sidecar": Used(1, 2), "autoscaler": Used(3, 4)}
    outcome = Outcome(
        cost=cost, evictions=evictions, launches=1, dark=list(dark), seconds=5, used=used, unsettled=unsettled
    )
    return Result(scenario=scenario, digest=digest, scoring=scoring, contender=contender, outcome=outcome)


WON = (result("karpenter", 2.0, 20), result("eager", 1.05), result("uncapped", 1.5, 19))


def misses(*results, bounds=(("one", 1.0),)):
    return [miss for _, missed in Standings(dict(bounds), results).verdicts() for miss in missed]


def test_karpenters_cheapest_settled_run_counts_and_the_sidecars_latest():
    runs = [result("karpenter", cost) for cost in (3, 2, 4)] + [result("karpenter", 1, unsettled="pods wait")]
    standings = Standings(
        {"one": 1}, [*runs, result("karpenter-balanced", 1.5), result("eager", 1), result("eager", 9)]
    )
    assert [standings.counting("one", each).cost for each in ("karpenter", "eager")] == [2, 9]
    assert (standings.to_beat("one"), standings.counting("one", "drawn")) == (1.5, None)


@pytest.mark.parametrize(
    ("later", "missed"),
    [
        (result("karpenter", 3.0, 30), []),
        (result("eager", 1.11), ["over 1.1"]),
        (result("karpenter-balanced", 1.2, 1), ["under 15%", "under 10%"]),
        (result("karpenter", 1.0, 30), ["one", "under 15%", "under 10%"]),
        (result("karpenter", 3.0, 19), ["not fewer than its best"]),
        (result("uncapped", 1.5, dark=["web"]), ["web of one"]),
        (result("eager", 1.0, unsettled="a move is under way"), ["eager has no settled run of one"]),
    ],
)
def test_each_target_can_be_missed(later, missed):
    assert misses(*WON, later) == missed


def test_a_scenario_that_was_not_raced_is_a_miss():
    assert "karpenter has no settled run of two" in misses(*WON, bounds={"one": 1, "two": 1})


def test_a_dear_scenario_weighs_no_more_than_a_cheap_one():
    level = [result(each, 100, 0, scenario="two") for each in ("karpenter", "eager", "uncapped")]
    assert misses(*WON, *level, bounds={"one": 1, "two": 100}) == []


def test_the_table_adds_the_autoscaler_to_the_sidecar(capsys):
    print_table(Standings({"one": 1}, WON))
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "one eager 1 1.050 1.050 0.525 10 1 0 5 4 6 the sidecar alone: 1 s, 2 MB" in rows


def test_saved_runs_of_karpenter_are_used_again_if_they_are_of_the_same_race(tmp_path):
    (scenario := tmp_path / "one").mkdir()
    digest = digest_of(files().write(scenario))
    kept = [result("karpenter", 2, digest=digest), result("eager", 1, digest=digest)]
    others = [result("karpenter", 1, digest="another"), result("karpenter", 1, digest=digest, scoring="MostAllocated")]
    for each in [*kept, *others]:
        each.save(tmp_path)
    assert read_results(tmp_path) == [*kept, *others]
    options = argparse.Namespace(
        scenarios=[scenario], scoring="default", results=tmp_path, runs=2, contender=["karpenter", "eager"]
    )
    assert due(options, saved(options, {})) == [(1, "eager", scenario), (2, "karpenter", scenario)]


def test_the_wait_lasts_until_the_contender_is_done(monkeypatch):
    monkeypatch.setattr(lab_runs, "_POLL_SECONDS", 0)
    signs, done = iter(["busy", None, None, None]), iter([False, False, True])
    assert lab_runs.wait_for_quiet(signs.__next__, 0, 1, threading.Event(), lambda _: next(done))[1] is None
    assert list(done) == []
    assert lab_runs.wait_for_quiet(lambda: "busy", 0, 0, threading.Event())[1] == "busy"


@pytest.mark.parametrize(("has_scenario", "remedy"), [(False, f"set {SAMPLES}"), (True, "install.sh --karpenter")])
def test_it_says_what_it_lacks_and_stops(tmp_path, monkeypatch, has_scenario, remedy):
    monkeypatch.delenv(SAMPLES, raising=False)
    monkeypatch.setenv("EKS_SPOT_LAB_HOME", str(tmp_path))
    scenarios = [files().write(tmp_path)] * has_scenario
    command = [sys.executable, "-m", "benchmarks.race", "--results", tmp_path / "results", *scenarios]
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=CHECKOUT)
    assert (done.returncode, remedy in done.stderr, "Traceback" in done.stderr) == (2, True, False)
