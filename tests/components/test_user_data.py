import base64
import email
import json
import textwrap
import tomllib

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.catalog.choice import ShapeRequest, choose_shapes
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Market
from eks_spot.model.selectors import Taint
from pulumi_eks_spot.node_images import AmiFamily
from pulumi_eks_spot.node_kinds import NodeKind, NodeSettings
from pulumi_eks_spot.user_data import Joining, checked_texts, encoded_user_data
from pulumi_eks_spot_policies.reading.user_data import read_kubelet
from tests.lab import bottlerocket, nodeadm

SHAPE = choose_shapes(ShapeRequest(like=["m6i.xlarge"])).shapes[0]
JOINING = Joining("demo", "https://eks.example", "c2FtcGxl", "10.100.0.0/16")
SCRIPT = "#!/bin/bash\nif true; then\n  echo 'é $HOME'\nfi\n"
NODE_CONFIG = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  "


def encoded(texts, family="al2023"):
    taints = (Taint("example.com/db", "true"), Taint("bare", "", "NoExecute"))
    settings = NodeSettings(
        {"example.com/team": "a"}, taints, {}, 80, None, AmiFamily(family), checked_texts(texts), {}
    )
    return encoded_user_data(NodeKind(pool="p", shape=SHAPE, market=Market.SPOT, settings=settings), JOINING)


def rendered(texts, family="al2023"):
    return base64.b64decode(encoded(texts, family)).decode()


def parts(texts):
    found = email.message_from_string(rendered(texts)).get_payload()
    return [(part.get_content_type(), part.get_payload(decode=True).decode()) for part in found]


@given(st.lists(st.sampled_from(["--PART", "--PART--", "Content-Type: application/node.eks.aws", ""]) | st.text()))
def test_a_script_reaches_cloud_init_as_it_is_and_changes_nothing_else(lines):
    script = "\n".join(["#!/bin/sh", *lines]).replace("\r", "")
    assert parts(script) == [("text/x-shellscript", script), *parts(None)]


@pytest.mark.parametrize(
    "typed",
    [
        SCRIPT.replace("\n", "\r\n"),
        SCRIPT.replace("\n", "\r"),
        f"\N{BYTE ORDER MARK}{SCRIPT}",
        f"\n\n{SCRIPT}",
        "\n" + textwrap.indent(SCRIPT, "    ") + "    ",
        [SCRIPT, "", " \n"],
    ],
)
def test_a_script_from_windows_or_an_indented_string_is_the_same_script(typed):
    assert rendered(typed) == rendered(SCRIPT)


def test_each_text_gets_its_type_and_a_node_config_adds_to_ours():
    mine = NODE_CONFIG + 'kubelet: {config: {shutdownGracePeriod: 90s}}\n  containerd: {config: "x\\n--PART--\\n"}'
    texts = [SCRIPT, "#cloud-config\npackages: [jq]", f"---\n{mine}"]
    assert [kind for kind, _ in parts(texts)][:2] == ["text/x-shellscript", "text/cloud-config"]
    assert json.loads(parts(texts)[2][1])["spec"]["containerd"] == {"config": "x\n--PART--\n"}
    (cluster, kubelet), (usual_cluster, usual) = (nodeadm.read_user_data(rendered(each)) for each in (texts, None))
    assert (cluster, kubelet.labels, kubelet.taints) == (usual_cluster, usual.labels, usual.taints)
    assert kubelet.config == {**usual.config, "shutdownGracePeriod": "90s"}


def test_r37_both_families_name_the_cluster_and_its_own_service_range_and_start_the_same_kubelet():
    cluster, kubelet = bottlerocket.read_user_data(rendered(None, "bottlerocket"))
    kubelet.taints.sort(key=lambda taint: taint["key"])
    assert (cluster, kubelet) == nodeadm.read_user_data(rendered(None))
    assert list(cluster.values()) == ["demo", "https://eks.example", "c2FtcGxl", "10.100.0.0/16"]
    assert read_kubelet(encoded(None, "bottlerocket")) == read_kubelet(encoded(SCRIPT))


@given(st.text(st.characters(codec="utf-8")))
def test_bottlerockets_settings_are_merged_and_stay_as_they_are(text):
    mine = {"motd": text, "kubernetes": {"cluster-dns-ip": "169.254.20.10", "registry-qps": 20}}
    settings = tomllib.loads(rendered(tomli_w.dumps({"settings": mine}), "bottlerocket"))["settings"]
    usual = tomllib.loads(rendered(None, "bottlerocket"))["settings"]["kubernetes"]
    assert settings == {"motd": text, "kubernetes": usual | mine["kubernetes"]}


@pytest.mark.parametrize(
    ("family", "texts", "message"),
    [
        ("al2023", "TOKEN=secret yum install", "no known kind.*#!/bin/bash"),
        ("al2023", b"#!/bin/sh", "type bytes"),
        ("al2023", "MIME-Version: 1.0\n", "each of its parts, in a list"),
        ("al2023", "#!/bin/sh\n" + "x" * 12_000, "EC2 takes 16384"),
        ("al2023", "kind: NodeConfig", "lacks .*apiVersion"),
        ("al2023", NODE_CONFIG + "password: secret: x", "not one YAML document; mend it at line 4"),
        ("al2023", NODE_CONFIG + "kubelet: {flags: --v=2}", r"got `str` - at `\$.spec.kubelet.flags`"),
        ("al2023", NODE_CONFIG + "kubelet: {config: {a: {2026-01-01: b}}}", "no node would join"),
        ("bottlerocket", "settings = 5", "int for settings"),
        ("al2023", NODE_CONFIG + "cluster: {name: other}", "sets cluster"),
        ("al2023", NODE_CONFIG + "kubelet: {config: {maxPods: 110}}", "sets maxPods"),
        ("al2023", NODE_CONFIG + "kubelet: {flags: [--v=2 --node-labels=a=b]}", "sets --node-labels"),
        ("bottlerocket", SCRIPT, "not TOML.*runs no script"),
        ("bottlerocket", ["", "a = 1", "b = 2"], "2 texts"),
        ("bottlerocket", "[kubernetes]\nregistry-qps = 1", "put it under settings"),
        ("bottlerocket", "[settings.kubernetes.node-labels]\na = 'b'", "sets node-labels"),
        ("bottlerocket", "settings.kubernetes.system-reserved.cpu = '1'", "sets system-reserved"),
    ],
)
def test_what_would_not_run_or_would_belie_the_groups_tags_is_refused(family, texts, message):
    with pytest.raises(BadInput, match=message) as refusal:
        encoded(texts, family)
    assert "secret" not in str(refusal.value)
