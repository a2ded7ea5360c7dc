"""Real scaler processes, struck in the middle of a move. A move is held there by pods that do not start until told."""

import signal
from collections import Counter
from contextlib import closing

import pytest

from eks_spot.model import keys
from tests.builders import BIG, SMALL, files, node, pod
from tests.lab.cloud.replies import Refused, xml_reply
from tests.lab.light.cloud import AUTOSCALER, SCALER, Call
from tests.lab.light.lab import RELEASED, STATE
from tests.lab.light.relay import Relay
from tests.lab.programs import terminate
from tests.lab.workloads import DEPLOYMENTS, PODS, is_ready, workload

pytestmark = pytest.mark.lab

START_TIME = "lab/start-time"
REPLICAS = {"web": 6, "solo": 1}
DESCRIBE, RESIZE, TERMINATE = "DescribeAutoScalingGroups", "SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup"


@pytest.fixture
def lab(light_lab):
    """One move pays: from the dear node to two new small ones. The user has cordoned another small one."""
    theirs = node("theirs", SMALL, [pod("bare", owner=None)], unschedulable=True)
    lab = light_lab(files(node("dear", BIG), theirs, groups=(SMALL, BIG)))
    for app, cpu in [("web", "400m"), ("solo", "600m")]:
        lab.plane.create(DEPLOYMENTS, workload(app, cpu, "256Mi", REPLICAS[app], start_time="1h"))
    lab.wait_for("the pods", lambda: let_start(lab) or ready_pods(lab) == REPLICAS)
    return lab


def ready_pods(lab):
    return Counter(each["metadata"]["labels"]["app"] for each in lab.plane.items(PODS) if is_ready(each))


def held(lab, labels=""):
    placed = lab.plane.items(PODS, labelSelector=labels, fieldSelector="status.phase=Pending,spec.nodeName!=")
    waiting = (each["metadata"] for each in placed if each["metadata"]["annotations"][START_TIME] == "1h")
    return [each["name"] for each in waiting if "deletionTimestamp" not in each]


def let_start(lab):
    for name in held(lab):
        # The pod may have gone since.
        lab.plane.api.patch(
            f"{PODS}/{name}",
            json={"metadata": {"annotations": {START_TIME: "0s"}}},
            headers={"Content-Type": "application/merge-patch+json"},
        )


def wait_for_the_surge(lab):
    """A move's first step: it has released the single replica, and waits for the successor."""
    lab.wait_for("a successor", lambda: held(lab, "app=solo"))
    assert any(RELEASED in each["metadata"]["annotations"] for each in lab.pods("app=solo"))


def take_a_step(lab):
    """Lets the pod that the move waits for start, after which it replaces one of web."""
    let_start(lab)
    lab.wait_for("the next replacement", lambda: held(lab, "app=web"))


def write_stale_capacity(lab):
    """The autoscaler's cache still has the one small instance, and it wants one more."""
    assert lab.cloud.groups["small"].desired_capacity == 3
    lab.cloud.carry_out(Call(AUTOSCALER, RESIZE, {"AutoScalingGroupName": "small", "DesiredCapacity": "2"}))


def assert_no_harm_or_trace(lab):
    # Being settled means no move, mark, taint, released pod or spare instance.
    lab.wait_for("the end", lambda: let_start(lab) or not lab.unsettled())
    assert lab.went_dark() == []
    assert ready_pods(lab) == REPLICAS
    assert lab.terminated_twice() == []
    nodes = lab.nodes()
    assert [name for name, each in nodes.items() if each["spec"].get("unschedulable")] == ["theirs"]
    assert not any(keys.SCALE_DOWN_DISABLED in each["metadata"].get("annotations", {}) for each in nodes.values())


def assert_the_move_ends_well(lab):
    assert_no_harm_or_trace(lab)
    assert lab.cloud.terminations == ["i-dear"]
    assert [each.auto_scaling_group.name for each in lab.cloud.instances()] == ["small"] * 3


def moves_started(lab):
    return lab.log().count("Starting a move")


