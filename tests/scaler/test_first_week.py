"""What someone who knows kubectl, and not this command, types and then reads."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from eks_spot.kube import pause as switch
from tests.builders import BIG, NOW, budget, files, node, pod, pods
from tests.command import eks_spot, eks_spot_json
from tests.scaler.served_cluster import ServedCluster


def flat(text):
    return " ".join(text.split())


def config_map(name, **data):
    return {"kind": "ConfigMap", "metadata": {"name": name, "namespace": "kube-system"}, "data": data}


@pytest.fixture
def served(tmp_path, monkeypatch):
    cluster = ServedCluster()
    (tmp_path / "config").write_text(yaml.safe_dump({**cluster.kubeconfig("prod"), "current-context": "prod"}))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    yield cluster
    cluster.stop()


@pytest.mark.parametrize("words", ["pod web-1", "PO web-1 -n shop", "web-1 -n shop", "pods/shop/web-1 -n shop"])
def test_a_pod_is_named_as_kubectl_names_it(words, tmp_path):
    folder = files(node("a", BIG, pods(2))).write(tmp_path)
    assert eks_spot_json("explain", folder, *words.split())["pod"] == "shop/web-1"


def test_a_namespace_holds_for_a_pod_and_not_for_a_node(tmp_path):
    folder = files(node("a", BIG, pods(2))).write(tmp_path)
    assert "did you mean pod/shop/web-1" in eks_spot("explain", folder, "web-1", "-n", "blog", status=2)
    assert eks_spot_json("explain", folder, "node", "a", "-n", "blog")["node"] == "a"
    assert "put it before node/a" in eks_spot("explain", "node/a", folder, status=2)


def test_a_plan_that_only_waits_gives_the_options_that_show_the_saving(tmp_path):
    young = [
        node(name, BIG, held, created=NOW.isoformat())
        for name, held in (("a", pods(2)), ("b", [pod("job", owner="Job")]))
    ]
    folder = files(*young).write(tmp_path)
    waiting = eks_spot_json("plan", folder)
    said, _, options = waiting["notes"][-1].partition(" add ")
    assert (waiting["moves"], said.split(".")[0]) == ([], "Kept only by a wait: 1 node")
    after = eks_spot_json("plan", folder, *options.split())
    assert (after["moves"][0]["remove"], after["notes"]) == (["a"], [])


def test_a_plan_says_why_it_costs_less_than_the_status(tmp_path):
    made = files(node("a", BIG, pods(2)), node("lost", BIG))
    made.items[:] = [each for each in made.items if each["metadata"]["name"] != "lost"]
    assert "having no Node: 1 instance" in eks_spot_json("plan", made.write(tmp_path))["notes"][0]


def test_a_long_command_in_a_fix_pastes_as_one(tmp_path):
    name = "the-budget-of-a-workload-with-a-rather-long-name"
    folder = files(node("a", BIG, pods(2)), objects=[budget("web", 0, name)]).write(tmp_path)
    text = eks_spot("plan", folder)
    (command,) = (line for line in text.replace("\\\n", "").splitlines() if "kubectl" in line)
    assert shlex.split(command) == ["kubectl", "edit", "pdb", "-n", "shop", name]
    assert max(map(len, text.splitlines())) <= 80


def test_a_clusters_text_does_not_steer_the_terminal(tmp_path):
    paused = config_map("eks-spot-pause", reason="a\x1b[2Jb")
    folder = files(node("a", {**BIG, "name": "c\x1b[2Jd"}), objects=[paused]).write(tmp_path)
    assert "a?[2Jb" in eks_spot("status", folder)
    assert "c?[2Jd" in eks_spot("rank", folder)


def test_a_pod_that_may_get_room_is_not_promised_a_new_node(tmp_path):
    folder = files(node("a", BIG), pending=[pod("late", "5")] * 2).write(tmp_path)
    assert "If it does not get that room, the expander will" in flat(eks_spot("explain", folder, "late-1"))


@pytest.mark.parametrize("words", [["plan"], ["explain", "a"], ["rank"], ["status"]])
def test_warnings_are_in_the_json_too(words, tmp_path):
    broken = config_map("cluster-autoscaler-priority-expander", priorities="10: spot")
    folder = files(node("a", BIG), objects=[broken]).write(tmp_path)
    (warning,) = eks_spot_json(words[0], folder, *words[1:])["warnings"]
    assert "give a list of patterns" in warning


def test_the_doctor_leaves_a_pattern_fit_to_copy_and_counts_a_long_time_in_days(tmp_path):
    broken = config_map("cluster-autoscaler-priority-expander", priorities="10: ['^(?!spot)']")
    old = config_map("cluster-autoscaler-status", status="time: 2026-02-20 12:00:00.5 +0000 UTC")
    text = eks_spot("doctor", files(objects=[broken, old]).write(tmp_path), status=1)
    assert " .*\n" in text
    assert "its status 9 days ago" in flat(text)


def test_a_missing_right_has_its_remedy(served):
    served.forbidden = {"nodes", "configmaps"}
    assert "ask for `list` on nodes" in eks_spot("plan", status=2)
    assert "ask for `create` and `patch` on ConfigMaps" in eks_spot("pause", status=2)
    assert "ask for `delete` on ConfigMaps" in eks_spot("resume", status=2)


def test_pausing_a_cluster_with_no_scaler_is_pointed_out(served, monkeypatch):
    monkeypatch.setattr(switch, "pause", lambda api, reason: True)
    assert eks_spot("pause").startswith("Paused prod until")
    assert "No scaler has run in prod" in eks_spot_json("pause")["warnings"][0]
    served.forbidden = {"leases"}
    assert eks_spot_json("pause")["warnings"] == []
    served.forbidden = set()
    served.items = [{"kind": "Lease", "metadata": {"name": "eks-spot", "namespace": "kube-system"}}]
    assert eks_spot_json("pause") == {"context": "prod", "paused": True, "changed": True, "warnings": []}
    assert eks_spot_json("resume") == {"context": "prod", "paused": False, "changed": False}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "eks_spot", "shapes"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
