"""Reading EventBridge's events, and the queue that they come by."""

import json
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.aws.events import read_notices
from eks_spot.aws.queue import Queue
from eks_spot.aws.session import new_session
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, Unavailable
from eks_spot.model.notices import Cause, Notice
from eks_spot.runtime.inbox import Inbox
from eks_spot.runtime.threads import Threads
from tests.builders import MEDIUM, NOW, files, node
from tests.lab.cloud.fleet import OVER_SPOT_QUOTA
from tests.lab.cloud.replies import Refused
from tests.lab.light.cloud import Cloud
from tests.lab.light.snapshot import Snapshot
from tests.lab.programs import wait_for

AT = NOW.timestamp()
WARNING = "EC2 Spot Instance Interruption Warning"
STATE = "EC2 Instance State-change Notification"
HOOK = "EC2 Instance-terminate Lifecycle Action"
MAINTENANCE = {
    "service": "EC2",
    "eventTypeCategory": "scheduledChange",
    "startTime": "Tue, 03 Mar 2026 00:00:00 GMT",
    "affectedEntities": [{"entityValue": "i-1"}, {"entityValue": "i-2"}],
}


def read(source, kind, detail, sent_at=AT + 3):
    event = {"source": source, "detail-type": kind, "time": "2026-03-02T00:00:00Z", "detail": detail}
    notices = read_notices(json.dumps(event), sent_at, sent_at + 50)
    return [(each.cause, each.instance_id, each.deadline and each.deadline - AT) for each in notices]


@pytest.mark.parametrize(
    ("source", "kind", "detail", "expected"),
    [
        ("aws.ec2", WARNING, {"instance-id": "i-1"}, [(Cause.RECLAIM, "i-1", 120)]),
        ("someone.else", WARNING, {"instance-id": "i-1"}, []),
        ("aws.ec2", STATE, {"instance-id": "i-1", "state": "shutting-down"}, [(Cause.TERMINATED, "i-1", 0)]),
        ("aws.ec2", STATE, {"instance-id": "i-1", "state": "stopping"}, [(Cause.STOPPED, "i-1", 0)]),
        ("aws.ec2", STATE, {"instance-id": "i-1", "state": "running"}, []),
        (
            "aws.autoscaling",
            HOOK,
            {"EC2InstanceId": "i-1", "LifecycleHookName": keys.TERMINATION_HOOK},
            [(Cause.HOOK, "i-1", 300)],
        ),
        ("aws.autoscaling", HOOK, {"EC2InstanceId": "i-1", "LifecycleHookName": "Terminate-LC-Hook"}, []),
        ("aws.health", "AWS Health Event", {**MAINTENANCE, "eventTypeCategory": "issue"}, []),
    ],
)
def test_each_kind_of_event(source, kind, detail, expected):
    assert read(source, kind, detail) == expected


@pytest.mark.parametrize(
    ("change", "cause", "deadline"),
    [
        ({}, Cause.MAINTENANCE, 24 * 3600),
        ({"statusCode": "closed"}, Cause.CALLED_OFF, None),
        ({"startTime": "soon"}, Cause.MAINTENANCE, None),
        ({"startTime": "Sun, 01 Mar 2026 00:00:00 GMT"}, Cause.MAINTENANCE, None),
    ],
)
def test_maintenance_forces_nothing_without_a_start_that_is_still_to_come(change, cause, deadline):
    expected = [(cause, "i-1", deadline), (cause, "i-2", deadline)]
    assert read("aws.health", "AWS Health Event", MAINTENANCE | change) == expected


@pytest.mark.parametrize("sent_after", [-60, 24 * 3600])
def test_an_event_with_a_time_that_cannot_be_counts_from_when_it_was_queued(sent_after):
    assert read("aws.ec2", WARNING, {"instance-id": "i-1"}, AT + sent_after)[0][2] == sent_after + 120


def test_a_hooks_test_message_is_no_notice():
    assert read_notices('{"Event": "autoscaling:TEST_NOTIFICATION"}', AT, AT) == []


