"""Cheaper nodes that turn out not to be had, on the simulator."""

import pytest

from eks_spot.controller import tick
from eks_spot.sim import Simulation
from tests.builders import BALANCED, BIG, EAGER, MEDIUM, group, node, pod, pods, snapshot
from tests.scaler.simulated import MINUTE, assert_tidy, run_until, said

presets = pytest.mark.parametrize("settings", [EAGER, BALANCED], ids=["eager", "balanced"])


@pytest.fixture(autouse=True)
def _seldom_planning(monkeypatch):
    monkeypatch.setitem(tick.__globals__, "_IDLE_SECONDS", 2 * MINUTE)


@presets
def test_r01_a_node_is_not_replaced_by_its_own_type_from_its_own_group(settings):
    mixed = group("mixed", "3920m", {"m6g.xlarge": 0.07, "m7g.xlarge": 0.055})
    simulation = Simulation(snapshot(node("a", mixed, pods(6)), groups=[]), settings)
    simulation.cloud.choose_type = lambda _: "m6g.xlarge"
    simulation.run(50 * 2 * MINUTE)
    assert (simulation.kubernetes.evicted, list(simulation.kubernetes.nodes)) == ([], ["a"]), said(simulation)
    assert len(simulation.cloud.launched) <= 1
    assert_tidy(simulation)


@presets
def test_r03_a_request_that_is_not_filled_costs_no_running_instance_and_is_made_again_later(settings):
    nodes = [node("a", BIG, pods(5)), node("b", MEDIUM, [pod("busy", "3900m", owner="")])]
    simulation = Simulation(snapshot(*nodes, groups=[]), settings)
    simulation.cloud.choose_type = lambda _: None
    run_until(simulation, lambda: simulation.snapshot().state.move)
    run_until(simulation, lambda: not simulation.snapshot().state.move, minutes=15)
    assert (simulation.kubernetes.evicted, simulation.cloud.termination_calls) == ([], [])
    assert (simulation.cloud.groups["medium"].desired, sorted(simulation.kubernetes.nodes)) == (1, ["a", "b"])
    assert_tidy(simulation)

    simulation.cloud.choose_type = simulation.usual_type
    simulation.run(5 * MINUTE)
    assert simulation.cloud.launched == []
    run_until(simulation, lambda: "a" not in simulation.kubernetes.nodes, minutes=20)
    assert (simulation.cloud.terminated, simulation.cost) == (["i-a"], 0.15)


def test_r03_meanwhile_the_next_cheapest_group_is_tried():
    simulation = Simulation(snapshot(node("a", BIG, pods(5)), groups=[MEDIUM, group("next", "3920m", 0.09)]), EAGER)
    simulation.cloud.choose_type = lambda of: None if of.name == "medium" else "next.type"
    run_until(simulation, lambda: "a" not in simulation.kubernetes.nodes, minutes=60)
    assert (simulation.cost, len(simulation.kubernetes.evicted)) == (0.09, 5)
