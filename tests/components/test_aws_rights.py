"""What the policies that the components declare let the autoscaler and the scaler do, on the lab's AWS."""

import json
import time

import boto3
import pulumi
import pytest

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.aws.prices import LivePrices
from eks_spot.aws.queue import Queue
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable
from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, Scaler, ScalerSettings, SpotNodePool
from pulumi_eks_spot.offline import evaluate
from tests.builders import group as built_group
from tests.builders import snapshot
from tests.components.accounts import EXISTING, WithClusters
from tests.components.declared import of_kind, only, tags_of
from tests.lab.cloud import backends
from tests.lab.cloud.server import Cloud

OURS, OTHERS = "prod", ("prod-2", "pro", "staging")
EVERYTHING = {"resize", "terminate", "complete"}
READS = {
    "DescribeAutoScalingGroups",
    "DescribeInstanceRefreshes",
    "DescribeLaunchTemplates",
    "DescribeLaunchTemplateVersions",
    "DescribeScalingActivities",
    "DescribeSpotPriceHistory",
    "GetProducts",
    "ReceiveMessage",
    "DeleteMessageBatch",
}


def autoscaler(mode):
    return lambda cluster: ClusterAutoscaler("it", cluster=cluster, scaler=ScalerSettings(mode=mode, image="scaler:1"))


def standalone(mode):
    return lambda cluster: Scaler("it", cluster=cluster, mode=mode, image="scaler:1")


def declared_on(cluster_name, component):
    def program():
        component(ExistingCluster("c", **{**EXISTING, "cluster": cluster_name}))

    return evaluate(program, account=WithClusters())


def pool(cluster):
    SpotNodePool("p", cluster=cluster, instance_types=["m5.large", "m6i.large"])


@pytest.fixture(scope="module")
def cloud():
    """It has a group for each cluster, named after it, with the tags that a pool gives its groups."""
    cloud = Cloud()
    cloud.auto_scaling.termination_hooks = lambda group_name: {keys.TERMINATION_HOOK: 300}
    ec2, groups = (boto3.Session().client(name, endpoint_url=cloud.url) for name in ("ec2", "autoscaling"))
    ec2.create_launch_template(LaunchTemplateName="nodes", LaunchTemplateData={"KeyName": "k"})
    template = {
        "LaunchTemplateSpecification": {"LaunchTemplateName": "nodes", "Version": "$Latest"},
        "Overrides": [{"InstanceType": "m5.large"}],
    }
    for name in (OURS, *OTHERS):
        group, *_ = of_kind(declared_on(name, pool), "Group").values()
        groups.create_auto_scaling_group(
            AutoScalingGroupName=name,
            MinSize=0,
            MaxSize=5,
            AvailabilityZones=["us-east-1a"],
            MixedInstancesPolicy={"LaunchTemplate": template, "InstancesDistribution": {"OnDemandBaseCapacity": 0}},
            Tags=[{"Key": key, "Value": value} for key, value in tags_of(group).items()],
        )
    yield cloud
    cloud.stop()


def one_running_and_one_held(cloud, group):
    group.instance_states, group.desired_capacity = [], 2
    cloud.auto_scaling.reconcile()
    for state in group.instance_states:
        state.lifecycle_state = "InService"
    running, held = (state.instance_id for state in group.instance_states)
    cloud.auto_scaling.TerminateInstanceInAutoScalingGroup(
        {"InstanceId": held, "ShouldDecrementDesiredCapacity": "true"}
    )
    return running, held


