"""The light lab's AWS, through boto3: a stand-in that is wrong would pass a scaler that is."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest
from botocore.exceptions import ClientError

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.files import parse_time
from eks_spot.model import keys
from tests.builders import BIG, SMALL, files, node
from tests.lab.cloud import fleet
from tests.lab.light.cloud import SCALER, Cloud
from tests.lab.light.snapshot import Snapshot
from tests.lab.programs import wait_for


@pytest.fixture(scope="module")
def session():
    return boto3.Session(region_name="us-east-1")


@pytest.fixture
def cloud(tmp_path, session):
    snapshot = Snapshot(files(node("a", BIG), groups=(SMALL, BIG)).write(tmp_path))
    cloud = Cloud(snapshot)
    cloud.cluster = snapshot.cluster
    cloud.sqs, cloud.asg = (session.client(name, endpoint_url=cloud.url) for name in ("sqs", "autoscaling"))
    yield cloud
    cloud.stop()


def receive(cloud, **options):
    return cloud.sqs.receive_message(QueueUrl=cloud.queue.url, **options).get("Messages", [])


def delete(cloud, messages):
    entries = [{"Id": each["MessageId"], "ReceiptHandle": each["ReceiptHandle"]} for each in messages]
    cloud.sqs.delete_message_batch(QueueUrl=cloud.queue.url, Entries=entries)


def big(cloud):
    return cloud.asg.describe_auto_scaling_groups(AutoScalingGroupNames=["big"])["AutoScalingGroups"][0]


def states(cloud):
    cloud.reconcile()
    return [each["LifecycleState"] for each in big(cloud)["Instances"]]


def test_a_long_poll_holds_up_no_other_call_and_takes_ten_at_most(cloud):
    with ThreadPoolExecutor() as pool:
        options = {"WaitTimeSeconds": 20, "MaxNumberOfMessages": 10, "MessageSystemAttributeNames": ["SentTimestamp"]}
        poll = pool.submit(receive, cloud, **options)
        wait_for("the poll", lambda: cloud.calls)
        assert big(cloud)
        assert not poll.done()
        cloud.queue.send(*map(str, range(15)))
    assert [each["Attributes"]["SentTimestamp"].isdigit() for each in poll.result()] == [True] * 10
    assert len(receive(cloud, MaxNumberOfMessages=10)) == 5
    with pytest.raises(ClientError, match="InvalidParameterValue"):
        receive(cloud, MaxNumberOfMessages=11)
    with pytest.raises(cloud.sqs.exceptions.QueueDoesNotExist):
        cloud.sqs.receive_message(QueueUrl=f"{cloud.url}/1/other")


def test_a_message_comes_again_until_its_latest_receipt_deletes_it(cloud):
    cloud.queue.send("text")
    first, second = receive(cloud, VisibilityTimeout=0), receive(cloud)
    delete(cloud, first)
    assert (cloud.queue.bodies(), receive(cloud)) == (["text"], [])
    delete(cloud, second)
    assert not cloud.queue.bodies()


@pytest.mark.parametrize("completed", [True, False])
def test_a_hook_holds_an_instance_until_it_is_completed_or_times_out(cloud, completed):
    cloud.add_termination_hook(seconds=300 if completed else 0)
    cloud.asg.terminate_instance_in_auto_scaling_group(InstanceId="i-a", ShouldDecrementDesiredCapacity=True)
    assert [json.loads(body)["detail"]["EC2InstanceId"] for body in cloud.queue.bodies()] == ["i-a"]
    hook = {"AutoScalingGroupName": "big", "LifecycleHookName": keys.TERMINATION_HOOK, "InstanceId": "i-a"}
    if completed:
        assert states(cloud) == ["Terminating:Wait"]
        cloud.asg.complete_lifecycle_action(**hook, LifecycleActionResult="CONTINUE")
    assert states(cloud) == ["Terminating:Proceed"]
    assert (cloud.hooks_completed if completed else cloud.hooks_timed_out) == ["i-a"]
    with pytest.raises(ClientError, match="No active Lifecycle Action found with instance ID i-a"):
        cloud.asg.complete_lifecycle_action(**hook, LifecycleActionResult="CONTINUE")


@pytest.mark.parametrize(("desired", "after"), [(1, ["Terminating", "Pending"]), (0, ["Terminating"])])
def test_a_group_refills_after_an_interruption_unless_it_was_lowered(cloud, desired, after):
    deadline = cloud.interrupt("i-a", seconds_left=-1)
    cloud.asg.set_desired_capacity(AutoScalingGroupName="big", DesiredCapacity=desired)
    assert states(cloud) == ["InService"]
    warning, *changes = map(json.loads, cloud.queue.bodies())
    assert parse_time("time", warning["time"]) == deadline - 120
    assert [each["detail"]["state"] for each in changes] == ["shutting-down", "terminated"]
    cloud.health_check_seconds = 0
    assert (states(cloud), cloud.terminations) == (after, [])


def test_failed_launches_are_listed_newest_first_and_in_pages(cloud):
    cloud.has_capacity, began = lambda name: False, time.time()
    for cloud.failure_message in (fleet.NO_CAPACITY, fleet.OVER_SPOT_QUOTA):
        cloud.asg.set_desired_capacity(AutoScalingGroupName="big", DesiredCapacity=2)
        cloud.reconcile()
    pages = cloud.asg.get_paginator("describe_scaling_activities").paginate(
        AutoScalingGroupName="big", PaginationConfig={"PageSize": 1}
    )
    messages = [[each["StatusMessage"] for each in page["Activities"]] for page in pages]
    assert messages == [[fleet.OVER_SPOT_QUOTA], [fleet.NO_CAPACITY]]
    assert [name for name, at in cloud.failed_launches if at >= began] == ["big", "big"]


def test_only_new_instances_get_a_new_template_version(cloud):
    cloud.new_template_version()
    cloud.asg.set_desired_capacity(AutoScalingGroupName="big", DesiredCapacity=2)
    cloud.reconcile()
    group = big(cloud)
    assert group["MixedInstancesPolicy"]["LaunchTemplate"]["LaunchTemplateSpecification"]["Version"] == "2"
    assert [each["LaunchTemplate"]["Version"] for each in group["Instances"]] == ["1", "2"]


def test_the_scaler_takes_new_tags_and_a_revert_for_no_change_and_then_asks_no_more(cloud, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", cloud.url)
    scalers_view = AutoScaling(boto3.Session(SCALER, "test"), cloud.cluster)

    def outdated():
        return [each.id for group in scalers_view.groups() for each in group.instances if group.has_outgrown(each)]

    cloud.new_template_version(like=1, tags={"team": "blue"})
    assert outdated() == []
    cloud.new_template_version()
    assert outdated() == ["i-a"]
    cloud.new_template_version(like=2)
    assert outdated() == []
    cloud.calls.clear()
    assert (outdated(), [call.action for call in cloud.calls]) == ([], ["DescribeAutoScalingGroups"])
    assert cloud.gate.problems == []
