"""The quick ways of reading a cluster give what the plain way would."""

import json
import subprocess
import sys

import pytest

from eks_spot import files as user_files
from eks_spot.model.errors import BadInput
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
        listing([with_spec(item, unread=float("nan")) for item in PODS]),
        listing([{"kind": "Ingress", "spec": 1}, *PODS]),
    ],
    ids=["PodList", "null kinds", "nested", "lower case", "nulls", "quoted", "NaN", "other kinds"],
)
def test_pods_read_the_same_however_they_are_listed(tmp_path, document):
    assert read(tmp_path, document).pods == SAVED.read().cluster.pods


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_character_may_straddle_two_pieces_of_the_file(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(user_files, "_PIECE_BYTES", 1)
    assert read(tmp_path, listing(SAVED.items), encoding) == SAVED.read().cluster


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (BARE[0], "item 4: Object missing required field `kind`"),
        ({"kind": "Pod", "metadata": []}, "item 4: Expected `object`"),
        (with_spec(PODS[0], containers=1), r"Pod web-1: Expected `array`, got `int` - at `\$.spec.containers`"),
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


def test_reading_a_snapshot_imports_no_client():
    check = "import sys, eks_spot.snapshot; sys.exit(any(name in sys.modules for name in ('lightkube', 'boto3')))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
