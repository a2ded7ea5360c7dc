"""Reading a cluster that someone else has built: moto's groups, and a stand-in for its API server."""

import base64
import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
import yaml
from moto.autoscaling.models import InstanceState

from eks_spot.aws import prices as aws_prices
from eks_spot.aws.session import new_session
from eks_spot.kube import wire
from eks_spot.kube.objects import KINDS
from eks_spot.live import connect
from eks_spot.live.objects import saved_json
from eks_spot.model import keys
from eks_spot.model.groups import Market
from eks_spot.model.selectors import Taint
from eks_spot.snapshot import read_snapshot
from tests.builders import controller, files, group, node, pod, pods
from tests.command import eks_spot, eks_spot_json
from tests.lab.cloud import backends, market
from tests.lab.cloud.server import Cloud
from tests.scaler.served_cluster import ServedCluster

SECRET = "hunter2"
A, B = "us-east-1a", "us-east-1b"
USUAL_TAGS = {"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/prod": "owned", "note": SECRET}
IMAGE = "ami-12c6146b"
ROLE = "arn:aws:iam::123456789012:role/any"


def create_group(name, instances=(), zones=(A,), tags=USUAL_TAGS, data=(), mixed=None, **fields):
    """`instances` has the type of each, by its node's name."""
    session = new_session()
    content = {"ImageId": IMAGE, "UserData": base64.b64encode(SECRET.encode()).decode(), **dict(data)}
    made = session.client("ec2").create_launch_template(LaunchTemplateName=name, LaunchTemplateData=content)
    template = {"LaunchTemplateId": made["LaunchTemplate"]["LaunchTemplateId"], "Version": "$Latest"}
    if mixed:
        overrides = [{"InstanceType": mixed}]
        fields["MixedInstancesPolicy"] = {
            "LaunchTemplate": {"LaunchTemplateSpecification": template, "Overrides": overrides},
            "InstancesDistribution": {"OnDemandPercentageAboveBaseCapacity": 100},
        }
    session.client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName=name,
        MinSize=0,
        MaxSize=9,
        DesiredCapacity=len(instances),
        AvailabilityZones=list(zones),
        Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
        **(fields or {"LaunchTemplate": template}),
    )
    stored = backends.auto_scaling().autoscaling_groups[name]
    for each, kind in dict(instances).items():
        instance = SimpleNamespace(id=f"i-{each}", instance_type=kind, placement=SimpleNamespace(zone=A))
        stored.instance_states.append(InstanceState(instance, autoscaling_group=stored))


def create_managed(cloud, name, *args, **more):
    tags = {**USUAL_TAGS, "eks:cluster-name": "prod", "eks:nodegroup-name": name}
    create_group(f"eks-{name}", *args, tags=tags, **more)
    taints = [{"key": "team", "value": "ml", "effect": "NO_SCHEDULE"}] if name == "empty" else []
    described = {"nodegroupName": name, "capacityType": "ON_DEMAND", "labels": {"team": name}, "taints": taints}
    cloud.eks.children["node-groups"][name] = {**described, "tags": {"note": SECRET}}


@pytest.fixture(scope="module")
def cloud():
    running = Cloud()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", running.url)
        # Every type's price takes seconds to serve.
        few = ("c5.large", "m5.large", "m5.xlarge", "m5.2xlarge", "r5.xlarge")
        patch.setattr(running.market, "get_products", only(few, running.market.get_products))
        backends.eks().create_cluster("prod", ROLE, {})
        create_managed(running, "wide", {"wide-1": "m5.2xlarge", "wide-2": "m5.2xlarge"}, (A, B), mixed="m5.2xlarge")
        create_managed(running, "empty", mixed="c5.large")
        create_group("plain", {"plain-1": "m5.2xlarge"}, data={"InstanceType": "m5.2xlarge"})
        create_group("spot", data={"InstanceType": "m5.large", "InstanceMarketOptions": {"MarketType": "spot"}})
        new_session().client("autoscaling").create_launch_configuration(
            LaunchConfigurationName="old", ImageId=IMAGE, InstanceType="r5.xlarge", UserData=SECRET
        )
        create_group("listed", tags={}, LaunchConfigurationName="old")
        create_group("strangers", tags={"k8s.io/cluster-autoscaler/enabled": "true"}, mixed="m5.large")
        yield running
    running.stop()


def only(types, get_products):
    def answer(request):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(market, "INSTANCE_TYPES", {name: market.INSTANCE_TYPES[name] for name in types})
            return get_products(request)

    return answer


def config_map(name, namespace, **data):
    return {"kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": data}


