"""The quick ways of reading a cluster give what the plain way would."""

import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.files import text
from eks_spot.kube import wire
from eks_spot.kube.priorities import read_priorities
from eks_spot.listing import read_items
from eks_spot.model.errors import BadInput
from eks_spot.model.tiers import Tiers
from eks_spot.snapshot import read_snapshot
from tests.builders import BIG, files, node, pod, pods
from tests.scaler.objects import spread

SAVED = files(node("a", BIG, pods(2)), node("b", BIG, [pod("café")]))
PODS = [item for item in SAVED.items if item["kind"] == "Pod"]


def read(folder, document, encoding="utf-8"):
    (SAVED.write(folder) / "cluster.json").write_bytes(json.dumps(document, ensure_ascii=False).encode(encoding))
    return read_snapshot(folder).cluster


def listing(items, kind="List"):
    return {"items": items, "kind": kind}


def with_spec(item, **fields):
    return {**item, "spec": {**item["spec"], **fields}}


BARE = [{key: value for key, value in item.items() if key != "kind"} for item in PODS]


@pytest.mark.parametrize(
    "document",
    [
        listing(BARE, "PodList"),
        listing([{**item, "kind": None} for item in PODS], "PodList"),
        listing([listing(BARE[:1], "PodList"), *PODS[1:]]),
        listing([{**item, "kind": "pod"} for item in PODS]),
        listing([with_spec(item, tolerations=None, affinity={"podAffinity": None}) for item in PODS]),
        listing([with_spec(item, hostNetwork="false") for item in PODS]),
        PODS,
        listing(BARE, "podlist"),
        {"items": PODS},
        listing([{**item, "kind": " Pod "} for item in PODS]),
        listing([{"kind": "Ingress", "spec": 1}, *PODS]),
    ],
    ids=[
        "PodList",
        "null kinds",
        "nested",
        "lower case",
        "nulls",
        "quoted",
        "array",
        "podlist",
        "no kind",
        "spaces",
        "other kinds",
    ],
)
def test_pods_read_the_same_however_they_are_listed(tmp_path, document):
    assert read(tmp_path, document).pods == SAVED.read().cluster.pods


def test_a_character_may_straddle_two_pieces_of_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_PIECE", 1)
    assert read(tmp_path, listing(SAVED.items), "utf-8-sig") == SAVED.read().cluster


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (BARE[0], "item 4: kind is missing"),
        ({**PODS[0], "kind": "Pod."}, "item 4: kind is 'Pod.'"),
        ({**PODS[0], "metadata": {}}, "item 4: is a Pod with no metadata.name"),
        ({"kind": "Pod", "metadata": []}, "item 4: Expected `object`"),
        (with_spec(PODS[0], containers=1), r"Pod web-1: Expected `array`, got `int` - at `\$.spec.containers`"),
        ({"kind": "Deployment", "metadata": {"name": "a"}, "spec": {"replicas": 10**400}}, "spec.replicas"),
        (None, "other than Kubernetes objects"),
    ],
)
def test_a_bad_item_in_a_list_is_named(tmp_path, item, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, listing([*PODS, item]))


def test_replicas_share_what_they_have_in_common_and_nothing_else(tmp_path):
    rule = spread("web", matchLabelKeys=["track"])
    one, two, resized, other = (with_spec(PODS[0], **rule) for _ in range(4))
    resized["status"] = {"containerStatuses": [{"name": "main", "allocatedResources": {"cpu": "2"}}]}
    for number, item in enumerate([one, two, resized, other]):
        labels = {"app": "web", "track": "canary" if item is other else "stable"}
        item["metadata"] = {**item["metadata"], "name": f"web-{number}", "labels": labels}
        item["spec"]["volumes"] = [{"name": f"kube-api-access-{number}", "projected": {}}]
    one, two, resized, other = read(tmp_path, listing([one, two, resized, other])).pods
    assert all(getattr(one, part) is getattr(two, part) for part in ("labels", "owner", "pod_class", "required"))
    assert (one.pod_class.requests.cpu, resized.pod_class.requests.cpu) == (500, 2000)
    assert one.required != other.required