def what_it_can_do(cloud, aws, name):
    """Judged by what becomes of the group."""
    group = backends.auto_scaling().autoscaling_groups[name]
    running, held = one_running_and_one_held(cloud, group)
    refusals = []
    for call in (
        lambda: aws.set_desired(name, 4),
        lambda: aws.terminate(running, refill=True),
        lambda: aws.complete_hook(name, held),
    ):
        try:
            call()
        except Unavailable as error:
            refusals.append(str(error))
    effects = {
        "resize": group.desired_capacity == 4,
        "terminate": running in cloud.auto_scaling.terminations,
        "complete": held in cloud.auto_scaling.hooks_completed,
    }
    done = {effect for effect, happened in effects.items() if happened}
    assert len(done) + len(refusals) == len(effects)
    assert all("(AccessDenied)" in each and f"autoScalingGroupName/{name} " in each for each in refusals)
    return done


@pytest.mark.parametrize(
    ("component", "on_its_own"),
    [
        pytest.param(autoscaler("off"), {"resize", "terminate"}, id="autoscaler"),
        pytest.param(autoscaler("observe"), {"resize", "terminate"}, id="autoscaler and observing sidecar"),
        pytest.param(autoscaler("on"), EVERYTHING, id="autoscaler and sidecar"),
        pytest.param(standalone("observe"), set(), id="observing standalone scaler"),
        pytest.param(standalone("on"), EVERYTHING, id="standalone scaler"),
    ],
)
def test_only_its_own_clusters_groups_can_be_changed(cloud, monkeypatch, component, on_its_own):
    declared = of_kind(declared_on(OURS, component), "RolePolicy")["it"]
    cloud.gate.admit("pod", "arn:aws:iam::123456789012:role/it", lambda: [json.loads(declared.inputs["policy"])])
    monkeypatch.setenv("AWS_ENDPOINT_URL", cloud.url)
    aws = AutoScaling(boto3.Session("pod", "test"), OURS)
    assert [group.name for group in aws.listed()] == [OURS]
    assert what_it_can_do(cloud, aws, OURS) == on_its_own
    assert {name: what_it_can_do(cloud, aws, name) for name in OTHERS} == {name: set() for name in OTHERS}


def test_a_cluster_whose_tag_every_group_has_is_refused():
    with pytest.raises(pulumi.RunError, match="whose tag every cluster's groups have"):
        declared_on("Enabled", standalone("on"))


def leave_our_group_outdated_and_short(cloud):
    group = backends.auto_scaling().autoscaling_groups[OURS]
    one_running_and_one_held(cloud, group)
    data = {"KeyName": f"key-{len(group.ec2_launch_template.versions)}"}
    boto3.Session().client("ec2").create_launch_template_version(LaunchTemplateName="nodes", LaunchTemplateData=data)
    group.desired_capacity = 5


@pytest.mark.parametrize("component", [autoscaler("observe"), standalone("observe")], ids=["sidecar", "standalone"])
def test_every_read_that_the_scaler_can_make_is_allowed(cloud, monkeypatch, caplog, component):
    monkeypatch.setenv("AWS_ENDPOINT_URL", cloud.url)
    declared, sqs = declared_on(OURS, component), boto3.Session().client("sqs")
    policy, queue = json.loads(of_kind(declared, "RolePolicy")["it"].inputs["policy"]), only(declared, "Queue").inputs
    url = sqs.create_queue(QueueName=queue["name"], Attributes={"Policy": queue["policy"]})["QueueUrl"]
    sqs.send_message(QueueUrl=url, MessageBody="{}")
    leave_our_group_outdated_and_short(cloud)
    cloud.gate.admit("pod", "arn:aws:iam::123456789012:role/it", lambda: [policy])
    cloud.gate.problems.clear()

    session, made = boto3.Session("pod", "test"), set()
    session.events.register("before-call", lambda model, **_: made.add(model.name))
    AutoScaling(session, OURS).groups()
    priced = [built_group(market, "2", {"m5.large": None}, market=market) for market in ("spot", "on-demand")]
    LivePrices(session)(snapshot(groups=priced).groups, time.time())
    notices = Queue(session, url)
    notices.delete(notices.receive())
    assert (made, cloud.gate.problems, caplog.messages) == (READS, [], [])
