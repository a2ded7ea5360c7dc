"""What the first node of a version must show, and what is taken back when a new instance dies."""

from dataclasses import replace

import pytest
from msgspec import structs

from eks_spot.model import keys
from eks_spot.model.selectors import Taint
from eks_spot.model.state import Interruption, Phase
from eks_spot.sim import Simulation
from tests.builders import group, node, pod, pods, snapshot
from tests.scaler.outdated import A, old, six_nodes
from tests.scaler.simulated import MINUTE, assert_tidy, run_to, run_until
from tests.scaler.test_roll import NEVER, OWN_TEMPLATES, QUICK, audited, behind, record, warnings

STARTING = Taint("node.cilium.io/agent-not-ready", "true")
GPU = group("gpu", "3920m", 0.3, gpus=1, version=2)


def joining_as(simulation, change):
    join = simulation.kubernetes.join
    simulation.kubernetes.join = lambda each: join(structs.replace(each, **change(each)))


def dying_in_boot(simulation):
    simulation.cloud._join = lambda instance: simulation.cloud.reclaim(instance.id)


def capacities(simulation):
    return [each.desired for each in simulation.cloud.groups.values()]


def move_of(simulation):
    return simulation.snapshot().state.move


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda each: {"allocatable": each.allocatable._replace(gpus=0)}, "offered no nvidia.com/gpu"),
        (lambda each: {"taints": (*each.taints, STARTING)}, f"still had the taint {STARTING.key}"),
        (lambda each: {"allocatable": each.allocatable._replace(cpu=1000)}, "offered less cpu"),
    ],
    ids=["no GPU", "a start-up taint", "too small"],
)
def test_a_first_node_that_is_ready_but_of_no_use_stops_the_roll(change, words):
    nodes = (old(name, GPU, [pod("ml", cpu="2", gpus=1)]) for name in "ab")
    simulation = audited(snapshot(*nodes, groups=[GPU]), QUICK)
    joining_as(simulation, change)
    simulation.run(8 * MINUTE)
    assert (len(simulation.cloud.launched), simulation.kubernetes.evicted, capacities(simulation)) == (1, [], [2])
    (event,) = warnings(simulation, "RollStopped")
    assert words in event.message
    assert_tidy(simulation)


def test_a_slow_driver_has_the_whole_launch_timeout():
    simulation = audited(snapshot(old("a"), groups=[A]))
    joining_as(simulation, lambda _: {"taints": (STARTING,)})
    simulation.run(6 * MINUTE)
    nodes = simulation.kubernetes.nodes
    lifted = tuple(taint for taint in nodes["node-sim00001"].taints if taint != STARTING)
    nodes["node-sim00001"] = structs.replace(nodes["node-sim00001"], taints=lifted)
    run_until(simulation, lambda: not behind(simulation))
    assert (len(simulation.cloud.launched), warnings(simulation, "RollStopped")) == (1, [])


def test_a_node_that_is_smaller_than_its_tags_say_serves_if_the_pods_fit():
    simulation = audited(snapshot(old("a"), groups=[A]), QUICK)
    joining_as(simulation, lambda each: {"allocatable": each.allocatable._replace(cpu=3900)})
    run_until(simulation, lambda: not behind(simulation))
    assert (record(simulation).proven, warnings(simulation, "RollStopped")) == (("lt-1 version 2",), [])


def test_a_first_instance_that_dies_in_boot_stops_the_roll_and_its_place_is_taken_back():
    simulation = audited(six_nodes(OWN_TEMPLATES), QUICK)
    dying_in_boot(simulation)
    simulation.run(5 * MINUTE)
    assert (len(simulation.cloud.launched), capacities(simulation)) == (2, [2, 2, 2])  # AWS refilled it once
    assert "no interruption on record" in record(simulation).stop.why


def test_one_interrupted_first_instance_stops_nothing_and_a_second_does():
    simulation = Simulation(six_nodes(), QUICK)
    simulation.cloud.boot_seconds = NEVER
    for stops in (False, True):
        run_until(simulation, lambda: record(simulation).trials)
        state = simulation.snapshot().state
        taken = Interruption(simulation.clock.now, state.roll.trials[0].instance_id, "any.type", "any-zone")
        simulation.stored_state = structs.replace(state, interruptions=(*state.interruptions, taken)).dump()
        simulation.cloud.reclaim(taken.instance_id)
        run_until(simulation, lambda: not move_of(simulation))
        assert (record(simulation).stopped, capacities(simulation)) == (stops, [2, 2, 2])


@pytest.mark.parametrize("forgotten", [False, True], ids=["paused", "its move is over"])
def test_a_first_instance_that_never_joins_stops_the_roll_though_its_move_was_given_up(forgotten):
    simulation = Simulation(six_nodes(), QUICK)
    simulation.cloud.boot_seconds = NEVER
    run_until(simulation, lambda: record(simulation).trials)
    simulation.pause = "lunch"
    if forgotten:
        simulation.stored_state = structs.replace(simulation.snapshot().state, move=None).dump()
    simulation.run(3 * MINUTE)
    assert (len(simulation.cloud.launched), record(simulation).stopped) == (1, True)


def consolidating():
    dear, cheap = group("dear", "3920m", 0.5), group("cheap", "3920m", 0.05)
    start = snapshot(node("a", dear, pods(3, cpu="1200m")), groups=[dear, cheap])
    simulation = Simulation(start, replace(QUICK, backoff_seconds=3600))
    run_until(simulation, lambda: move_of(simulation) and move_of(simulation).newcomers)
    return simulation


def test_any_move_takes_back_the_place_of_instances_that_keep_dying():
    simulation = consolidating()
    dying_in_boot(simulation)
    simulation.cloud.reclaim("i-sim00001")
    simulation.run(4 * MINUTE)
    assert (simulation.cloud.groups["cheap"].desired, move_of(simulation)) == (0, None)


@pytest.mark.parametrize("refill", [True, False], ids=["it died", "it was removed with its place"])
def test_what_others_have_asked_for_stays_when_a_new_instance_ends(refill):
    simulation = consolidating()
    simulation.cloud.choose_type, simulation.cloud.failure_message = lambda _: None, ""
    simulation.cloud.resize("cheap", 3)
    simulation.run(20)
    simulation.cloud.terminate("i-sim00001", refill=refill)
    run_to(simulation, Phase.UNDOING)
    run_until(simulation, lambda: not move_of(simulation))
    assert simulation.cloud.groups["cheap"].desired == 2


@pytest.mark.parametrize(("boot_seconds", "serves"), [(60, "spot"), (NEVER, "dear")])
def test_nodes_wait_for_a_time_while_their_own_group_is_changing_size(boot_seconds, serves):
    tags = {keys.POOL_TAG: "general"}
    spot = group("spot", "3920m", 0.075, version=2, tags=tags)
    dear = group("dear", "3920m", 0.192, version=2, market="on-demand", tags=tags)
    nodes = old("a", spot), old("b", spot), node("new", spot, pods(3, cpu="1200m"))
    simulation = Simulation(snapshot(*nodes, groups=[spot, dear]), QUICK)
    simulation.cloud.boot_seconds = boot_seconds
    simulation.cloud.resize("spot", 4)
    simulation.run(50)
    assert "spot is changing size" in simulation.log[-1][1]
    run_until(simulation, lambda: move_of(simulation), 3)
    assert [order.group for order in move_of(simulation).orders] == [serves]
