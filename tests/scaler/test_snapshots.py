import gzip
import json

import pytest
import yaml

from eks_spot.model.errors import BadInput
from eks_spot.model.state import State
from eks_spot.snapshot import read_snapshot
from tests.builders import BIG, files, node, pod, pods
from tests.command import eks_spot

HEADER = "time,zone,instance_type,market,usd_per_hour\n"
SAVED = files(node("a", BIG, pods(2)), node("[bold]b", BIG, [pod("report", "7800m", owner="Job")]))


@pytest.fixture
def folder(tmp_path):
    return SAVED.write(tmp_path)


def test_the_table_says_when_its_cost_leaves_nodes_out(folder):
    (folder / "prices.csv").write_text(HEADER)
    assert "Not counted, for want of a price: 2 nodes." in eks_spot("plan", folder)


def test_bad_input_exits_with_2_and_a_cluster_with_nothing_in_it_with_0(tmp_path):
    assert "has no snapshot.json" in eks_spot("plan", tmp_path, status=2)
    assert "unchanged" in eks_spot("plan", files(groups=[]).write(tmp_path))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cluster.json.gz", gzip.compress(json.dumps({"kind": "List", "items": SAVED.items}).encode())),
        ("cluster.json", json.dumps({"kind": "List", "items": SAVED.items * 2}).encode("utf-8-sig")),
        ("cluster.yaml", yaml.safe_dump({"kind": "List", "items": SAVED.items}).encode()),
        ("cluster.yaml", yaml.safe_dump_all([None, *SAVED.items, {"kind": "Ingress", "spec": None}]).encode()),
        ("cluster.yaml", yaml.safe_dump_all([{**item, "kind": item["kind"].lower()} for item in SAVED.items]).encode()),
    ],
    ids=["gzip", "listed twice", "yaml", "many documents", "kinds in lower case"],
)
def test_the_cluster_reads_the_same_however_it_was_saved(folder, name, content):
    (folder / "cluster.json").unlink()
    (folder / name).write_bytes(content)
    assert read_snapshot(folder) == SAVED.read()


def test_the_groups_may_be_pasted_page_by_page(folder):
    groups = json.loads((folder / "groups.json").read_text())["AutoScalingGroups"]
    pages = (json.dumps({"AutoScalingGroups": [each], "NextToken": "more"}, indent=4) for each in groups)
    (folder / "groups.json").write_text("\r\n".join(pages), encoding="utf-8-sig")
    assert len(groups) > 1
    assert read_snapshot(folder).groups == SAVED.read().groups


def test_the_scalers_state_comes_from_its_config_map(folder):
    state = State(cooldowns={"ReplicaSet shop/web": 1})
    item = {"kind": "ConfigMap", "metadata": {"name": "eks-spot-state"}, "data": {"state": state.dump()}}
    (folder / "cluster.json").write_text(json.dumps({"kind": "List", "items": [item]}))
    assert read_snapshot(folder).state == state


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("snapshot.json", '{"version": 2, "taken_at": ""}', "snapshot.json: version is 2"),
        ("snapshot.json", '{"version": 1, "taken_at": "noon"}', "taken_at is 'noon'"),
        ("groups.json", "3", "groups.json: holds something other than AutoScalingGroups"),
        ("groups.json", "", "groups.json: is empty"),
        ("cluster.json", '{"kind": "List", "items": [', "cluster.json: is not valid JSON .* line 1"),
        ("cluster.json", "[1]", "other than Kubernetes objects"),
        ("cluster.json", json.dumps(files(node("a", BIG, pods(1, cpu="lots"))).items[1]), "Pod web-1: cpu is 'lots'"),
        ("cluster.yaml", "{}", "has cluster.json and cluster.yaml; remove all but one"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(BadInput, match=message):
        read_snapshot(folder)


def test_an_impossible_date_in_yaml_is_bad_input(folder):
    (folder / "cluster.json").rename(folder / "cluster.yaml").write_text(
        "{kind: Node, metadata: {name: a, creationTimestamp: 2024-02-30T00:00:00Z}}"
    )
    with pytest.raises(BadInput, match=r"cluster\.yaml: .*creationTimestamp"):
        read_snapshot(folder)
