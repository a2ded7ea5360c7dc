"""No fight with deploys: hours of the real planner, controller and autoscaler model together."""

from dataclasses import replace

import pytest

from eks_spot.controller import tick
from eks_spot.model.pods import Owner
from eks_spot.sim import Simulation
from tests.builders import BALANCED, SMALL, node, snapshot
from tests.scaler.apps import deployment
from tests.scaler.simulated import MINUTE, assert_tidy, said

WEB = Owner("ReplicaSet", "shop", "web")
NO_ROOM = replace(BALANCED, peak_window_seconds=0, rollout_room=False)


@pytest.fixture(autouse=True)
def _seldom_planning(monkeypatch):
    """At the usual 30 seconds these hours take four times as long to simulate."""
    monkeypatch.setitem(tick.__globals__, "_IDLE_SECONDS", 2 * MINUTE)


def full_node(settings):
    """One more pod needs another node."""
    held, owners = deployment("web", 3, "600m")
    cluster = snapshot(node("a", SMALL, held), groups=[], objects=owners)
    return Simulation(replace(cluster, now=cluster.now + 120 * MINUTE), settings)


def hourly_rollouts(simulation):
    current = WEB
    for _ in range(3):
        current = simulation.kubernetes.roll_out(current)
        simulation.run(60 * MINUTE)


def swinging_hpa(simulation):
    for high, low in [(20, 30), (25, 25), (30, 20)]:
        for replicas, minutes in [(6, high), (3, low)]:
            simulation.kubernetes.scale(WEB, replicas)
            simulation.run(minutes * MINUTE)


@pytest.mark.parametrize("load", [hourly_rollouts, swinging_hpa])
def test_without_headroom_each_round_buys_a_node_and_ends_one(load):
    load(simulation := full_node(NO_ROOM))
    assert (len(simulation.cloud.launched), len(simulation.cloud.terminated)) == (3, 3), said(simulation)


@pytest.mark.parametrize("load", [hourly_rollouts, swinging_hpa])
def test_the_first_rounds_node_serves_them_all_and_goes_after_the_window(load):
    load(simulation := full_node(replace(BALANCED, rollout_room=False)))
    cloud = simulation.cloud
    assert (len(cloud.launched), cloud.terminated, simulation.kubernetes.evicted) == (1, [], []), said(simulation)
    simulation.run(60 * MINUTE)
    assert (len(cloud.launched), simulation.cost) == (1, 0.04), said(simulation)
    assert_tidy(simulation)


def test_balanced_keeps_room_for_a_rollout_however_long_ago_the_last_one_was():
    simulation = full_node(BALANCED)
    current = simulation.kubernetes.roll_out(WEB)
    simulation.run(120 * MINUTE)
    simulation.kubernetes.roll_out(current)
    simulation.run(10 * MINUTE)
    assert (len(simulation.cloud.launched), simulation.cloud.terminated) == (1, []), said(simulation)


def test_spare_capacity_is_left_standing_but_never_bought():
    simulation = Simulation(
        snapshot(*(node(name, SMALL) for name in "abc"), groups=[]), replace(NO_ROOM, spare_cpu=2000)
    )
    simulation.run(15 * MINUTE)
    assert len(simulation.kubernetes.nodes) == 2
    simulation.settings = replace(NO_ROOM, spare_cpu=9000)
    simulation.run(15 * MINUTE)
    assert (len(simulation.kubernetes.nodes), simulation.cloud.launched) == (2, [])
