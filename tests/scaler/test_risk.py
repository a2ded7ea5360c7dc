"""The record of interruptions, and what it adds to a price."""

from dataclasses import replace

import msgspec
import pytest

from eks_spot.controller.interruptions import noted, recorded
from eks_spot.model import keys
from eks_spot.model.state import Interruption, Launch, State
from eks_spot.planner.risk import spot_pool_of_launch, weight_of_launch, weight_of_node
from eks_spot.sim import Simulation
from tests.builders import BALANCED, BIG, EAGER, NOW, SMALL, ZONE, group, node, pods, snapshot
from tests.scaler.simulated import MINUTE

WIDE = group("wide", "2", {f"t{number}": 0.01 * number for number in range(1, 6)})
STEADY = group("steady", "2", 0.1, market="on-demand")
DAY = 24 * 60 * MINUTE


def interrupted(of, *types, ago=0, zone=ZONE, launched=()):
    record = tuple(Interruption(NOW.timestamp() - ago, f"i-{n}", name, zone) for n, name in enumerate(types))
    launches = {of["name"]: tuple(Launch(n, f"i-{n}", name) for n, name in enumerate(launched))}
    return replace(snapshot(node("a", of), groups=[]), state=State(interruptions=record, launches=launches))


@pytest.mark.parametrize(
    ("cluster", "of_node", "of_launch"),
    [
        (interrupted(WIDE), 1, 1),
        (interrupted(WIDE, "t1", "t1", "t3"), 1.1, 1.05),
        (interrupted(WIDE, *["t1"] * 40), 1.5, 1),
        (interrupted(WIDE, "t1", "t3", ago=DAY), 1, 1),
        (interrupted(WIDE, "t1", "t3", zone="us-east-1b"), 1, 1),
        (interrupted(WIDE, "t5", "t5", launched=["t5", "t2"]), 1, 1.05),
        (interrupted(SMALL, "small.type"), 1.15, 1.15),
        (interrupted(group("three", "2", {"a": 0.1, "b": 0.1, "c": 0.1})), 1.05, 1.05),
        (interrupted(STEADY, "steady.type"), 1, 1),
    ],
)
def test_a_price_is_weighed_by_interruptions_and_by_few_types(cluster, of_node, of_launch):
    def weights(settings):
        return weight_of_node(cluster, settings, "i-a"), weight_of_launch(cluster, settings, cluster.groups[0])

    assert weights(BALANCED) == pytest.approx((of_node, of_launch))
    assert weights(EAGER) == (1, 1)


@pytest.mark.parametrize(
    ("cluster", "pool"),
    [
        (interrupted(WIDE), ("t3", ZONE)),
        (interrupted(WIDE, launched=["t5", "t5", "t2"]), ("t5", ZONE)),
        (interrupted(WIDE, launched=["t5", "t2", "gone"]), ("t2", ZONE)),
        (interrupted(STEADY), None),
        (interrupted(group("unpriced", "2", 0)), None),
    ],
)
def test_a_launch_is_expected_in_the_spot_pool_that_its_price_comes_from(cluster, pool):
    assert spot_pool_of_launch(cluster, cluster.groups[0]) == pool


def test_a_reclaim_is_recorded_once_and_the_ends_that_a_move_or_the_autoscaler_bring_are_not():
    simulation = Simulation(snapshot(node("a", BIG, pods(3)), node("idle", BIG)), EAGER)
    simulation.run(12 * MINUTE)
    assert (sorted(simulation.cloud.terminated), simulation.snapshot().state.interruptions) == (["i-a", "i-idle"], ())
    (lost,) = simulation.cloud.launched
    simulation.cloud.shutdown_seconds = 2 * MINUTE
    simulation.cloud.reclaim(lost.id)
    simulation.run(MINUTE)
    simulation.restart_scaler()
    simulation.run(3 * MINUTE)
    (found,) = simulation.snapshot().state.interruptions
    assert (found.instance_id, found.type, found.zone) == (lost.id, "small.type", ZONE)


@pytest.mark.parametrize(
    ("of", "held", "spec", "state", "count"),
    [
        (SMALL, 1, {}, "Terminating:Wait", 1),
        (SMALL, 0, {}, "Terminating", 0),
        (SMALL, 1, {}, "Standby", 0),
        (STEADY, 1, {}, "Terminating", 0),
        (SMALL, 1, {"taints": [{"key": keys.AUTOSCALER_DELETION_TAINT, "effect": "NoSchedule"}]}, "Terminating", 0),
    ],
)
def test_only_a_spot_instance_that_ends_under_its_pods_counts(of, held, spec, state, count):
    cluster = snapshot(node("a", of, pods(held), **spec), groups=[])
    (ending,) = cluster.groups
    ending = msgspec.structs.replace(ending, instances=(msgspec.structs.replace(ending.instances[0], state=state),))
    assert len(noted(replace(cluster, groups=[ending])).interruptions) == count


def test_a_node_that_falls_silent_counts_if_its_instance_then_turns_out_to_be_gone():
    silent = noted(snapshot(node("a", SMALL, pods(1), ready=False)))
    assert silent.interruptions == ()
    assert noted(replace(snapshot(node("a", SMALL, pods(1))), state=silent)) == State()
    assert noted(replace(snapshot(groups=[]), state=silent)) == silent
    assert [each.instance_id for each in noted(replace(snapshot(), state=silent)).interruptions] == ["i-a"]


def test_a_second_report_adds_nothing_and_a_day_later_it_is_forgotten():
    state = recorded(State(), [Interruption(1, "i-a", "t", ZONE)], now=1)
    assert recorded(state, [Interruption(90, "i-a", "t", ZONE)], now=90) == state != State()
    assert recorded(state, [], now=DAY + 1) == State()
