"""The resource that looks for leftovers in a destroy."""

import base64
import json
import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import pulumi
import pulumi_kubernetes as k8s
import pytest
from botocore.client import BaseClient
from pulumi.dynamic.dynamic import serialize_provider
from pulumi.runtime.rpc import UNKNOWN

from eks_spot.aws import leftovers_report
from eks_spot.aws.leftovers import ClusterSite
from eks_spot.aws.leftovers_report import Report
from eks_spot.model.errors import BadInput
from pulumi_eks_spot import SpotCluster, SpotNodePool, dynamic_providers
from pulumi_eks_spot.leftovers import InTheWay, LeftoversProvider
from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import WithClusters
from tests.components.declared import PREBUILT, bare_cluster, of_kind, only, waits_for

CHECKOUT = Path(__file__).parents[2]
# As the first release stored them. Never change these: a destroy runs on a state of any age.
PICKLED = "gASVNgAAAAAAAACMGXB1bHVtaV9la3Nfc3BvdC5sZWZ0b3ZlcnOUjBFMZWZ0b3ZlcnNQcm92aWRlcpSTlCmBlC4="
INPUTS = {
    "name": "prod",
    "arn": "arn:aws:eks:eu-west-1:123456789012:cluster/prod",
    "vpc_id": "vpc-1",
    "security_group_id": "sg-1",
    "owns_vpc": True,
    "system_nodes": "prod-system",
}
STORED = {**INPUTS, "__provider": PICKLED}


def test_the_state_of_the_first_release_can_be_destroyed(monkeypatch, capsys):
    monkeypatch.setattr(leftovers_report, "clear_up", {ClusterSite(**INPUTS): Report("A volume stays.")}.get)
    pickle.loads(base64.b64decode(PICKLED)).delete("prod", STORED)
    assert capsys.readouterr().err == "A volume stays.\n"


def test_a_program_does_not_load_boto3():
    program = "import sys, pulumi_eks_spot; sys.exit('botocore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_the_state_holds_the_providers_name_and_none_of_its_code():
    assert len(serialize_provider(LeftoversProvider())) <= len(PICKLED)


def test_obstacles_fail_the_deletion(monkeypatch):
    monkeypatch.setattr(leftovers_report, "clear_up", lambda _: Report("", "A load balancer."))
    with pytest.raises(InTheWay, match="A load balancer"):
        LeftoversProvider().delete("prod", STORED)


@pytest.mark.parametrize(
    ("news", "changes", "replaces"),
    [
        ({"__provider": "by another Python", "profile": None}, False, []),
        ({"profile": "mine", "role_arn": "arn:aws:iam::123456789012:role/x"}, True, []),
        ({"security_group_id": UNKNOWN}, True, []),
        ({"name": "new", "arn": "arn:aws:eks:eu-west-1:123456789012:cluster/new"}, True, ["arn"]),
    ],
)
def test_only_a_new_cluster_replaces_it(news, changes, replaces):
    result = LeftoversProvider().diff("prod", STORED, STORED | news)
    assert (result.changes, result.replaces) == (changes, replaces)


def test_it_keeps_its_inputs_and_calls_aws_for_nothing_but_the_deletion(monkeypatch):
    monkeypatch.setattr(BaseClient, "_make_api_call", lambda *_: pytest.fail("AWS was called"))
    provider, later = LeftoversProvider(), STORED | {"profile": "mine"}
    assert provider.read("prod", provider.create(STORED).outs).outs == STORED
    assert provider.update("prod", STORED, later).outs == later


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Call it with the runtime's options."""
    monkeypatch.setattr(dynamic_providers, "get_root_directory", lambda: str(tmp_path))
    monkeypatch.delenv("PULUMI_RUNTIME_VIRTUALENV", raising=False)
    (tmp_path / "infra").mkdir()
    (tmp_path / ".venv").symlink_to(sys.prefix)

    def write(options, main):
        settings = {"runtime": {"name": "python", "options": options} if options else "python", "main": main}
        (tmp_path / "Pulumi.yaml").write_text(json.dumps(settings))

    return write


