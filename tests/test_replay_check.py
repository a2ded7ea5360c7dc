"""The parts of the check of the replay that need no lab."""

import subprocess
import sys

import msgspec
import pytest

from benchmarks.replay_check.__main__ import Record
from benchmarks.replay_check.figures import Figures, print_comparison
from benchmarks.replay_check.in_replay import new_run, run_in_replay
from benchmarks.replay_check.player import Player
from benchmarks.replay_check.setting import conditions_of, write_setting
from benchmarks.replay_check.trace import short_trace
from benchmarks.verdicts import Verdicts
from eks_spot.model import keys
from eks_spot.model.comparison import Policy
from eks_spot.model.resources import Resources
from eks_spot.model.trace import NODE_AGENTS, PodKind, TracePod
from eks_spot.sim.replay.series import Series
from eks_spot.snapshot import read_snapshot
from tests.lab.programs import CHECKOUT
from tests.lab.workloads import DEPLOYMENTS, JOBS, PODS

SMALL = Resources(500, 2**30, pods=1)


class Plane:
    def __init__(self):
        self.calls, self.pods = [], []

    def create(self, path, body):
        self.calls.append(("create", path, body))

    def patch(self, path, body):
        self.calls.append(("patch", path, body))

    def delete(self, path):
        self.calls.append(("delete", path, None))

    def items(self, path, **params):
        return self.pods


def costing(dollars):
    return Figures(dollars, 1, 0, Series(1800).samples())


def check(*arguments):
    command = [sys.executable, "-m", "benchmarks.replay_check", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, cwd=CHECKOUT)


def test_a_trace_follows_from_its_seed_and_has_its_length():
    assert short_trace(1, 1800) == short_trace(1, 1800) != short_trace(2, 1800)
    assert max(pod.end for pod in short_trace(1, 1800)) == 1800


def test_the_trace_makes_the_autoscaler_drain_some_nodes_and_remove_others_empty(tmp_path):
    run = new_run(Policy.AUTOSCALER, conditions_of(write_setting(tmp_path / "setting", 1), 1, 1800))
    run.outcome(lambda _: None)
    assert 0 < len({pod.node for pod in run.kubernetes.evicted}) < len(run.cloud.terminated)


def test_the_lab_has_the_replays_daemons_and_launches_are_not_left_to_chance(tmp_path):
    start = read_snapshot(write_setting(tmp_path / "setting", 1))
    (daemons,) = start.cluster.daemon_sets
    assert daemons.pod.pod_class.requests == NODE_AGENTS._replace(pods=1)
    assert all(group.launches_cheapest for group in start.groups)


def test_a_service_is_created_scaled_and_deleted():
    plane = Plane()
    player = Player([TracePod("web", PodKind.SERVICE, start, 20, SMALL) for start in (0, 10)], plane, 20, False)
    for now in range(0, 30, 5):
        player.advance_to(now)
    assert [(verb, path, body and body["spec"]["replicas"]) for verb, path, body in plane.calls] == [
        ("create", DEPLOYMENTS, 1),
        ("patch", f"{DEPLOYMENTS}/web", 2),
        ("delete", f"{DEPLOYMENTS}/web", None),
    ]


@pytest.mark.parametrize("protected", [True, False])
def test_a_job_runs_for_its_length_from_when_its_pod_is_ready(protected):
    plane = Plane()
    player = Player([TracePod("batch", PodKind.JOB, 0, 100, SMALL)], plane, 20, protected)
    player.advance_to(0)
    metadata = {"name": "its-pod", "labels": {"batch.kubernetes.io/job-name": "batch-0"}}
    plane.pods = [{"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}]
    player.advance_to(80)
    player.advance_to(179)
    ((_, path, job),) = plane.calls
    assert (path, keys.SAFE_TO_EVICT in job["spec"]["template"]["metadata"]["annotations"]) == (JOBS, protected)
    player.advance_to(180)
    assert plane.calls[-1][:2] == ("patch", f"{PODS}/its-pod/status")


@pytest.mark.parametrize(
    ("in_lab", "replayed", "misses"),
    [(100, [104.9], 0), (100, [105], 1), (100, [95], 1), (100, [90, 110], 0), (0, [1], 1)],
)
def test_the_mean_of_the_replays_must_be_within_five_percent_of_the_lab(in_lab, replayed, misses):
    print_comparison("autoscaler", costing(in_lab), list(map(costing, replayed)), verdicts := Verdicts())
    assert verdicts.misses == misses


@pytest.mark.parametrize(("factor", "status"), [(1, 0), (2, 1), (None, 1)])
def test_a_saved_run_is_judged_again_without_a_lab(tmp_path, factor, status):
    replayed = run_in_replay(Policy.AUTOSCALER, conditions_of(write_setting(tmp_path / "setting", 1), 1, 120), 0)
    figures = {Policy.AUTOSCALER: factor and costing(factor * replayed.dollars)}
    (tmp_path / "lab.json").write_bytes(msgspec.json.encode(Record(1, 120, "commit", "machine", figures)))
    result = check("--report", tmp_path, "--replays", 1)
    assert (result.returncode, result.stderr) == (status, "")


def test_a_folder_without_a_saved_run_is_refused(tmp_path):
    result = check("--report", tmp_path)
    assert (result.returncode, "lab.json" in result.stderr) == (2, True)
