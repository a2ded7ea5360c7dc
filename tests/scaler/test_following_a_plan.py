"""The sidecar makes a plan's moves one after another, on the simulator."""

from collections import Counter
from dataclasses import replace

import pytest

from eks_spot.controller import tick
from eks_spot.model.prices import Prices
from eks_spot.planner import advise, plan
from eks_spot.sim import Simulation
from tests.builders import BALANCED, EAGER, ZONE, group, node, pod, pods, snapshot
from tests.scaler.random_clusters import generated
from tests.scaler.simulated import MINUTE, assert_tidy, run_until, said

DEAR, LARGE = group("dear", "2", 0.2, market="on-demand"), group("large", "6", 0.1)
SMALL = group("small", "2", 0.05)
ONE_AT_A_TIME = {
    "eager": replace(EAGER, max_nodes_per_move=1),
    "balanced": replace(BALANCED, max_nodes_per_move=1, rollout_room=False),
}


@pytest.fixture(autouse=True)
def _seldom_planning(monkeypatch):
    monkeypatch.setitem(tick.__globals__, "_IDLE_SECONDS", 2 * MINUTE)


def three_dear_nodes():
    """Alone, each would get a small node. They share a workload, so that each move waits for the last to cool down."""
    return snapshot(*(node(name, DEAR, [pod("web", "1"), *pods(2, name)]) for name in "abc"), groups=[SMALL, LARGE])


def after_the_first_move(settings):
    simulation = Simulation(three_dear_nodes(), settings)
    run_until(simulation, lambda: simulation.cloud.terminated)
    return simulation


def set_price(simulation, name, price):
    simulation.prices = Prices({**simulation.prices.spot, (f"{name}.type", ZONE): price}, simulation.prices.on_demand)


def settle(simulation, cost):
    run_until(simulation, lambda: simulation.cost == pytest.approx(cost), minutes=180)
    simulation.run(35 * MINUTE)
    assert simulation.cost == pytest.approx(cost), said(simulation)
    assert_tidy(simulation)


def launched(simulation):
    return [each.type for each in simulation.cloud.launched]


@pytest.mark.parametrize("preset", ONE_AT_A_TIME)
def test_later_moves_fill_the_node_that_the_first_launched(preset):
    result = plan(three_dear_nodes(), ONE_AT_A_TIME[preset])
    assert [move.launch_summary for move in result.moves] == [["large"], [], []]
    settle(simulation := after_the_first_move(ONE_AT_A_TIME[preset]), result.cost_after)
    assert launched(simulation) == ["large.type"], said(simulation)
    assert Counter(each.node for each in simulation.kubernetes.evicted) == dict.fromkeys("abc", 3)
    first, second, third = (at for at, status in simulation.log if status.startswith("Starting"))
    assert min(second - first, third - second) >= ONE_AT_A_TIME[preset].workload_cooldown_seconds


def test_room_for_a_rollout_does_not_derail_a_plan():
    settings, cluster = replace(BALANCED, workload_cooldown_seconds=MINUTE), generated(4, most_nodes=6).read()
    result, simulation = plan(cluster, settings), Simulation(cluster, settings)
    settle(simulation, result.cost_after)
    assert len(simulation.kubernetes.evicted) == result.evictions


@pytest.mark.parametrize("preset", ONE_AT_A_TIME)
def test_when_prices_change_it_plans_afresh(preset):
    simulation = after_the_first_move(ONE_AT_A_TIME[preset])
    set_price(simulation, "large", 0.9)
    settle(simulation, 3 * 0.05)
    assert launched(simulation) == ["large.type", *["small.type"] * 3]


def test_a_launch_that_has_become_dear_is_dropped_from_the_plan():
    nodes = [node(name, DEAR, pods(4, name)) for name in "abc"]
    simulation = Simulation(snapshot(*nodes, groups=[SMALL, group("other", "2", 0.06)]), ONE_AT_A_TIME["eager"])
    run_until(simulation, lambda: simulation.kubernetes.evicted)
    set_price(simulation, "other", 0.045)
    run_until(simulation, lambda: len(simulation.cloud.launched) == 2)
    assert launched(simulation) == ["small.type", "other.type"]


@pytest.mark.parametrize("preset", ONE_AT_A_TIME)
def test_after_a_restart_it_plans_afresh_and_ends_at_the_same_cost(preset):
    simulation = after_the_first_move(ONE_AT_A_TIME[preset])
    simulation.restart_scaler()
    settle(simulation, 0.1)
    assert Counter(each.node for each in simulation.kubernetes.evicted) == dict.fromkeys("abc", 3), said(simulation)


@pytest.mark.parametrize(
    ("arrival", "launches"),
    [
        (node("late", SMALL), 1),
        (node("late", SMALL, taints=[{"key": "mine", "effect": "NoSchedule"}]), 2),
        (node("late", SMALL, unschedulable=True), 2),
        (node("late", group("costly", "2", 0.15)), 2),
    ],
)
def test_an_empty_node_that_has_come_since_stands_in_for_a_planned_launch(arrival, launches):
    """Such a node is left by a move that was given up while its launch was under way."""
    dear = node("dear", group("dearest", "4", 0.4, market="on-demand"), pods(8))
    earlier = advise(snapshot(dear, groups=[SMALL]), EAGER)
    assert len(earlier.move.launch) == 2
    move = advise(snapshot(dear, arrival, groups=[SMALL]), EAGER, earlier).move
    assert (len(move.launch), "late" in move.pods.values()) == (launches, launches == 1)


def test_later_moves_fill_the_node_that_stood_in():
    settings, nodes = ONE_AT_A_TIME["eager"], [node(name, DEAR, pods(3, name)) for name in "abc"]
    earlier = advise(snapshot(*nodes, groups=[SMALL, LARGE]), settings)
    assert earlier.move.launch_summary == ["large"]
    advice = advise(snapshot(*nodes, node("late", LARGE), groups=[SMALL, LARGE]), settings, earlier)
    assert advice.move.launch == ()
    assert [set(homes.values()) for homes in advice.sequel.turns.values()] == [{"late"}] * 3
