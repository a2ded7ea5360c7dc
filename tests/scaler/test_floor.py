"""An on-demand floor: groups with a minimum, in a pool that is otherwise spot."""

import dataclasses

import pytest
from msgspec.structs import replace

from eks_spot.controller.actions import Terminate
from eks_spot.model.notices import Cause
from eks_spot.model.state import Phase
from eks_spot.planner import Reason, plan
from eks_spot.sim import Simulation
from pulumi_eks_spot.pool_limits import PoolLimits
from tests.builders import BALANCED, EAGER, node, pod, pods, snapshot
from tests.scaler.doomed import DAY, STILL
from tests.scaler.limited import pooled
from tests.scaler.simulated import MINUTE, assert_tidy, homes, recorded, run_to, run_until, said

SPOT = pooled("p", PoolLimits(50), 4, 0.06, version=2)
FLOOR_NAME = "p-on-demand-4-a"
with_and_without_fallback = pytest.mark.parametrize("most", [50, 3])


def floor(most=50):
    return pooled("p", PoolLimits(50), 4, 0.19, market="on-demand", version=2, MinSize=2, MaxSize=most)


def full():
    return pods(3, cpu="1200m")


def simulated(*nodes, settings=EAGER, **rest):
    simulation = Simulation(snapshot(*nodes, groups=[SPOT], **rest), settings)
    loop = simulation.autoscaler_loop
    loop.cache_seconds, loop.cleans_up, loop.counts_others_requests = 60, True, False
    simulation.cloud.has_hooks = True
    return simulation


def sizes(simulation):
    """Of the floor's group, and of spot."""
    return tuple(len(simulation.cloud.groups[name].members) for name in (FLOOR_NAME, SPOT["name"]))


def assert_none_refused(simulation):
    assert simulation.cloud.termination_calls == simulation.cloud.terminated, said(simulation)


@pytest.mark.parametrize("settings", [EAGER, BALANCED], ids=["eager", "balanced"])
@pytest.mark.parametrize("held", [0, 1, 3])
def test_the_floor_stays_however_cheap_spot_is_and_however_little_it_holds(settings, held):
    of = floor()
    simulation = simulated(*(node(name, of, pods(held, cpu="1200m")) for name in "ab"), settings=settings)
    simulation.run(30 * MINUTE)
    assert (simulation.cloud.termination_calls, simulation.cloud.launched, simulation.kubernetes.evicted) == ([],) * 3
    assert [each.reason for each in plan(simulation.snapshot(), settings).kept] == [Reason.GROUP_MINIMUM] * 2


@pytest.mark.parametrize("settings", [EAGER, BALANCED], ids=["eager", "balanced"])
def test_pods_move_from_spot_onto_empty_floor_nodes_as_those_are_paid_for(settings):
    of = floor()
    simulation = simulated(node("a", of), node("b", of), node("s", SPOT, full()), settings=settings)
    simulation.run(20 * MINUTE)
    assert (sizes(simulation), simulation.cloud.launched) == ((2, 0), []), said(simulation)
    assert_tidy(simulation)


@pytest.mark.parametrize("held", [0, 3])
def test_only_the_fallback_nodes_above_the_floor_go(held):
    of = floor()
    simulation = simulated(*(node(name, of, pods(held, cpu="1200m")) for name in "abcd"))
    simulation.run(30 * MINUTE)
    assert sizes(simulation) == (2, 2 if held else 0), said(simulation)
    assert_none_refused(simulation)
    assert_tidy(simulation)


def test_pods_move_onto_the_empty_nodes_that_the_floor_keeps_while_the_group_is_still_above_it():
    of = floor()
    result = plan(snapshot(*(node(name, of) for name in "abc"), node("s", SPOT, full()), groups=[SPOT]), EAGER)
    assert result.cost_after == pytest.approx(2 * 0.19)


def test_no_more_nodes_run_dry_than_the_floor_lets_go():
    of = floor()
    nodes = (node(name, of, [pod(f"job-{name}", owner="Job")]) for name in "abc")
    simulation = simulated(*nodes, settings=dataclasses.replace(EAGER, avoid_surplus_nodes=False))
    simulation.run(3 * MINUTE)
    assert len(simulation.snapshot().state.drying) == 1