def objects():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": SECRET, "vault/token": SECRET}
    container = {"name": "app", "image": SECRET, "command": [SECRET], "args": [SECRET], "env": [{"value": SECRET}]}
    careful = pod("db", annotations={**applied, "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})
    careful["spec"]["containers"].append(container)
    template = {"metadata": {"annotations": applied}, "spec": {"containers": [container]}}
    large = group("any", "7910m", 1, memory="28Gi", labels={"topology.kubernetes.io/region": "us-east-1"})
    nodes = [
        node("wide-1", large, pods(2), annotations=applied),
        node("wide-2", large, [careful]),
        node("plain-1", large, pods(2, "api")),
    ]
    others = [
        controller("Deployment", "idle", replicas=0, template=template),
        config_map("cluster-autoscaler-status", "scaling", status="nodeGroups:\n- health: {}\n  name: listed\n"),
        config_map("cluster-autoscaler-priority-expander", "scaling", priorities="10: [.*]", other=SECRET),
        config_map("settings", "kube-system", password=SECRET),
        {"kind": "Secret", "metadata": {"name": SECRET}},
    ]
    return files(*nodes, objects=others).items


@pytest.fixture
def cluster(cloud, tmp_path, monkeypatch):
    served = ServedCluster()
    served.items = objects()
    (tmp_path / "first").write_text("current-context: elsewhere")
    (tmp_path / "second").write_text(yaml.safe_dump(served.kubeconfig("prod")))
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'first'}{os.pathsep}{tmp_path / 'second'}")
    yield served
    served.stop()
    assert served.methods <= {"GET"}


@pytest.fixture
def saved(cluster, tmp_path):
    said = eks_spot_json("snapshot", tmp_path / "saved", "--context", "prod")
    assert said.keys() == {"folder", "files", "cluster", "region", "objects", "groups", "warnings"}
    return tmp_path / "saved"


def test_a_snapshot_holds_no_environment_command_or_secret_and_gives_the_live_plan(saved):
    for file in saved.iterdir():
        assert SECRET not in file.read_text()
        assert base64.b64encode(SECRET.encode()).decode() not in file.read_text()
    live = eks_spot_json("plan", "--context", "prod", "--preset", "eager")
    assert live == eks_spot_json("plan", saved, "--preset", "eager")
    assert [move["remove"] for move in live["moves"]] == [["plain-1"]]
    assert {each["node"]: each["reason"] for each in live["kept"]} == dict.fromkeys(
        ["wide-1", "wide-2"], "zone-rebalancing"
    )
    assert "--as-installed" in live["notes"][-1]


def test_groups_are_found_by_tag_or_by_the_autoscalers_status_and_told_from_what_aws_has(saved):
    snapshot = read_snapshot(saved)
    assert {each.name: (each.types, each.market) for each in snapshot.groups} == {
        "eks-wide": (("m5.2xlarge",), Market.ON_DEMAND),
        "eks-empty": (("c5.large",), Market.ON_DEMAND),
        "plain": (("m5.2xlarge",), Market.ON_DEMAND),
        "spot": (("m5.large",), Market.SPOT),
        "listed": (("r5.xlarge",), Market.ON_DEMAND),
    }
    assert all(snapshot.launch_price(each) for each in snapshot.groups)
    empty = snapshot.group_named["eks-empty"].template
    assert empty.taints == (Taint("team", "ml", "NoSchedule"),)
    assert (empty.labels["team"], empty.labels["eks.amazonaws.com/nodegroup"]) == ("empty", "empty")
    assert (snapshot.name, snapshot.priorities) == ("prod", "10: [.*]")


def test_as_installed_moves_what_may_move_to_the_general_pool(saved):
    plan = eks_spot_json("plan", saved, "--preset", "eager", "--as-installed")
    assert {name for move in plan["moves"] for name in move["remove"]} == {"wide-1", "plain-1"}
    assert [each["reason"] for each in plan["kept"]] == ["opted-out"]


def test_a_snapshot_is_never_overwritten(tmp_path):
    (tmp_path / "cluster.yaml.gz").write_text("mine")
    assert "already has cluster.yaml.gz; name a new folder" in eks_spot("snapshot", tmp_path, status=2)
    assert [each.name for each in tmp_path.iterdir()] == ["cluster.yaml.gz"]


def test_missing_rights_are_named_together_and_nothing_is_saved(cluster, tmp_path):
    cluster.forbidden = {"poddisruptionbudgets", "persistentvolumes"}
    said = eks_spot("snapshot", tmp_path / "saved", "--context", "prod", status=2)
    assert "you may not list poddisruptionbudgets and persistentvolumes" in said
    assert not (tmp_path / "saved").exists()


def test_it_does_without_what_it_can_and_says_so(cluster, caplog, monkeypatch):
    cluster.forbidden = {"configmaps", "leases", "csinodes"}
    monkeypatch.setattr(aws_prices, "price_list_region", lambda region: None)
    assert eks_spot_json("plan", "--context", "prod")["unpriced"] == 3
    for words in ("may not list csinodes", "may not read the ConfigMap eks-spot-state", "Price List"):
        assert words in caplog.text


def test_a_wrong_name_or_account_is_pointed_out(cluster, caplog):
    cluster.items = [each for each in cluster.items if each["kind"] != "ConfigMap"]
    eks_spot("plan", "--context", "prod", "--cluster", "staging")
    assert "No Auto Scaling group in us-east-1 has the tags" in caplog.text
    cluster.items = json.loads(json.dumps(cluster.items).replace("/i-", "/i-other-"))
    eks_spot("plan", "--context", "prod", "--cluster", "prod")
    assert "No instance of prod's groups is a node here" in caplog.text
    assert "give --cluster" in eks_spot("plan", "--context", "prod", status=2)


@pytest.fixture
def profiles(tmp_path, monkeypatch):
    """Each one's key is its name, and the environment has no keys and no region."""
    names = ("default", "shell", "option", "kubeconfig")
    keys = (f"[{name}]\naws_access_key_id={name}\naws_secret_access_key=x\nregion=us-west-1\n" for name in names)
    (tmp_path / "credentials").write_text("".join(keys))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)