def test_a_message_of_endless_depth_is_refused():
    with pytest.raises(BadInput, match="not an EventBridge event"):
        read_notices('{"unread": ' + "[" * 200_000, AT, AT)


_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=30) | st.just("Tue, 03 Mar 99999 00:00:00 GMT"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["entityValue", "status"]), inner),
    max_leaves=3,
)


@given(st.text(max_size=20), st.dictionaries(st.sampled_from(sorted(MAINTENANCE)), _JSON, max_size=2))
def test_any_message_is_read_or_refused(text, change):
    event = {"source": "aws.health", "detail-type": "AWS Health Event", "detail": MAINTENANCE | change}
    for body in (text, json.dumps(event)):
        try:
            assert all(isinstance(each, Notice) for each in read_notices(body, AT, AT))
        except BadInput as error:
            assert "not an EventBridge event" in str(error)


@pytest.mark.parametrize(
    ("name", "cause", "instance_id", "seconds"),
    [
        ("interruption-captured-2019-us-west-2", Cause.RECLAIM, "i-0838c23d20458e79c", 120),
        ("interruption-example", Cause.RECLAIM, "i-0b662ef9931388ba0", 120),
        ("rebalance-example", Cause.REBALANCE, "i-0b662ef9931388ba0", None),
    ],
)
def test_real_events(samples, name, cause, instance_id, seconds):
    body = (samples / f"data/files/eventbridge/{name}.json").read_text()
    at = datetime.fromisoformat(json.loads(body)["time"]).astimezone(UTC).timestamp()
    assert read_notices(body, at + 1, at + 9) == [Notice(cause, instance_id, at, seconds and at + seconds, at + 9)]


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    started = Cloud(Snapshot(files(node("a", MEDIUM), groups=[MEDIUM]).write(tmp_path)))
    monkeypatch.setenv("AWS_ENDPOINT_URL", started.url)
    yield started
    started.stop()


def test_a_message_is_deleted_once_its_notices_are_settled_and_a_bad_one_at_once(cloud):
    threads = Threads()
    inbox = Inbox(Queue(new_session(), cloud.queue.url), threads, threads.changed.set)
    for _ in range(12):
        cloud.recommend_rebalance("i-a")
    cloud.queue.send("<html>")
    inbox.start(lambda: True)
    try:
        wait_for("the notices", lambda: len(inbox.notices()) == 12, 20)
        wait_for("the bad one to go", lambda: inbox.settle(()) or len(cloud.queue.bodies()) == 12, 20)
        inbox.settle(inbox.notices())
        wait_for("the rest to go", lambda: not cloud.queue.bodies(), 20)
    finally:
        threads.stop()
    assert (inbox.notices(), threads.crash) == ([], None)


def test_a_queue_is_given_by_its_url(cloud):
    with pytest.raises(BadInput, match="--queue is 'events'; give its URL"):
        Queue(new_session(), "events")
    with pytest.raises(Unavailable, match="does not exist"):
        Queue(new_session(), f"{cloud.url}/1/missing").receive()


def test_activities_are_read_only_for_a_group_that_is_short_and_once_more(cloud):
    groups = AutoScaling(new_session(), "lab")

    def failure():
        before = len(cloud.calls)
        return groups.groups()[0].failure, len(cloud.calls) - before

    assert failure() == (None, 1)
    cloud.has_capacity, cloud.failure_message = lambda _: False, OVER_SPOT_QUOTA
    groups.set_desired("medium", 2)
    cloud.reconcile()
    found, calls = failure()
    assert (found.message, calls) == (OVER_SPOT_QUOTA, 2)
    assert abs(found.at - time.time()) < 60
    groups.set_desired("medium", 1)
    assert [failure(), failure()] == [(found, 2), (None, 1)]


def test_the_groups_are_read_without_the_right_to_read_activities(cloud):
    cloud.intercept = lambda call: call.action == "DescribeScalingActivities" and Refused("no", "AccessDenied").reply()
    groups = AutoScaling(new_session(), "lab")
    groups.set_desired("medium", 2)
    assert [(each.desired, each.failure) for each in groups.groups()] == [(2, None)]
