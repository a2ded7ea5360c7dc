"""The benchmarks' own tools: a check that finds nothing would pass any plan."""

import copy
import dataclasses

import msgspec
import pytest

from benchmarks.carried_out import InvalidPlan, carried_out, read_files
from benchmarks.footprint.bulk import filled_out
from benchmarks.generated import KINDS, generate, write
from benchmarks.measured import RunFailed, measured
from benchmarks.placement_check import Placement
from benchmarks.samples import read_samples
from eks_spot.model import keys
from eks_spot.snapshot import read_snapshot
from tests.builders import BIG, MEDIUM, SMALL, daemon_set, files, group, node, pod, pods

OWN = {"labelSelector": {"matchLabels": {"app": "web"}}}
APART = {
    "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{**OWN, "topologyKey": keys.HOSTNAME_LABEL}]}
}
EVEN = [{**OWN, "maxSkew": 1, "topologyKey": keys.ZONE_LABEL, "whenUnsatisfiable": "DoNotSchedule"}]
FAR = group("far", "4", 0.1, zone="us-east-1b")
AGENT = daemon_set("agent", {"requests": {"cpu": "200m"}})


def moving(homes, remove="a", launch=()):
    new = [{"name": "new-1", "group": name} for name in launch]
    return {"moves": [{"remove": [remove], "launch": new, "pods": {f"shop/{key}": homes[key] for key in homes}}]}


@pytest.mark.parametrize("shapes", ["wide", "default"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_generated_cluster_has_the_size_asked_for_and_breaks_no_rule(kind, shapes):
    items = generate(kind, nodes=12, pods=70, workloads=14, seed=5, shapes=shapes).items
    nodes, every_pod = ([item for item in items if item["kind"] == name] for name in ("Node", "Pod"))
    assert (len(nodes), len(every_pod)) == (12 + 3, 70 + 3 * 15)
    assert sum(item["kind"] == "Deployment" for item in items) == 14
    placement = Placement(nodes, every_pod)
    for key, home in list(placement.homes.items()):
        placement.lift(key)
        assert not list(placement.objections(key, home))
        placement.put(key, home)


def test_the_seed_alone_decides_a_generated_cluster(tmp_path):
    first = generate("mixed", nodes=9, seed=1)
    assert first == generate("mixed", nodes=9, seed=1) != generate("mixed", nodes=9, seed=2)
    assert len(read_snapshot(write(tmp_path, first)).members) == 9
    assert read_files(tmp_path).items == first.items


@pytest.mark.parametrize(
    "counts", [{"nodes": 2}, {"nodes": -5}, {"pods": 3, "workloads": 4}, {"nodes": 3, "pods": 1000, "workloads": 2}]
)
def test_counts_that_no_cluster_has_are_refused(counts):
    with pytest.raises(ValueError, match="give"):
        generate("spike", **counts)


def test_the_footprints_pods_are_of_a_real_size_and_ask_for_what_they_did():
    lean = generate("mixed", nodes=9, seed=1)
    full = dataclasses.replace(lean, items=[filled_out(item) for item in lean.items])
    assert all(4000 < len(msgspec.json.encode(item)) < 6500 for item in full.items if item["kind"] == "Pod")
    before, after = ({x.key: (x.node, x.pod_class.requests) for x in each.read().cluster.pods} for each in (lean, full))
    assert before == after


def test_a_plan_carried_out_leaves_a_snapshot_with_new_names():
    before = files(node("a", BIG, pods(2)), objects=[AGENT])
    untouched = copy.deepcopy(before)
    after = carried_out(before, moving({"web-1": "new-1", "web-2": "new-1"}, launch=["small"])).read()
    [new] = after.cluster.nodes
    assert after.price_of(new.instance_id) == 0.04
    assert {each.name: each.desired for each in after.groups} == {"small": 1, "medium": 0, "big": 0}
    assert sorted(each.owner.name for each in after.cluster.pods_on(new.name)) == ["agent", "web", "web"]
    assert not {"new-1", "web-1", "web-2"} & {new.name, *(each.name for each in after.cluster.pods)}
    assert before == untouched


@pytest.mark.parametrize(
    ("held", "other", "plan", "fault"),
    [
        (pod(cpu="2"), node("b", SMALL), moving({"web-1": "b"}), "too little cpu"),
        (pod(cpu="1800m"), node("b", SMALL), moving({"web-1": "new-1"}, launch=["small"]), "too little cpu"),
        (pod(affinity=APART), node("b", MEDIUM, [pod()]), moving({"web-1": "b"}), "anti-affinity"),
        (pod(), node("b", MEDIUM, [pod(affinity=APART)]), moving({"web-1": "b"}), "anti-affinity"),
        (pod(topologySpreadConstraints=EVEN), node("b", FAR, [pod()]), moving({"web-1": "b"}), "spread"),
        (pod(nodeSelector={"team": "a"}), node("b", MEDIUM), moving({"web-1": "b"}), "labels or taints"),
        (pod(), node("b", group("t", "4", 1, taints={"a": "b:NoSchedule"})), moving({"web-1": "b"}), "taints"),
        (pod(), node("b", MEDIUM), moving({"web-1": "a"}), "cordoned"),
        (pod(), node("b", MEDIUM), moving({"web-1": "c"}), "no node c"),
        (pod(), node("b", MEDIUM), moving({}), "no home"),
        (pod(), node("b", MEDIUM, in_group=False), moving({}, "b"), "of no group"),
        (pod(), node("b", group("g", "4", 1, MinSize=1)), moving({}, "b"), "MinSize"),
        (pod(), node("b", group("g", "4", 1, MaxSize=1)), moving({"web-1": "new-1"}, launch=["g"]), "MaxSize"),
    ],
)
def test_a_step_that_could_not_be_taken_is_found(held, other, plan, fault):
    with pytest.raises(InvalidPlan, match=f"move 1: .*{fault}"):
        carried_out(files(node("a", BIG, [held]), other, objects=[AGENT]), plan)


def test_a_spread_counts_the_pods_that_have_already_been_moved():
    held = pod(topologySpreadConstraints=EVEN)
    before = files(node("a", BIG, [held, held]), node("b", FAR, [held]), node("c", BIG))
    assert carried_out(before, moving({"web-1": "b", "web-2": "c"}))
    with pytest.raises(InvalidPlan, match="web-2 cannot go on b"):
        carried_out(before, moving({"web-1": "b", "web-2": "b"}))


def test_the_samples_bounds_come_from_their_table(tmp_path):
    (tmp_path / "scenarios" / "one").mkdir(parents=True)
    rows = ["| Scenario | Nodes |", "| `one` | 3 |", "", "| Scenario | Start | **Lower bound** |"]
    (tmp_path / "scenarios" / "README.md").write_text("\n".join([*rows, "|---|---|---|", "| `one` | 2.5 | **1.5** |"]))
    assert read_samples(tmp_path) == [(tmp_path / "scenarios" / "one", 1.5)]


def test_a_run_gives_its_output_and_its_own_memory_or_else_its_message(tmp_path):
    (path := tmp_path / "plan.json").write_text('{"cost": 1}')
    ballast = b"x" * 100_000_000
    run = measured("json.tool", path)
    assert run.output == {"cost": 1}
    assert 1 < run.megabytes < len(ballast) / 1e6
    path.write_text("{")
    with pytest.raises(RunFailed, match=r"status 1:\s+Expecting"):
        measured("json.tool", path)
