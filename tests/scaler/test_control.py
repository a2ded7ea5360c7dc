"""When the scaler may move: pauses, windows, limits and modes."""

from dataclasses import replace

import pytest

from eks_spot.controller.actions import Evict
from eks_spot.model.pods import Owner
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Mode
from eks_spot.model.state import Phase
from eks_spot.planner import plan
from eks_spot.sim import Simulation
from tests.builders import BALANCED, BIG, EAGER, NOW, ZONE, group, node, pods, snapshot
from tests.scaler.simulated import MINUTE, assert_tidy, recorded, run_to, said

START = NOW.timestamp()  # a Monday's midnight, in UTC


def with_set(**written):
    return EAGER.with_written(written.items(), "{}")


def starts(simulation):
    return [(at - START) / MINUTE for at, status in simulation.log if status.startswith("Starting a move")]


@pytest.mark.parametrize("phase", [Phase.LAUNCHING, Phase.CORDONING, Phase.DRAINING, Phase.RETIRING])
def test_a_pause_undoes_the_move_at_once_and_resuming_costs_no_wait(phase):
    simulation = Simulation(snapshot(node("a", BIG, pods(3))), EAGER)
    run_to(simulation, phase)
    simulation.pause, writes = "incident", recorded(simulation, Evict)
    simulation.run(1)
    assert not simulation.kubernetes.nodes["a"].cordoned
    simulation.run(5 * MINUTE)
    assert (writes, "i-a" in simulation.cloud.terminated) == ([], False)
    assert "paused (incident)" in simulation.log[-1][1]
    assert_tidy(simulation)
    simulation.pause = None
    simulation.run(7 * MINUTE)
    assert simulation.cost == 0.04


def test_moves_wait_for_their_window_and_are_not_dropped_from_the_plan():
    cluster, settings = snapshot(node("a", BIG, pods(2))), with_set(windows="Mon-Fri 02:00-03:00 Europe/Berlin")
    simulation = Simulation(cluster, settings)
    simulation.run(70 * MINUTE)
    assert starts(simulation) == [pytest.approx(60, abs=1)]
    assert plan(cluster, settings).moves == plan(cluster, EAGER).moves


def test_no_pod_is_evicted_once_the_window_has_closed():
    simulation = Simulation(snapshot(node("a", BIG, pods(3))), with_set(windows="00:00-00:15"))
    simulation.kubernetes.start_seconds, writes = 8 * MINUTE, recorded(simulation, Evict)
    simulation.run(60 * MINUTE)
    assert [at - START < 15 * MINUTE for at, _ in writes] == [True, True]
    assert "its window has closed" in said(simulation)
    assert_tidy(simulation)


def test_the_limits_on_nodes_at_once_and_moves_an_hour_hold_across_a_restart():
    nodes = [node(f"n{number}", BIG, pods(2, f"app{number}", "100m")) for number in range(6)]
    cluster = snapshot(*nodes, node("own", BIG, in_group=False), groups=[])
    simulation, cordoned = Simulation(cluster, with_set(max_nodes_per_move="2", max_moves_per_hour="2")), []
    for _ in range(7):
        simulation.run(
            10 * MINUTE,
            until=lambda: cordoned.append(
                sum(
                    each.cordoned and each.instance_id not in simulation.cloud.terminated
                    for each in simulation.kubernetes.nodes.values()
                )
            ),
        )
        simulation.restart_scaler()
    assert max(cordoned) == 2
    assert [at >= 60 for at in starts(simulation)] == [False, False, True]


@pytest.mark.parametrize(
    ("mode", "condition", "ranks", "moves"),
    [
        (Mode.ON, "", True, True),
        (Mode.ON, "paused", True, False),
        (Mode.ON, "dead", False, False),
        (Mode.OBSERVE, "", False, False),
    ],
)
def test_who_owns_what_in_each_mode(mode, condition, ranks, moves):
    """In every one the autoscaler removes the empty node and buys for a pod that waits. Mode off has no tick."""
    nodes = [node("a", BIG, pods(2)), node("empty", group("tainted", "2", 0.03, taints={"x": ":NoSchedule"}))]
    simulation = Simulation(snapshot(*nodes), replace(EAGER, mode=mode))
    simulation.pause = "" if condition == "paused" else None
    simulation.intercept, seeded = lambda _: condition == "dead", simulation.priorities
    simulation.run(15 * MINUTE)
    assert (simulation.priorities != seeded, "a" not in simulation.kubernetes.nodes) == (ranks, moves)
    assert "empty" not in simulation.kubernetes.nodes
    simulation.kubernetes.scale(Owner("ReplicaSet", "shop", "web"), 17)
    simulation.run(3 * MINUTE)
    assert not simulation.snapshot().cluster.pending_pods


def test_r02_pods_are_moved_once_for_a_real_saving_and_not_again_inside_the_cool_down():
    groups = [group("second", "3920m", 0.078), group("third", "3920m", 0.09)]
    simulation = Simulation(
        snapshot(node("a", group("first", "3920m", 0.08), pods(25, cpu="100m")), groups=groups), BALANCED
    )

    def cheapen(name, price):
        simulation.prices = Prices({**simulation.prices.spot, (f"{name}.type", ZONE): price})

    simulation.run(5 * MINUTE)
    assert "saving-too-small" in simulation.log[-1][1]
    cheapen("second", 0.05)
    simulation.run(10 * MINUTE)
    cheapen("third", 0.04)
    simulation.run(20 * MINUTE)
    assert (simulation.cost, len(simulation.kubernetes.evicted)) == (0.05, 25)
