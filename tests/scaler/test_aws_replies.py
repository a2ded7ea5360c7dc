"""Replies that AWS's service models and documents allow, and that the lab's AWS never gives."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import boto3
import pytest
from botocore.exceptions import ClientError, ConfigParseError, ReadTimeoutError
from botocore.stub import Stubber

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.aws.prices import LivePrices, price_list_region
from eks_spot.aws.queue import Message, Queue
from eks_spot.aws.session import aws_errors, new_session
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Instance
from tests.builders import group, snapshot

NOW = datetime(2026, 1, 1, tzinfo=UTC)
SHORT_GROUP = {
    "AutoScalingGroupName": "g",
    "MinSize": 0,
    "MaxSize": 200,
    "DesiredCapacity": 200,
    "DefaultCooldown": 300,
    "AvailabilityZones": ["us-east-1a"],
    "HealthCheckType": "EC2",
    "CreatedTime": NOW,
}
PRICED = snapshot(groups=[group(each, "2", {"m5.large": None}, market=each) for each in ("spot", "on-demand")]).groups
PRICE_LIST_ITEM = """{"product": {"attributes": {"instanceType": "m5.large"}},
    "terms": {"OnDemand": {"t": {"priceDimensions": {"d": {"pricePerUnit": {"USD": "0.096"}}}}}}}"""


@pytest.fixture(scope="module")
def session():
    return new_session()


@pytest.fixture
def aws(session):
    """A session whose clients give only the replies that a test adds, each checked against the service's model."""
    stubs = {name: Stubber(session.client(name)) for name in ("autoscaling", "ec2", "pricing", "sqs")}
    for stub in stubs.values():
        stub.activate()
    yield SimpleNamespace(region_name="us-east-1", client=lambda name, **_: stubs[name].client, **stubs)
    for stub in stubs.values():
        stub.assert_no_pending_responses()


def activity(status, description, minutes_ago=0):
    return {
        "ActivityId": "a",
        "AutoScalingGroupName": "g",
        "Cause": "a request",
        "StartTime": NOW - timedelta(minutes=minutes_ago),
        "StatusCode": status,
        "Description": description,
        "StatusMessage": f"{status} {minutes_ago}",
    }


def failure_among(aws, *pages):
    aws.autoscaling.add_response("describe_auto_scaling_groups", {"AutoScalingGroups": [SHORT_GROUP]})
    for page in pages:
        aws.autoscaling.add_response("describe_scaling_activities", page)
    failure = AutoScaling(aws, "c").groups()[0].failure
    return failure and failure.message


@pytest.mark.parametrize(
    "description",
    [
        "Could not scale to desired capacity because all remaining instances are protected from scale-in.",
        "Terminating EC2 instance: i-1",
        "Detaching EC2 instance: i-1",
        "Launching a new EC2 instance into warm pool: i-1",
    ],
)
def test_only_a_launch_into_the_group_counts_as_a_failed_one(aws, description):
    failed = activity("Failed", "Launching a new EC2 instance.  Status Reason: no capacity", minutes_ago=9)
    assert failure_among(aws, {"Activities": [activity("Cancelled", description), failed]}) == "Failed 9"


def test_a_failure_is_found_behind_pages_of_launches_in_progress_but_no_older_page_is_read(aws, caplog):
    under_way = {"Activities": [activity("PreInService", "Launching a new EC2 instance: i-1")] * 100, "NextToken": "1"}
    empty = {"Activities": [], "NextToken": "2"}
    ended = {
        "Activities": [activity("Failed", "Launching a new EC2 instance.", n) for n in range(20)],
        "NextToken": "3",
    }
    assert (failure_among(aws, under_way, empty, ended), caplog.messages) == ("Failed 0", [])


def test_each_lifecycle_state_is_known_to_count_towards_the_capacity_or_not(aws):
    states = aws.autoscaling.client.meta.service_model.shape_for("LifecycleState").enum
    leaving_or_aside = ("Terminat", "Detach", "EnteringStandby", "Standby", "Warmed", "Quarantined")
    counting = [state for state in states if Instance("i-1", "m5.large", "a", state).counts]
    assert counting == [state for state in states if not state.startswith(leaving_or_aside)]


def test_replies_without_their_lists_are_empty_and_on_demand_prices_outlast_one(aws, caplog):
    source = LivePrices(aws)
    for now, reply in ((0, {"PriceList": [PRICE_LIST_ITEM]}), (86_400, {}), (87_000, {"PriceList": []})):
        aws.ec2.add_response("describe_spot_price_history", {})
        aws.pricing.add_response("get_products", reply)
        prices = source(PRICED, now)
        assert (prices.spot, prices.on_demand, prices.on_demand_as_of) == ({}, {"m5.large": 0.096}, 0)
    assert "lists none for us-east-1" in caplog.text


def test_each_region_asks_a_price_list_of_its_own_partition(session):
    for partition in session.get_available_partitions():
        endpoints = session.get_available_regions("pricing", partition) or [None]
        assert {*map(price_list_region, session.get_available_regions("ec2", partition))} <= {*endpoints}


def test_govcloud_is_told_to_give_a_price_file(aws, caplog):
    aws.region_name = "us-gov-west-1"
    aws.ec2.add_response("describe_spot_price_history", {"SpotPriceHistory": []})
    assert LivePrices(aws)(PRICED, 0).on_demand == {}
    assert "has no Price List API; give a price file" in caplog.text


def test_messages_that_a_successful_batch_did_not_delete_are_reported(aws, caplog):
    failed = {"Id": "0", "SenderFault": True, "Code": "ReceiptHandleIsInvalid"}
    aws.sqs.add_response("delete_message_batch", {"Successful": [], "Failed": [failed]})
    Queue(aws, "https://sqs.example/1/events").delete([Message("m", "receipt", [])])
    assert caplog.messages == ["Could not delete 1 of the queue's messages: ReceiptHandleIsInvalid"]


def test_an_irsa_token_that_cannot_be_read_is_no_crash(monkeypatch, tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/scaler")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    with pytest.raises(Unavailable, match=r"No such file.*token"):
        AutoScaling(boto3.Session(), "c").groups()


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (ReadTimeoutError(endpoint_url="http://127.0.0.1:9"), "check the region"),
        (ConfigParseError(path="config"), "mend it"),
        (ClientError({"Error": {"Code": "ExpiredToken"}}, "DescribeAutoScalingGroups"), "aws sso login"),
    ],
)
def test_a_failure_that_the_user_can_mend_has_its_remedy(error, remedy):
    with pytest.raises(Unavailable, match=f"; .*{remedy}"), aws_errors():
        raise error
