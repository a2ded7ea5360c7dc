"""`eks-spot shapes --format`. tests/components/test_exports.py holds it against the component."""

import re
from shlex import split

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from moto.ec2.models.instance_types import INSTANCE_TYPE_OFFERINGS
from typer.testing import CliRunner

from eks_spot.catalog.choice import ShapeRequest, choose_shapes
from eks_spot.cli import app
from eks_spot.exports.text import comment, yaml_text
from eks_spot.model.errors import BadInput
from eks_spot.model.tiers import Tiers
from tests.command import eks_spot, eks_spot_json
from tests.lab import nodeadm
from tests.lab.cloud.server import Cloud
from tests.lab.template_tags import check_tags_against_node

ONE_ZONE = "--cluster prod --zones us-east-1a"
EKSCTL, TFVARS = f"shapes --format eksctl {ONE_ZONE}", f"shapes --format tfvars {ONE_ZONE}"


@pytest.fixture(autouse=True)
def no_account(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")


@pytest.fixture
def account(no_account, monkeypatch):
    cloud = Cloud()
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_ENDPOINT_URL", cloud.url)
    yield
    cloud.stop()


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--gpus 1,4 --labels example.com/team=y --taints ci=1:NoSchedule --taints bare:NoExecute",
        "--like c5n.large,t4g.large --pool my_pool --disk-gib 20 --max-pods 60",
    ],
)
def test_eksctls_tags_are_true_of_each_type_that_could_boot(options):
    config = yaml.safe_load(eks_spot(*split(f"{EKSCTL} {options}")))
    assert config == eks_spot_json(*split(f"{EKSCTL} {options}"))
    assert config["metadata"] == {"name": "prod", "region": "us-east-1"}
    for group in config["nodeGroups"]:
        types = group["instancesDistribution"]["instanceTypes"]
        assert re.fullmatch("[a-z0-9-]{1,63}", group["name"])
        assert 1 <= len(types) <= 20
        kubelet = nodeadm.Kubelet(group["labels"], group["taints"], group["kubeletExtraConfig"])
        for name in types:
            check_tags_against_node(group["tags"], kubelet, name, *group["availabilityZones"], group["volumeSize"])


def test_the_file_says_what_eksctl_cannot_do():
    said = eks_spot(*split(EKSCTL)).replace("\n# ", " ")
    assert "eksctl takes 20 types in a group" in said
    assert "--new-instances-protected-from-scale-in" in said
    assert "20 types" not in eks_spot(*split(EKSCTL), "--sizes", "4x8")


def test_the_seeded_priorities_put_spot_first_whichever_tool_names_the_groups():
    items = eks_spot_json(*split("manifests --cluster prod --kubernetes-version 1.35 --mode off"))["items"]
    (tiers,) = (Tiers.parse(each["data"]["priorities"]) for each in items if "data" in each)
    names = [group["name"] for group in eks_spot_json(*split(TFVARS))["node_groups"].values()]
    names += [
        f"eksctl-prod-nodegroup-{each['name']}-NodeGroup-1A2b" for each in eks_spot_json(*split(EKSCTL))["nodeGroups"]
    ]
    assert {("-spot-" in name, tiers.priority_of(name)) for name in names} == {(True, 20), (False, 10)}


def test_without_an_account_it_says_that_the_zones_were_not_checked():
    done = CliRunner().invoke(app, split(TFVARS))
    assert "# Which types each zone offers was not checked" in done.stdout
    assert re.fullmatch(r"eks-spot: warning: .* was not checked.* Unable to locate credentials.*\n", done.stderr)