@given(st.lists(st.sampled_from(["bare", "list", "typed", "array"]), min_size=3, max_size=3), st.booleans(), st.data())
def test_listings_may_be_pasted_together_in_json_or_yaml(tmp_path_factory, forms, as_yaml, data):
    documents = [
        {"bare": item, "list": listing([item]), "typed": listing([bare], "PodList"), "array": [item]}[form]
        for form, item, bare in zip(forms, PODS, BARE, strict=True)
    ]
    indent, gap = data.draw(st.sampled_from([None, 4])), data.draw(st.sampled_from(["", "\n", "\r\n\r\n"]))
    path = tmp_path_factory.getbasetemp() / ("pasted.YML" if as_yaml else "pasted.json")
    path.write_text(
        yaml.safe_dump_all(documents) if as_yaml else gap.join(json.dumps(each, indent=indent) for each in documents)
    )
    assert [(item.kind, item.metadata.name) for item in read_items(path)] == [
        ("Pod", item["metadata"]["name"]) for item in PODS
    ]


@given(
    st.recursive(
        st.none() | st.integers() | st.sampled_from(["Pod", "List", "NodeList", "", "\n"]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(st.sampled_from(["kind", "items", "metadata", "name", "spec"]), inner)
        ),
        max_leaves=8,
    )
)
def test_any_document_gives_items_or_a_message_of_one_line(tmp_path_factory, document):
    (path := tmp_path_factory.getbasetemp() / "any.json").write_text(json.dumps(document))
    try:
        assert all(item.kind for item in read_items(path))
    except BadInput as error:
        assert str(error).isprintable()


def test_real_kubectl_output_serves_as_a_snapshots_cluster(samples, tmp_path):
    def counts(*paths):
        (SAVED.write(tmp_path) / "cluster.json").write_bytes(b"".join(path.read_bytes() for path in paths))
        cluster = read_snapshot(tmp_path).cluster
        return len(cluster.nodes), len(cluster.pods), len(cluster.deployments), len(cluster.daemon_sets)

    paths = sorted((samples / "data/files/kubectl").iterdir())
    assert {path.stem: counts(path) for path in paths} == {
        "hardeneks-aws-node-daemonset": (0, 0, 0, 1),
        "hardeneks-deployments": (0, 0, 6, 0),
        "hardeneks-nodes": (8, 0, 0, 0),
        "hardeneks-pods": (0, 3, 0, 0),
        "honeycomb-nodes": (2, 0, 0, 0),
    }
    assert counts(*paths) == (10, 3, 6, 1)


def test_real_priority_config_maps_read_the_same_from_windows(samples, tmp_path):
    def tiers(content):
        (tmp_path / "cluster.yaml").write_bytes(content)
        (item,) = read_items(tmp_path / "cluster.yaml")
        assert item.kind == "ConfigMap"
        return read_priorities(item.as_a(wire.ConfigMap)).tiers

    for path in (samples / "data/files/priority-expander").iterdir():
        text = path.read_text() if "kind:" in path.read_text() else f"kind: ConfigMap\n{path.read_text()}"
        saved = f"---\n{text.replace('ConfigMap', 'configmap')}---\n".replace("\n", "\r\n").encode("utf-8-sig")
        assert tiers(saved) == yaml.safe_load(text)["data"]["priorities"]


def test_priorities_may_have_a_byte_order_mark_and_any_line_ends():
    clean = "10:\n  - .*\n50:\n  - -spot-\n"
    assert Tiers.parse("\ufeff" + clean.replace("\n", "\r\n")) == Tiers.parse(clean)


def test_reading_a_snapshot_imports_no_client():
    check = "import sys, eks_spot.snapshot; sys.exit(any(name in sys.modules for name in ('lightkube', 'boto3')))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