def test_a_move_outlasts_lost_watches_a_rotated_token_and_an_api_server_restart(lab):
    lab.start_autoscaler()
    with closing(Relay(lab.plane)) as relay:
        scaler = lab.start_scaler(server=relay.url)
        wait_for_the_surge(lab)
        old_token = {"Authorization": f"Bearer {scaler.rotate_token()}"}

        for break_watches in (relay.drop_watches, relay.expire_watches):
            # The move goes on only if the scaler finds out what it missed.
            relay.withholding = True
            let_start(lab)
            lab.wait_for("the pod to start", lambda: not lab.plane.items(PODS, fieldSelector="status.phase=Pending"))
            break_watches()
            lab.wait_for("the next replacement", lambda: held(lab, "app=web"))

        lab.wait_for("the old token to fail", lambda: lab.plane.api.get(PODS, headers=old_token).status_code == 401)
        take_a_step(lab)

        lab.restart_api_server()
        assert_the_move_ends_well(lab)
    assert moves_started(lab) == 1


def test_a_deleted_or_corrupt_state_leaves_nothing_behind(lab):
    first = lab.start_scaler()
    lab.wait_for("a move", lab.move)
    lab.plane.delete(STATE)
    lab.wait_for("the state to be written again", lambda: lab.plane.get(STATE))

    wait_for_the_surge(lab)
    terminate(first.process)
    lab.plane.delete(STATE)
    second = lab.start_scaler()
    lab.wait_for("a new move", lambda: "Starting a move" in second.log())

    wait_for_the_surge(lab)
    lab.plane.patch(STATE, {"data": {keys.STATE_KEY: '{"version": 1, "move": {"pha'}})
    lab.wait_for("the scaler to notice", lambda: let_start(lab) or "Starting afresh" in second.log())
    # With the state goes the record of what was launched, so a node that stays empty is the autoscaler's to remove.
    lab.start_autoscaler(unneeded_seconds=4)
    assert_no_harm_or_trace(lab)


def test_a_move_outlasts_throttling_paged_and_empty_replies_and_a_lost_raise(lab):
    cloud, throttled, empty_lists = lab.cloud, Counter(), Counter()

    def groups_reply(**more):
        return xml_reply({f"{DESCRIBE}Response": {f"{DESCRIBE}Result": {"AutoScalingGroups": [], **more}}})

    def misbehave(call):
        if call.caller != SCALER:
            return None
        if throttled[call.action]:
            throttled[call.action] -= 1
            return Refused("Rate exceeded", "Throttling").reply()
        if call.action == RESIZE and not cloud.raises:
            reply = cloud.carry_out(call)
            write_stale_capacity(lab)
            return reply
        if call.action != DESCRIBE:
            return None
        if empty_lists[DESCRIBE]:
            empty_lists[DESCRIBE] -= 1
            return groups_reply()
        if "NextToken" not in call.query:
            return groups_reply(NextToken="0")
        return cloud.carry_out(call._replace(query={**call.query, "MaxRecords": "1"}))

    throttled.update([RESIZE, TERMINATE])
    cloud.intercept = misbehave
    lab.start_autoscaler()
    lab.start_scaler("--set", "backoff_seconds=1")
    wait_for_the_surge(lab)
    under_way = moves_started(lab)

    throttled[DESCRIBE] = 4  # more than one read's attempts
    empty_lists[DESCRIBE] = 2
    lab.wait_for("the bad replies to be read", lambda: not empty_lists.total())
    assert_the_move_ends_well(lab)
    assert (throttled.total(), moves_started(lab)) == (0, under_way)


def test_a_frozen_or_killed_leader_hands_its_move_on_and_a_stale_capacity_is_mended(lab):
    lab.start_autoscaler()
    both = [lab.start_scaler(), lab.start_scaler()]
    lab.wait_for("the new instances", lambda: len(lab.nodes()) == 4)
    write_stale_capacity(lab)
    wait_for_the_surge(lab)
    (first,) = (each for each in both if "Starting a move" in each.log())
    (second,) = (each for each in both if each is not first)

    first.process.send_signal(signal.SIGSTOP)
    take_a_step(lab)
    # It wakes with an old state and an old view, to a cluster in which the next step is due.
    before_waking = len(first.log())
    first.process.send_signal(signal.SIGCONT)
    take_a_step(lab)
    lab.wait_for("the woken one to stand by", lambda: "Waiting for the Lease" in first.log()[before_waking:])
    assert "Evicting" not in first.log()[before_waking:]

    second.process.kill()
    assert_the_move_ends_well(lab)
    assert "Terminated i-dear" in first.log()
    assert moves_started(lab) == 1
