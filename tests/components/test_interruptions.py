"""The queue, the rule that fills it, and the pools' termination hooks."""

import json
import time
from types import SimpleNamespace

import pulumi
import pytest
from moto.events.models import EventPattern

from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, Scaler, ScalerSettings, SpotNodePool
from pulumi_eks_spot.offline import evaluate, evaluate_ready_stack
from tests.components.accounts import EXISTING, WithClusters
from tests.components.declared import aws_rights, containers_of, of_kind, only, waits_for
from tests.lab.cloud import events

INSTANCE = SimpleNamespace(
    instance_id="i-1", availability_zone="us-east-1a", auto_scaling_group=SimpleNamespace(name="g")
)
WARNING = events.interruption_warning(INSTANCE, time.time())
MAINTENANCE = events.scheduled_change(INSTANCE, time.time(), "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED", "upcoming")
HELD = events.lifecycle_action(INSTANCE, keys.TERMINATION_HOOK, "token")


@pytest.fixture(scope="module")
def passes(ready_stack):
    return EventPattern.load(only(ready_stack, "EventRule").inputs["eventPattern"]).matches_event


def with_detail(event, **detail):
    return {**event, "detail": {**event["detail"], **detail}}


def joined(*steps):
    def program():
        cluster = ExistingCluster("c", **EXISTING)
        for step in steps:
            step(cluster)

    return evaluate(program, account=WithClusters())


def pool(name="p", **arguments):
    return lambda cluster: SpotNodePool(name, cluster=cluster, like="m5.large", **arguments)


def scaler(**arguments):
    return lambda cluster: Scaler("s", cluster=cluster, image="scaler:1", **arguments)


def sidecar(**arguments):
    return lambda cluster: ClusterAutoscaler("a", cluster=cluster, scaler=ScalerSettings(image="s:1", **arguments))


@pytest.mark.parametrize(
    "event",
    [
        WARNING,
        {**WARNING, "detail-type": "EC2 Capacity Reservation Instance Interruption Warning"},
        events.rebalance_recommendation(INSTANCE),
        *(events.state_change(INSTANCE, state) for state in ("stopping", "stopped", "shutting-down", "terminated")),
        MAINTENANCE,
        HELD,
    ],
)
def test_the_rule_passes_each_sign_that_a_node_is_going(passes, event):
    assert passes(event)


@pytest.mark.parametrize(
    "event",
    [
        *(events.state_change(INSTANCE, state) for state in ("pending", "running")),
        with_detail(MAINTENANCE, service="RDS"),
        with_detail(MAINTENANCE, eventTypeCategory="issue"),
        {**HELD, "detail-type": "EC2 Instance-launch Lifecycle Action"},
        {**WARNING, "source": "com.example.app"},
    ],
)
def test_the_rule_passes_nothing_else(passes, event):
    assert not passes(event)


def test_the_rule_passes_real_events(passes, samples):
    real = [json.loads(path.read_bytes()) for path in (samples / "data/files/eventbridge").iterdir()]
    assert real and all(map(passes, real))


def test_only_our_rule_may_send_to_the_queue_and_nobody_without_tls(ready_stack):
    queue, target = only(ready_stack, "Queue").inputs, only(ready_stack, "EventTarget")
    allowed, denied = json.loads(queue["policy"])["Statement"]
    rule_arn = f"arn:aws:events:us-east-1:123456789012:rule/{target.inputs['rule']}"
    assert (allowed["Effect"], allowed["Principal"]) == ("Allow", {"Service": "events.amazonaws.com"})
    assert (allowed["Action"], allowed["Condition"]) == ("sqs:SendMessage", {"ArnEquals": {"aws:SourceArn": rule_arn}})
    assert (denied["Effect"], denied["Condition"]) == ("Deny", {"Bool": {"aws:SecureTransport": "false"}})
    assert allowed["Resource"] == denied["Resource"] == target.inputs["arn"]
    assert queue["sqsManagedSseEnabled"]
    assert f"EventTarget {target.name}" in waits_for(ready_stack, only(ready_stack, "Deployment"))


def test_the_longest_name_leaves_room_in_a_rules_for_pulumis_suffix():
    declared = joined(lambda cluster: Scaler("s" * 48, cluster=cluster, image="scaler:1"))
    assert len(only(declared, "Queue").inputs["name"]) <= 64


def test_without_the_queue_there_is_no_rule_hook_flag_or_right_to_read():
    ready = evaluate_ready_stack({"scalerImage": "s:1", "scalerInterruptionQueue": "false"})
    for declared in (ready, joined(pool(), scaler(mode="on", interruption_queue=False))):
        assert not any(of_kind(declared, kind) for kind in ("Queue", "EventRule", "EventTarget", "LifecycleHook"))
        assert not [each for each in containers_of(declared)["scaler"]["args"] if each.startswith("--queue")]
        assert "sqs:ReceiveMessage" not in aws_rights(declared)


def test_an_output_cannot_switch_the_queue():
    with pytest.raises(BadInput, match=r"interruption_queue is .* plain True or False"):
        evaluate(lambda: ScalerSettings(interruption_queue=pulumi.Output.from_input("yes")))


def test_r35_a_hook_is_short_lets_termination_continue_and_holds_while_its_group_is_emptied(ready_stack):
    hooks = of_kind(ready_stack, "LifecycleHook")
    for name, group in of_kind(ready_stack, "Group").items():
        assert hooks[name].inputs == {
            "name": keys.TERMINATION_HOOK,
            "autoscalingGroupName": group.inputs["name"],
            "lifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
            "heartbeatTimeout": 300,
            "defaultResult": "CONTINUE",
        }
        assert hooks[name].deleted_with == group.urn
        assert not group.inputs["forceDelete"]


@pytest.mark.parametrize("running", [scaler, sidecar])
def test_pools_before_and_after_a_scaler_that_acts_get_hooks_unless_they_decline(running):
    declared = joined(pool("before"), pool("declines", termination_hook=False), running(mode="on"), pool("after"))
    hooked = {name for name in of_kind(declared, "Group") if not name.startswith("declines")}
    assert of_kind(declared, "LifecycleHook").keys() == hooked


@pytest.mark.parametrize("others", [[], [scaler(mode="observe")], [sidecar(mode="observe")], [sidecar(mode="off")]])
def test_with_no_scaler_to_complete_them_only_a_pool_that_asks_gets_hooks(others):
    declared = joined(pool("silent"), pool("asks", termination_hook=True), *others)
    assert {name.split("-")[0] for name in of_kind(declared, "LifecycleHook")} == {"asks"}


def test_a_scaler_may_wait_for_a_pool_that_it_gives_hooks():
    def both(cluster):
        scaler(mode="on", opts=pulumi.ResourceOptions(depends_on=[pool()(cluster)]))(cluster)

    assert len(of_kind(joined(both), "LifecycleHook")) == 4
