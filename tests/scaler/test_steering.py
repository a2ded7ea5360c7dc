"""Pods land where the plan says, whichever way the scheduler scores."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eks_spot.model.cluster import Mark
from eks_spot.model.pods import Owner
from eks_spot.model.state import Phase
from eks_spot.planner import plan
from eks_spot.scheduling.scoring import Scoring
from eks_spot.sim import Simulation
from tests.builders import BIG, EAGER, SMALL, daemon_set, group, node, pod, pods, snapshot
from tests.scaler.random_clusters import clusters
from tests.scaler.simulated import MINUTE, assert_tidy, homes, run_to, run_until, said


def marked(simulation, mark):
    return sorted(name for name, each in simulation.kubernetes.nodes.items() if mark in each.marks)


@pytest.mark.parametrize("scoring", Scoring)
def test_a_move_lands_as_planned(scoring):
    moving = [*pods(2, "big", "1100m"), *pods(2, "small", "700m")]
    others = [node(name, group(name, cpu, 0), in_group=False) for name, cpu in [("b", "1800m"), ("c", "9")]]
    cluster = snapshot(node("a", BIG, moving), *others, groups=[])
    (move,) = plan(cluster, EAGER).moves
    simulation = Simulation(cluster, EAGER)
    simulation.kubernetes.scoring = scoring
    simulation.run(10 * MINUTE)
    planned = Counter((key.split("/")[1].split("-")[0], home) for key, home in move.pods.items())
    assert homes(simulation) == planned == {("big", "b"): 1, ("small", "b"): 1, ("big", "c"): 1, ("small", "c"): 1}
    assert_tidy(simulation)


@settings(max_examples=20)
@given(
    clusters().filter(lambda each: all(map(each.cluster.pods_on, each.cluster.node_named))), st.sampled_from(Scoring)
)
def test_any_cluster_settles_at_its_plans_cost_and_the_autoscaler_adds_nothing(cluster, scoring):
    planned, simulation = plan(cluster, EAGER), Simulation(cluster, EAGER)
    simulation.kubernetes.scoring = scoring
    simulation.run(60 * MINUTE)
    assert simulation.cost == pytest.approx(planned.cost_after)
    assert len(simulation.cloud.launched) <= sum(len(move.launch) for move in planned.moves)


def test_new_nodes_are_closed_until_all_have_come_unless_a_pod_waits():
    slow = group("slow", "1930m", 0.041, MaxSize=1)
    simulation = Simulation(
        snapshot(node("a", BIG, pods(6)), groups=[group("quick", "1930m", 0.04, MaxSize=1), slow]), EAGER
    )
    simulation.cloud.choose_type = lambda of: "quick.type" if of.name == "quick" else None
    simulation.cloud.failure_message = ""  # a failure that AWS reports would undo the move
    simulation.run(2 * MINUTE)
    assert marked(simulation, Mark.CLOSED) == ["node-sim00001"]
    simulation.kubernetes.scale(Owner("ReplicaSet", "shop", "web"), 16)
    simulation.run(2)
    assert homes(simulation)["web", "node-sim00001"] == 1


def test_no_pod_is_sent_to_a_new_node_before_its_daemon_sets_are_ready():
    agent = daemon_set("agent", {"requests": {"cpu": "100m"}})
    simulation = Simulation(snapshot(node("a", BIG, pods(2)), objects=[agent]), EAGER)
    run_until(simulation, lambda: simulation.kubernetes.evicted)
    daemons = [each for each in simulation.kubernetes.pods.values() if each.goes_with_node]
    assert [each.ready for each in daemons] == [True, True]


def test_while_a_drain_waits_no_node_is_left_to_draw_every_new_pod():
    others = [node(name, SMALL, in_group=False) for name in "bc"]
    full = node("full", SMALL, [pod("other", "1900m")], in_group=False)
    simulation = Simulation(snapshot(node("a", BIG, pods(2)), *others, full), EAGER)
    simulation.kubernetes.start_seconds = 2 * MINUTE
    run_until(simulation, lambda: simulation.kubernetes.evicted)
    assert marked(simulation, Mark.AVOIDED) in (["b"], ["c"])
    simulation.run(15)
    assert marked(simulation, Mark.AVOIDED) == ["b", "c"]


def test_the_route_is_mended_when_another_pod_takes_its_room():
    others = [node(name, SMALL, in_group=False) for name in "bc"]
    simulation = Simulation(snapshot(node("a", BIG, pods(3)), *others), EAGER)
    run_to(simulation, Phase.DRAINING)
    (squatter,) = snapshot(node("b", SMALL, [pod("squatter", "1200m", owner=None)])).cluster.pods
    simulation.kubernetes.pods[squatter.uid] = squatter
    simulation.run(10 * MINUTE)
    assert (homes(simulation)["web", "b"], homes(simulation)["web", "c"]) == (1, 2)
    assert "Undoing" not in said(simulation)
    assert_tidy(simulation)


def test_replicas_are_not_all_put_on_one_node_where_trading_places_costs_nothing():
    cluster = snapshot(node("a", BIG, [*pods(2, "web", "900m"), *pods(2, "api", "900m")]), groups=[SMALL])
    simulation = Simulation(cluster, EAGER)
    simulation.run(10 * MINUTE)
    assert (simulation.cost, list(homes(simulation).values())) == (0.08, [1, 1, 1, 1])
