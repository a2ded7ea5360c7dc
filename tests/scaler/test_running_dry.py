"""A dear node that only Jobs hold is closed to new pods for a while."""

from dataclasses import replace

import pytest

from eks_spot.model.cluster import Mark
from eks_spot.model.pods import Owner
from eks_spot.planner import Reason, plan
from eks_spot.sim import Simulation
from tests.builders import BIG, EAGER, SMALL, node, pod, pods, snapshot
from tests.scaler.simulated import MINUTE, assert_tidy, homes

JOB = pod("report", owner="Job")
PROTECTED = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def drying():
    simulation = Simulation(snapshot(node("a", BIG, [JOB, *pods(2)])), EAGER)
    simulation.run(MINUTE)
    assert is_closed(simulation)
    return simulation


def is_closed(simulation):
    return Mark.CLOSED in simulation.kubernetes.nodes["a"].marks


@pytest.mark.parametrize(
    ("of", "held", "settings", "reason"),
    [
        (BIG, [JOB, *pods(2)], EAGER, Reason.RUNNING_DRY),
        (BIG, [pod("runner", owner=None, restartPolicy="Never", annotations=PROTECTED)], EAGER, Reason.RUNNING_DRY),
        (SMALL, [JOB], EAGER, Reason.NOT_REPLICATED),
        (BIG, [JOB, pod("bare", owner=None)], EAGER, Reason.NOT_REPLICATED),
        (BIG, [JOB], replace(EAGER, run_dry_seconds=0), Reason.NOT_REPLICATED),
    ],
)
def test_only_a_dear_node_that_nothing_else_holds_runs_dry(of, held, settings, reason):
    assert [kept.reason for kept in plan(snapshot(node("a", of, held)), settings).kept] == [reason]


def test_it_is_replaced_once_its_job_has_finished():
    simulation = drying()
    assert [event.reason for event in simulation.events.values()] == ["RunningDry"]
    simulation.kubernetes.forget("shop/report-1")
    simulation.run(10 * MINUTE)
    assert simulation.cost == 0.04
    assert_tidy(simulation)


def test_it_is_reopened_for_a_pending_pod_before_the_autoscaler_buys_a_node():
    simulation = drying()
    simulation.kubernetes.scale(Owner("ReplicaSet", "shop", "web"), 3)
    simulation.run(30 * MINUTE)
    assert (homes(simulation)["web", "a"], simulation.cloud.launched, is_closed(simulation)) == (3, [], False)


def test_it_is_closed_for_a_bounded_time_and_then_left_open_as_long():
    simulation, states = drying(), []
    for minutes in (58, 2, 57, 4):
        simulation.run(minutes * MINUTE)
        states.append(is_closed(simulation))
    assert states == [True, False, False, True]
    assert simulation.kubernetes.evicted == []


def test_a_pause_reopens_it():
    simulation = drying()
    simulation.pause = ""
    simulation.run(1)
    assert_tidy(simulation)
