"""What the controller does with the planner's word on headroom. The advice here is the test's own."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from eks_spot import hand_back
from eks_spot.controller import tick
from eks_spot.model.cluster import Mark
from eks_spot.model.settings import Mode
from eks_spot.model.state import State
from eks_spot.model.windows import Windows
from eks_spot.planner import Advice, Move, NewNode
from eks_spot.sim import Simulation
from tests.builders import BIG, EAGER, SMALL, node, pods, snapshot
from tests.scaler.simulated import MINUTE, run_until, said

ROOMY = replace(EAGER, spare_cpu=1000)


class Planner:
    """Every empty node is spare, while `wants_room`."""

    def __init__(self):
        self.wants_room, self.move = True, None

    def advise(self, seen, *_, **__):
        cluster = seen.cluster
        empty = tuple(name for name in cluster.node_named if cluster.is_empty(name) and self.wants_room)
        return Advice(as_of=seen.now, move=None if seen.state.last_move_ended_at else self.move, spare=empty)


@pytest.fixture
def planner(monkeypatch):
    found = Planner()
    monkeypatch.setattr("eks_spot.sim.scaler.advise", found.advise)
    monkeypatch.setitem(tick.__globals__, "still_holds", lambda *_: True)
    return found


def held(simulation):
    return [name for name, each in simulation.kubernetes.nodes.items() if Mark.HELD in each.marks]


@pytest.mark.parametrize("hindrance", [None, "window", "limit", "waiting pod"])
def test_a_spare_node_is_held_and_let_go_whether_or_not_moves_may_start(planner, hindrance):
    pending = pods(1, "api", "7", ready=False) if hindrance == "waiting pod" else []
    cluster = snapshot(node("a", SMALL, pods(2)), node("b", SMALL), pending=pending)
    settings = replace(
        ROOMY, max_moves_per_hour=1, windows=Windows.parse("12:00-13:00" if hindrance == "window" else "always")
    )
    simulation = Simulation(
        replace(cluster, state=State(recent_starts=(cluster.now,) * (hindrance == "limit"))), settings
    )
    simulation.cloud.choose_type = lambda _: None
    simulation.autoscaler.unneeded_seconds = 3 * MINUTE
    simulation.run(4 * MINUTE)
    assert held(simulation) == ["b"]
    planner.wants_room = False
    run_until(simulation, lambda: simulation.cloud.terminated == ["i-b"], minutes=5)


@pytest.mark.usefixtures("planner")
def test_a_hold_outlasts_a_restart_but_not_a_pause():
    simulation = Simulation(snapshot(node("a", SMALL)), ROOMY)
    simulation.run(MINUTE)
    simulation.restart_scaler()
    simulation.run(MINUTE, until=lambda: not held(simulation))
    assert held(simulation) == ["a"]
    simulation.pause = ""
    simulation.run(1)
    assert held(simulation) == []
    simulation.pause = None
    run_until(simulation, lambda: held(simulation), minutes=1)


@pytest.mark.usefixtures("planner")
def test_a_scaler_that_leaves_lets_go(monkeypatch):
    simulation = Simulation(snapshot(node("a", SMALL)), ROOMY)
    run_until(simulation, lambda: held(simulation))
    store = Mock(load=lambda: simulation.snapshot().state)
    monkeypatch.setattr(hand_back, "StateStore", lambda _: store)
    monkeypatch.setattr(hand_back, "list_nodes", lambda _: simulation.kubernetes.cluster().nodes)
    monkeypatch.setattr(hand_back, "list_released_pods", lambda _: [])
    monkeypatch.setattr(hand_back, "mark_node", lambda _, *change: simulation.kubernetes.mark(*change))
    hand_back.hand_back(None, Mock(), [], lambda: True)
    assert (held(simulation), store.save.call_args.args[0].spare) == ([], ())


@pytest.mark.usefixtures("planner")
def test_observing_it_holds_nothing():
    simulation = Simulation(snapshot(node("a", SMALL)), replace(ROOMY, mode=Mode.OBSERVE))
    simulation.run(MINUTE)
    assert held(simulation) == []


def test_a_move_of_nothing_but_headroom_is_carried_out(planner):
    planner.move = Move(remove=("a",), launch=(NewNode("new-1", "small", 0.04),), pods={}, cost=0.16)
    simulation = Simulation(snapshot(node("a", BIG)), ROOMY)
    simulation.run(15 * MINUTE)
    assert (simulation.cloud.terminated, held(simulation)) == (["i-a"], ["node-sim00001"]), said(simulation)


def test_a_node_that_empties_during_a_long_move_is_held_too(planner):
    planner.move = Move(remove=("a",), launch=(NewNode("new-1", "small", 0.04),), pods={}, cost=0.16)
    simulation = Simulation(snapshot(node("a", BIG), node("b", BIG, pods(1, "report", owner="Job"))), ROOMY)
    simulation.cloud.boot_seconds = 9 * MINUTE
    simulation.run(MINUTE)
    simulation.kubernetes.forget("shop/report-1")
    run_until(simulation, lambda: "b" in held(simulation), minutes=2)
    assert simulation.snapshot().state.move