def test_the_profile_is_the_options_or_the_shells_or_the_kubeconfigs(cluster, profiles, tmp_path, monkeypatch):
    def key(**options):
        return connect(context="prod", cluster="prod", **options).session.get_credentials().access_key

    assert key() == "default"
    environment = [{"name": "AWS_PROFILE", "value": "kubeconfig"}]
    plugin = {"apiVersion": "v1", "command": "echo", "args": ['{"status": {"token": "t"}}'], "env": environment}
    (tmp_path / "second").write_text(yaml.safe_dump(cluster.kubeconfig("prod", user={"exec": plugin})))
    assert key() == "kubeconfig"
    monkeypatch.setenv("AWS_PROFILE", "shell")
    assert (key(), key(profile="option")) == ("shell", "option")
    assert "aws configure list-profiles" in eks_spot("plan", "--context", "prod", "--profile", "gone", status=2)


def test_the_region_is_the_options_or_the_clusters_or_the_aws_clis(cluster, profiles, monkeypatch):
    def region(**options):
        return connect(context="prod", cluster="prod", **options).region

    assert (region(), region(region="eu-north-1")) == ("us-east-1", "eu-north-1")
    cluster.items = []
    assert region() == "us-west-1"
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-west-2")
    assert region() == "us-west-2"
    monkeypatch.setenv("AWS_REGION", "us-east-2")
    assert region() == "us-east-2"


def test_absent_credentials_and_an_unreachable_cluster_are_one_line_each(cluster, monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "credentials; run `aws sso login`" in eks_spot("plan", "--context", "prod", status=2)
    cluster.url = "http://127.0.0.1:9"
    (tmp_path / "second").write_text(yaml.safe_dump(cluster.kubeconfig("prod")))
    assert "cannot reach http://127.0.0.1:9" in eks_spot("plan", "--context", "prod", status=2)


def test_a_folder_and_a_context_together_are_refused(tmp_path):
    assert "--context is for a live cluster" in eks_spot("plan", tmp_path, "--context", "prod", status=2)


def test_what_is_saved_of_an_object_reads_as_the_object_did():
    """Annotations are kept by name, so one that is read and not kept would change a plan without a word."""
    sources = "".join(path.read_text() for path in Path(wire.__file__).parent.glob("*.py"))
    names = re.findall(r"(?:annotations(?:\.get\(|\[)|unless\()keys\.(\w+)", sources)
    annotations = {getattr(keys, name): "false" for name in names if name != "IRSA_ROLE"}  # the doctor asks for that
    annotations["service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"] = "ip"
    service = {"kind": "Service", "metadata": {"name": "web"}, "spec": {"type": "LoadBalancer"}}
    assert len(names) > 5
    for item in [*objects(), service]:
        if kind := KINDS.get(item["kind"]):
            whole = msgspec.convert(
                {**item, "metadata": {**item["metadata"], "annotations": annotations}}, kind.wire_type
            )
            before, kept = kind.read(whole), msgspec.json.decode(saved_json(item["kind"], whole), type=kind.wire_type)
            assert (kind.read(kept), kept.metadata.annotations) == (before, annotations)