def test_types_that_a_zone_lacks_are_left_out(account):
    line = split(f"{TFVARS},us-east-1e --like m4.large --no-on-demand-fallback")
    types = {group["zone"]: group["instance_types"] for group in eks_spot_json(*line)["node_groups"].values()}
    every = eks_spot_json("shapes", "--like", "m4.large")["shapes"][0]["types"]
    offered = INSTANCE_TYPE_OFFERINGS["availability-zone"]["us-east-1"]
    for zone in ("us-east-1a", "us-east-1e"):
        assert {*types[zone]} == {*every} & {each["InstanceType"] for each in offered if each["Location"] == zone}
    assert "m5.large" in {*types["us-east-1a"]} - {*types["us-east-1e"]}
    assert "not checked" not in eks_spot(*line)
    assert "nothing in us-east-1z; give --zones" in eks_spot(*line, "--zones", "us-east-1z", status=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("shapes --zones us-east-1a", "--zones is given, .* add --format"),
        ("shapes --max-nodes 50", "--max-nodes is given"),
        ("shapes --format tfvars --cluster prod", "add --cluster NAME --zones"),
        (f"{TFVARS},use1-az1", "--zones is 'use1-az1'; give a zone's name"),
        (f"{TFVARS},us-east-1", "--zones is 'us-east-1'"),
        (f"{TFVARS},eu-west-1a", "in eu-west-1 and us-east-1"),
        (f"{TFVARS} --cluster arn:aws:eks:us-east-1:1:cluster/prod", "no ARN"),
        (f"{TFVARS} --profile typo", r"profile \(typo\) could not be found"),
        ("shapes --gpus one", "--gpus is 'one'; give a whole number"),
        (f"{TFVARS} --pool 'a b'", "--pool is 'a b'"),
        (f"{TFVARS} --labels team", "--labels has 'team'; write it as in team=data"),
        (f"{TFVARS} --labels a=1,a=2", "'a' twice"),
        (f"{TFVARS} --labels 'a=${{var.x}}'", r"has the value '\$\{var.x\}'; use a string of"),
        (f"{EKSCTL} --taints 'a=\"b\":NoSchedule'", "has the value '\"b\"'"),
        (f"{TFVARS} --labels node-role.kubernetes.io/worker=1", "a kubelet may not be given"),
        (f"{TFVARS} --taints a=b", "EFFECT is NoSchedule"),
        (f"{TFVARS} --max-pods 251", "--max-pods is 251; for these shapes give 8 to 250"),
        (f"{TFVARS} --like t3.nano --max-pods 30", "would reserve all its memory"),
        (f"{TFVARS} --labels {','.join(f'k{n}=v' for n in range(37))}", "give 2 fewer"),
        (f"{EKSCTL} --labels {','.join(f'k{n}=v' for n in range(30))}", "give 2 fewer"),
        (f"{EKSCTL} --labels a=", "no value for 'a'"),
        (f"{EKSCTL} --sizes 4x8 --pool {'p' * 45}", "too long for eksctl"),
    ],
)
def test_a_mistake_is_named(line, message):
    assert re.search(message, eks_spot(*split(line), status=2))


@given(st.text() | st.sampled_from(["a: b\n- c\n", " x\n", "${a}", "'", "null", "~", "1:30"]))
def test_text_stays_text_in_yaml_and_in_comments(text):
    assert yaml.safe_load(comment([text]) + yaml_text([{text: [text]}])) == {text: [text]}


@pytest.mark.parametrize("text", ["y", "N", "1e3", "08", "0o7", "1_0", "-.5", "on"])
def test_what_only_gos_yaml_takes_for_a_number_or_a_boolean_is_quoted(text):
    assert yaml_text([[text]]).replace("'", '"') == f'- "{text}"\n'


def test_each_list_of_types_in_real_eksctl_files_is_taken_or_refused(samples):
    verdicts = {}
    for path in (samples / "data/files/eksctl").iterdir():
        config = yaml.safe_load(path.read_bytes())
        for group in config.get("nodeGroups", []) + config.get("managedNodeGroups", []):
            types = group.get("instancesDistribution", group).get("instanceTypes") or [group["instanceType"]]
            try:
                (shape,) = choose_shapes(ShapeRequest(instance_types=types)).shapes
                verdicts[path.stem, group["name"]] = {*shape.type_names} == {*types}
            except BadInput as error:
                verdicts[path.stem, group["name"]] = str(error).partition(" (")[0].partition(";")[0]
    assert len(verdicts) > 20
    unknown = "instance_types has '{}', which is not a known instance type"
    assert {key: verdict for key, verdict in verdicts.items() if verdict is not True} == {
        ("eksctl-example-08", "ng-1"): "instance_types differ in memory",
        ("user-04", "eks-2023-ng-private1"): "instance_types differ in memory",
        ("user-08", "scale-spot"): "instance_types differ in vCPUs",
        # The table lacks these old types, so only AWS could give a verdict.
        ("eksctl-example-23-kubeflow", "1-gpu-spot-p3-2xlarge"): unknown.format("p3.2xlarge"),
        ("eksctl-example-23-kubeflow", "4-gpu-spot-p3-8xlarge"): unknown.format("p3.8xlarge"),
        ("pangeo-federation", "user-gpu-spot"): unknown.format("p2.xlarge"),
    }
