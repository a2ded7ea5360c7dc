"""The waits that each pool sets: after a scale-up, for a young node, and between a workload's moves."""

from dataclasses import replace

import pytest

from eks_spot.model import keys
from eks_spot.planner import Blockers, Reason
from eks_spot.sim import Simulation
from tests.builders import BIG, EAGER, NOW, SMALL, group, node, pods, snapshot
from tests.scaler.simulated import MINUTE, run_until, said

WAITING = replace(EAGER, scale_up_wait_seconds=5 * MINUTE)
A_MINUTE_AGO = "2026-03-01T23:59:00Z"


def reason(cluster, settings=WAITING, name="a"):
    kept = Blockers(cluster, settings).before_a_move(cluster.cluster.node_named[name])
    return kept and kept.reason


def with_tags(of, **settings):
    return of | {"tags": {keys.SETTING_TAG_PREFIX + name: text for name, text in settings.items()}}


def test_a_new_node_holds_back_its_own_pool_for_a_while():
    cluster = snapshot(node("a", BIG, pods(3)), node("new", SMALL, created=A_MINUTE_AGO))
    assert cluster.scaled_up_at("") == NOW.timestamp() - MINUTE
    assert reason(cluster) is Reason.SCALED_UP
    assert reason(cluster, EAGER) is reason(replace(cluster, now=cluster.now + 4 * MINUTE)) is None
    elsewhere = node("new", SMALL | {"tags": {keys.POOL_TAG: "other"}}, created=A_MINUTE_AGO)
    assert reason(snapshot(node("a", BIG, pods(3)), elsewhere)) is None


def test_a_moves_own_launch_is_no_scale_up_even_after_a_restart():
    simulation = Simulation(snapshot(node("a", BIG, pods(3))), WAITING)
    run_until(simulation, lambda: simulation.cloud.terminated and not simulation.snapshot().state.move)
    simulation.restart_scaler()
    simulation.run(MINUTE)
    assert reason(simulation.snapshot(), name="node-sim00001") is None
    assert simulation.snapshot().state.own_launches == ("i-sim00001",)
    simulation.run(5 * MINUTE)
    assert simulation.snapshot().state.own_launches == ()


def test_a_launch_that_never_arrives_holds_the_pool_back_for_a_quarter_of_an_hour():
    barren = group("barren", "2", 0.5, DesiredCapacity=1)
    simulation = Simulation(snapshot(node("a", BIG, pods(3)), groups=[SMALL, barren]), WAITING)
    simulation.cloud.choose_type = lambda of: None if of.name == "barren" else of.types[0]
    simulation.cloud.failure_message = ""
    simulation.run(14 * MINUTE)
    assert "scaled-up" in said(simulation)
    assert not simulation.cloud.launched
    run_until(simulation, lambda: simulation.cloud.launched, minutes=3)


def test_a_pool_sets_its_own_minimum_age():
    young = node("a", with_tags(BIG, min_node_age_seconds="10m"), pods(3), created=A_MINUTE_AGO)
    assert reason(snapshot(young), EAGER) is Reason.TOO_YOUNG


@pytest.mark.parametrize(("of_cluster", "of_pool", "minutes"), [(0, "1h", [60]), (3600, "0", []), (3600, "10m", [10])])
def test_a_workload_cools_down_for_as_long_as_the_pool_that_it_left_asks(of_cluster, of_pool, minutes):
    cluster = snapshot(node("a", with_tags(BIG, workload_cooldown_seconds=of_pool), pods(3)))
    simulation = Simulation(cluster, replace(EAGER, workload_cooldown_seconds=of_cluster))
    run_until(simulation, lambda: simulation.kubernetes.evicted)
    ends = simulation.snapshot().state.cooldowns.values()
    assert [round((end - simulation.clock.now) / MINUTE) for end in ends] == minutes