@pytest.mark.parametrize("options", [{"toolchain": "uv"}, {"virtualenv": ".venv"}])
def test_an_environment_that_pulumi_would_miss_is_refused_with_a_command_that_mends_it(project, tmp_path, options):
    project(options, "infra")
    with pytest.raises(BadInput, match="check_leftovers=False") as refusal:
        dynamic_providers.require_dynamic_providers()
    subprocess.run(shlex.split(str(refusal.value).split("`")[1]), check=True)
    dynamic_providers.require_dynamic_providers()
    assert (tmp_path / "infra/.venv").samefile(sys.prefix)


@pytest.mark.parametrize(
    ("options", "main"),
    [
        ({"toolchain": "uv"}, "."),
        ({"toolchain": "uv"}, "stack.py"),
        ({"virtualenv": sys.prefix}, "infra"),
        ({}, "infra"),
    ],
)
def test_the_usual_layouts_need_no_link(project, tmp_path, options, main):
    project(options, main)
    assert dynamic_providers._expected_environment(tmp_path) in (None, tmp_path / ".venv", Path(sys.prefix))
    dynamic_providers.require_dynamic_providers()


def test_the_ready_stack_has_the_link():
    assert dynamic_providers._expected_environment(CHECKOUT).resolve() == (CHECKOUT / ".venv").resolve()


def test_r34_a_destroy_removes_workloads_then_nodes_then_leftovers_the_cni_and_its_rights_and_then_the_cluster():
    def program():
        cluster = SpotCluster("c", scaler=PREBUILT, sizes=["2x8"])
        SpotNodePool("p", cluster=cluster, sizes=["2x8"])
        k8s.core.v1.Namespace("shop", opts=pulumi.ResourceOptions(provider=cluster.kubernetes_provider))

    def outlasts(kind, name):
        return waits_for(declared, of_kind(declared, kind)[name])

    declared = evaluate(program)
    groups = of_kind(declared, "Group")
    assert only(declared, "Namespace").provider.startswith(of_kind(declared, "providers:kubernetes")["c"].urn)
    general = {f"Group {name}" for name in groups if name.startswith("c-general")}
    assert {"NodeGroup c-system", *general} <= outlasts("providers:kubernetes", "c")
    assert {"Leftovers c", "RolePolicyAttachment c-system-AmazonEKS_CNI_Policy"} <= outlasts("NodeGroup", "c-system")
    for name in groups:
        role = "c-general-node" if name.startswith("c-general") else "p-node"
        identity = {f"{kind} {role}" for kind in ("Role", "AccessEntry", "InstanceProfile")}
        assert {"Leftovers c", f"RolePolicyAttachment {role}-AmazonEKS_CNI_Policy", *identity} <= outlasts(
            "Group", name
        )
    assert {"Addon c-vpc-cni", "Subnet c-private-us-east-1a", "InternetGateway c"} <= outlasts("Leftovers", "c")
    assert "Cluster c-eksCluster" in outlasts("Addon", "c-vpc-cni")


def test_it_is_given_the_clusters_place_and_identity():
    role = "arn:aws:iam::123456789012:role/admin"
    declared = evaluate(lambda: bare_cluster(kubeconfig_role_arn=role), config={"aws:profile": "prod"})
    inputs = only(declared, "Leftovers").inputs
    assert inputs.keys() == STORED.keys() | {"profile", "role_arn"}
    assert (inputs["profile"], inputs["role_arn"], inputs["owns_vpc"]) == ("prod", role, True)
    assert (inputs["name"], inputs["vpc_id"]) == ("c-eksCluster-0000000", "c-id")


def test_a_vpc_of_the_users_is_not_the_clusters_to_delete():
    declared = evaluate(lambda: bare_cluster(subnet_ids=["subnet-1a", "subnet-b"]), account=WithClusters())
    inputs = only(declared, "Leftovers").inputs
    assert (inputs["vpc_id"], inputs["owns_vpc"]) == ("vpc-1", False)


def test_it_can_be_left_out():
    assert not of_kind(evaluate(lambda: bare_cluster(check_leftovers=False)), "Leftovers")