@with_and_without_fallback
@pytest.mark.parametrize("held", [0, 3])
def test_outdated_floor_nodes_are_rolled_within_their_group(most, held):
    of = floor(most)
    simulation = simulated(*(node(name, of, pods(held, cpu="1200m"), version=1) for name in "ab"), settings=BALANCED)
    run_until(simulation, lambda: sizes(simulation)[0] < 2 or len(simulation.cloud.terminated) == 2, minutes=30)
    simulation.run(5 * MINUTE)
    assert (sizes(simulation), len(simulation.cloud.launched)) == ((2, 0), 2), said(simulation)
    assert_none_refused(simulation)
    assert_tidy(simulation)


@with_and_without_fallback
@pytest.mark.parametrize("held", [0, 1, 3])
@pytest.mark.parametrize("doomed", ["a", "ab"])
def test_maintenance_at_the_minimum_ends_with_the_floor_and_nothing_more(most, held, doomed):
    of = floor(most)
    simulation = simulated(*(node(name, of, pods(held, cpu="1200m")) for name in "ab"))
    for name in doomed:
        simulation.cloud.tell(Cause.MAINTENANCE, f"i-{name}", 14 * DAY)
    simulation.run(30 * MINUTE)
    assert {f"i-{name}" for name in doomed} <= set(simulation.cloud.terminated)
    # With room in the group for only one replacement, a spot node stands in for the other.
    assert len(simulation.cloud.launched) == len(doomed) + ((most, held, doomed) == (3, 3, "ab"))
    assert sizes(simulation) == (2, 0), said(simulation)
    assert_none_refused(simulation)
    assert_tidy(simulation)


@with_and_without_fallback
def test_two_empty_nodes_go_at_once_from_a_group_that_is_one_above_its_minimum(most):
    of = floor(most)
    simulation = simulated(node("a", of), node("b", of), node("c", of, full()), settings=STILL)
    for name in "ab":
        simulation.cloud.tell(Cause.MAINTENANCE, f"i-{name}", 14 * DAY)
    simulation.run(5 * MINUTE)
    assert (sizes(simulation), len(simulation.cloud.terminated)) == ((2, 0), 2)
    assert_none_refused(simulation)


@with_and_without_fallback
@pytest.mark.parametrize("cause", [Cause.STOPPED, Cause.TERMINATED])
def test_a_machine_that_is_gone_at_the_minimum_ends_with_the_floor_and_nothing_more(most, cause):
    of = floor(most)
    simulation = simulated(*(node(name, of, full()) for name in "ab"), settings=STILL)
    ends = recorded(simulation, Terminate)
    simulation.cloud.tell(cause, "i-a", 0)
    simulation.run(2 * MINUTE)
    assert bool(ends) is (cause is Cause.TERMINATED)
    # Its group's health check ends a stopped instance, and launches another.
    simulation.cloud.reclaim("i-a")
    simulation.run(8 * MINUTE)
    assert (sizes(simulation), homes(simulation).total()) == ((2, 0), 6), said(simulation)
    assert_none_refused(simulation)
    assert_tidy(simulation)


def set_minimum(simulation, least):
    simulation.cloud.groups[FLOOR_NAME] = replace(simulation.cloud.groups[FLOOR_NAME], min_size=least)


def test_a_move_is_undone_before_it_evicts_if_its_source_has_become_part_of_the_floor():
    of = floor()
    simulation = simulated(*(node(name, of, full()) for name in "abc"))
    run_to(simulation, Phase.LAUNCHING)
    set_minimum(simulation, 3)
    simulation.run(5 * MINUTE)
    assert (sizes(simulation), simulation.kubernetes.evicted) == ((3, 0), []), said(simulation)
    assert_none_refused(simulation)
    assert_tidy(simulation)


def test_an_outdated_node_still_goes_if_its_group_is_at_its_minimum_by_then():
    of = floor()
    simulation = simulated(node("a", of, full(), version=1), node("b", of, full()), settings=STILL)
    run_to(simulation, Phase.DRAINING)
    set_minimum(simulation, 3)
    simulation.run(5 * MINUTE)
    assert (sizes(simulation), simulation.cloud.termination_calls) == ((3, 0), ["i-a"]), said(simulation)
    assert_tidy(simulation)


def test_a_move_that_is_undone_leaves_open_a_new_node_that_the_floor_needs():
    of = floor()
    simulation = simulated(node("a", of, full(), version=1), node("b", of, full()), settings=STILL)
    run_until(simulation, lambda: simulation.cloud.launched)
    set_minimum(simulation, 3)
    simulation.pause = "a release"
    simulation.run(3 * MINUTE)
    assert (sizes(simulation), simulation.cloud.termination_calls) == ((3, 0), []), said(simulation)
    assert_tidy(simulation)
