import gzip
import json

import pytest
import yaml

from eks_spot.model.errors import BadInput
from eks_spot.model.state import State
from eks_spot.price_file import read_prices
from eks_spot.snapshot import read_snapshot
from tests.builders import BIG, NOW, files, node, pod, pods
from tests.command import eks_spot

HEADER = "time,zone,instance_type,market,usd_per_hour\n"
ROWS = "2026-03-01T00:00:00Z,us-east-1a,m5.large,spot,0.04\n2026-03-01T00:00:00Z,,m5.large,on-demand,0.096\n"
CLEAN = HEADER + ROWS
SAVED = files(node("a", BIG, pods(2)), node("[bold]b", BIG, [pod("report", "7800m", owner="Job")]))


@pytest.fixture
def folder(tmp_path):
    return SAVED.write(tmp_path)


def prices_of(tmp_path, content):
    (tmp_path / "prices.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_prices(tmp_path / "prices.csv", NOW.timestamp())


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
        ("cluster.json", json.dumps({"kind": "List", "items": SAVED.items}).encode("utf-16")),
        ("cluster.json", json.dumps({"kind": "List", "items": SAVED.items * 2}).encode("utf-8-sig")),
        ("cluster.yaml", yaml.safe_dump({"kind": "List", "items": SAVED.items}).encode()),
        ("cluster.yaml", yaml.safe_dump_all([None, *SAVED.items, {"kind": "Ingress", "spec": None}]).encode()),
        ("cluster.yaml", yaml.safe_dump_all([{**item, "kind": item["kind"].lower()} for item in SAVED.items]).encode()),
    ],
    ids=["gzip", "utf-16", "listed twice", "yaml", "many documents", "kinds in lower case"],
)
def test_the_cluster_reads_the_same_however_it_was_saved(folder, name, content):
    (folder / "cluster.json").unlink()
    (folder / name).write_bytes(content)
    assert read_snapshot(folder) == SAVED.read()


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
        ("groups.json", "[]", "groups.json: Expected `object`"),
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
    (folder / "cluster.json").rename(folder / "cluster.yaml").write_text("metadata: {creationTimestamp: 2024-02-30}")
    with pytest.raises(BadInput, match=r"cluster\.yaml: day"):
        read_snapshot(folder)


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
    ],
)
def test_prices_read_the_same_however_they_were_saved(tmp_path, content):
    prices = prices_of(tmp_path, content)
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
        (CLEAN.replace("2026-03-01T00:00:00Z", "01/03/2026"), "time is '01/03/2026'"),
    ],
)
def test_a_bad_price_is_named_with_its_line(tmp_path, content, message):
    with pytest.raises(BadInput, match=message):
        prices_of(tmp_path, content)
