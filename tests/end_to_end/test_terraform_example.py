"""examples/terraform under the real OpenTofu and AWS provider, with what `eks-spot shapes` prints."""

import base64
import json
import os
import shutil
import subprocess
from shlex import split
from types import SimpleNamespace

import boto3
import pytest

from eks_spot.exports.text import hcl_text
from eks_spot.model import keys
from tests.command import eks_spot, eks_spot_json
from tests.lab import nodeadm
from tests.lab.cloud import backends
from tests.lab.cloud.server import Cloud
from tests.lab.control_plane import SERVICE_CIDR
from tests.lab.programs import CHECKOUT, installed
from tests.lab.template_tags import check_tags_against_node

pytestmark = pytest.mark.lab

POOL = "--like m6g.large,g5.xlarge --labels for=1e3 --taints ci:NoExecute --disk-gib 30"
SHAPES = f"shapes --format tfvars --cluster prod --zones us-east-1a,us-east-1b {POOL}"
OWN = {
    "subnet_ids": {"us-east-1a": ["subnet-a"], "us-east-1b": ["subnet-b"]},
    "security_group_ids": ["sg-nodes"],
    "instance_profile_arn": "arn:aws:iam::123456789012:instance-profile/nodes",
    "ami_release": "v20260101",
    "termination_hook": True,
}


@pytest.fixture
def tofu(tmp_path):
    """Runs it in that folder. Providers come from the lab's copy alone."""
    provider, mirror = installed("terraform-provider-aws").resolve(), tmp_path / "mirror"
    # The package has a mirror's layout, but under Terraform's host name.
    place = mirror / "registry.opentofu.org" / provider.parent.relative_to(provider.parents[4])
    place.parent.mkdir(parents=True)
    place.symlink_to(provider.parent)
    settings = tmp_path / "tofurc"
    settings.write_text(f"provider_installation {{\n  filesystem_mirror {{ path = {json.dumps(str(mirror))} }}\n}}\n")

    def run(*arguments, given=""):
        environment = {**os.environ, "TF_CLI_CONFIG_FILE": str(settings), "TF_CLI_ARGS": "-no-color"}
        done = subprocess.run(
            [installed("tofu"), *arguments],
            cwd=tmp_path,
            env=environment,
            input=given,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def cloud(monkeypatch):
    """With a cluster named prod, of which only EKS's record exists."""
    started = Cloud(SimpleNamespace(server="https://127.0.0.1:9", authority="c2FtcGxl"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", started.url)
    ec2 = boto3.client("ec2")
    subnet_ids = [subnet["SubnetId"] for subnet in ec2.describe_subnets()["Subnets"][:2]]
    role = f"arn:aws:iam::{backends.ACCOUNT}:role/cluster"
    boto3.client("eks").create_cluster(
        name="prod", version="1.35", roleArn=role, resourcesVpcConfig={"subnetIds": subnet_ids}
    )
    yield started
    started.stop()


def test_the_example_is_valid_and_plans_groups_whose_tags_are_true(tofu, cloud, tmp_path):
    for source in (CHECKOUT / "examples/terraform").glob("*.tf"):
        shutil.copy(source, tmp_path)
    (tmp_path / "pool.auto.tfvars").write_text(eks_spot(*split(SHAPES)))
    (tmp_path / "own.auto.tfvars.json").write_text(json.dumps(OWN))
    tofu("fmt", "-check", "-diff")
    tofu("init")
    tofu("validate")
    # validate reads no variable's value.
    tofu("plan", "-out=plan")
    plan = json.loads(tofu("show", "-json", "plan"))
    planned = {(each["type"], each["index"]): each["change"]["after"] for each in plan["resource_changes"]}

    exported = eks_spot_json(*split(SHAPES))["node_groups"]
    assert plan["variables"]["node_groups"]["value"] == exported
    assert (len(exported), len(planned)) == (8, 24)
    for key, ours in exported.items():
        group, template = planned["aws_autoscaling_group", key], planned["aws_launch_template", key]
        cluster, kubelet = nodeadm.read_user_data(base64.b64decode(template["user_data"]).decode())
        assert cluster == {
            "name": "prod",
            "apiServerEndpoint": "https://127.0.0.1:9",
            "certificateAuthority": "c2FtcGxl",
            "cidr": SERVICE_CIDR,
        }
        assert (group["vpc_zone_identifier"], group["protect_from_scale_in"]) == (OWN["subnet_ids"][ours["zone"]], True)
        variant = "x86_64-nvidia" if "gpu" in key else "arm64-standard"
        assert cloud.images.name_of(template["image_id"]) == f"{variant}-1.35-v20260101"
        (policy,) = group["mixed_instances_policy"]
        share = policy["instances_distribution"][0]["on_demand_percentage_above_base_capacity"]
        assert share == {"spot": 0, "on-demand": 100}[kubelet.labels[keys.MARKET_LABEL]]
        types = [each["instance_type"] for each in policy["launch_template"][0]["override"]]
        assert types == ours["instance_types"]
        tags, disk = {tag["key"]: tag["value"] for tag in group["tag"]}, template["block_device_mappings"][0]["ebs"][0]
        for name in types:
            check_tags_against_node(tags, kubelet, name, ours["zone"], disk["volume_size"])
        hook = planned["aws_autoscaling_lifecycle_hook", key]
        assert (hook["name"], hook["heartbeat_timeout"]) == (keys.TERMINATION_HOOK, keys.TERMINATION_HOOK_SECONDS)


def test_text_stays_text_in_tfvars(tofu, tmp_path):
    texts = [
        "for",
        "${var.x}",
        "$${x}",
        "$$${x}",
        "%{ if x }",
        "%%{",
        '"',
        "\\",
        "\\b\b\f\n\x00",
        "null",
        "é😀",
        "# /*",
    ]
    values = {text: [text] for text in texts}
    (tmp_path / "main.tf").write_text('variable "texts" {}\n')
    (tmp_path / "terraform.tfvars").write_text(hcl_text({"texts": values}))
    encoded = json.loads(tofu("console", given="base64encode(jsonencode(var.texts))\n"))
    assert json.loads(base64.b64decode(encoded)) == values
