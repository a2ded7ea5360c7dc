"""New pods are steered away from the nodes that a pool could do without."""

from dataclasses import replace

import pytest

from eks_spot.controller import attrition
from eks_spot.controller.actions import Replan
from eks_spot.model import keys
from eks_spot.model.cluster import Mark
from eks_spot.model.pods import Owner
from eks_spot.model.settings import Mode
from eks_spot.sim import Simulation
from tests.builders import BIG, CALM, EAGER, group, node, pod, pods, snapshot
from tests.scaler.objects import ZONE_KEY, apart_from, rather_apart_from, spread
from tests.scaler.simulated import MINUTE, homes

WEB = Owner("ReplicaSet", "shop", "web")
BARE = pod("bare", owner=None)
# With room for five more pods each.
STAYING = [node("a", BIG, [*[BARE] * 9, pod()]), node("b", BIG, [*[BARE] * 9, pod()])]
DEAR = group("dear", "7910m", 0.4)


def jobs(count):
    return pods(count, "report", owner="Job")


def started(*nodes, settings=CALM):
    simulation = Simulation(snapshot(*nodes, groups=[BIG]), settings)
    simulation.run(MINUTE)
    return simulation


def marked(simulation, mark=Mark.AVOIDED):
    return [name for name, each in simulation.kubernetes.nodes.items() if mark in each.marks]


def test_a_thin_node_with_a_job_gets_no_new_pod_and_goes_with_no_eviction():
    simulation = started(*STAYING, node("thin", BIG, jobs(1)))
    simulation.kubernetes.scale(WEB, 6)
    simulation.run(MINUTE)
    assert (marked(simulation), homes(simulation)["web", "thin"]) == (["thin"], 0)
    simulation.kubernetes.forget("shop/report-1")
    simulation.run(15 * MINUTE)
    assert (list(simulation.kubernetes.nodes), simulation.kubernetes.evicted) == (["a", "b"], [])


def test_it_takes_the_pods_that_fit_nowhere_else_and_is_then_let_off():
    simulation = started(*STAYING, node("thin", BIG, jobs(1)))
    simulation.kubernetes.scale(WEB, 15)
    simulation.run(5 * MINUTE)
    assert (homes(simulation)["web", "thin"], simulation.cloud.launched, marked(simulation)) == (3, [], [])


def test_once_let_off_it_is_not_avoided_again_at_once():
    simulation = started(*STAYING, node("thin", BIG, jobs(1)))
    for replicas in (15, 2):
        simulation.kubernetes.scale(WEB, replicas)
        simulation.run(MINUTE / 2)
        assert not marked(simulation)
    simulation.run(3 * MINUTE)
    assert marked(simulation) == ["thin"]


def test_it_stays_avoided_for_a_while_after_its_last_job():
    simulation = started(*STAYING, node("thin", BIG, [*jobs(1), pod()]))
    simulation.intercept = lambda action: isinstance(action, Replan)
    simulation.kubernetes.forget("shop/report-1")
    simulation.run(9 * MINUTE)
    assert marked(simulation) == ["thin"]
    simulation.run(12 * MINUTE)
    assert not marked(simulation)


def test_of_two_that_hold_as_much_the_dearer_is_avoided():
    assert marked(started(STAYING[0], node("cheap", BIG, jobs(2)), node("dear", DEAR, jobs(2)))) == ["dear"]


@pytest.mark.parametrize(
    ("thin", "settings"),
    [
        (node("thin", BIG, [BARE, *jobs(1)]), CALM),
        (node("thin", BIG, jobs(1), annotations={"karpenter.sh/do-not-disrupt": "true"}), CALM),
        (node("thin", group("floor", "7910m", 0.4, MinSize=1), jobs(1)), CALM),
        (node("thin", group("far", "7910m", 0.4, zone="us-east-1b"), jobs(1)), CALM),
        (node("thin", BIG, jobs(1)), replace(CALM, avoid_surplus_nodes=False)),
        (node("thin", BIG, jobs(1)), replace(CALM, keep_preferences=True)),
        (node("thin", BIG, jobs(1)), replace(CALM, mode=Mode.OBSERVE)),
    ],
    ids=["it would stay", "opted out", "a minimum", "the second zone", "off", "preferences are kept", "observe"],
)
def test_nothing_is_avoided(thin, settings):
    assert not marked(started(*STAYING, thin, settings=settings))


def test_two_nodes_stay_open():
    assert not marked(started(STAYING[0], node("thin", BIG, jobs(1))))


def surplus(*nodes, **rest):
    return list(attrition.avoided(snapshot(*nodes, **rest), EAGER, paused=False).avoided)


@pytest.mark.parametrize(
    ("owner", "rule", "left_open"),
    [
        ("Job", apart_from("mpi"), 4),
        ("Job", rather_apart_from("mpi"), 4),
        ("Job", spread("mpi"), 4),
        ("Job", spread("mpi", when="ScheduleAnyway"), 4),
        ("Job", apart_from("db"), 2),
        ("ReplicaSet", apart_from("mpi"), 4),
        ("ReplicaSet", rather_apart_from("mpi"), 2),
        ("ReplicaSet", spread("mpi"), 2),
    ],
)
def test_as_many_nodes_stay_open_as_a_workload_is_kept_apart_over(owner, rule, left_open):
    holding = [node(name, BIG, [pod("mpi", owner=owner, **rule), *jobs(1)]) for name in "abcd"]
    assert 6 - len(surplus(*holding, node("e", BIG, jobs(1)), node("f", BIG))) == left_open


def test_nodes_that_were_bought_for_waiting_replicas_are_no_surplus():
    replica = pod("mpi", owner="Job", **apart_from("mpi"))
    nodes = [node("a", BIG, [replica]), *(node(name, BIG) for name in "bcde")]
    assert (len(surplus(*nodes)), len(surplus(*nodes, pending=[replica] * 3))) == (3, 1)


@pytest.mark.parametrize("owner", ["Job", "ReplicaSet"])
@pytest.mark.parametrize("when", ["DoNotSchedule", "ScheduleAnyway"])
def test_each_zone_of_a_spread_keeps_an_open_node(owner, when):
    zones = {letter: group(letter, "7910m", 0.16, zone=f"us-east-1{letter}") for letter in "abc"}
    held = [pod(owner=owner, **spread("web", ZONE_KEY, when)), *jobs(1)]
    nodes = [node(f"{letter}{number}", of, held) for letter, of in zones.items() for number in (1, 2)]
    assert sorted(name[0] for name in surplus(*nodes)) == ["a", "b", "c"]


def test_a_pause_lifts_the_taint():
    simulation = started(*STAYING, node("thin", BIG, jobs(1)))
    simulation.pause = ""
    simulation.run(MINUTE)
    assert not marked(simulation)


def test_in_observe_a_taint_that_was_left_is_reported_and_hides_no_advice():
    simulation = started(*STAYING, node("thin", BIG, jobs(1)))
    simulation.settings = replace(CALM, mode=Mode.OBSERVE)
    simulation.run(MINUTE)
    _, status = simulation.log[-1]
    assert status.startswith("No move. Nodes kept: ")
    assert f"kubectl taint node thin {keys.AVOIDED_TAINT}-" in status


def test_no_node_of_its_pool_is_closed_to_run_dry_meanwhile():
    simulation = started(STAYING[0], node("some", BIG, jobs(3)), node("thin", BIG, jobs(1)), settings=EAGER)
    assert (marked(simulation), marked(simulation, Mark.CLOSED)) == (["thin"], [])


def test_a_node_that_is_held_as_headroom_stops_no_other_from_running_dry():
    held, roomy = node("held", group("small", "7910m", 0.1)), replace(EAGER, spare_cpu=7000)
    full = [node(name, BIG, [BARE] * 15) for name in "ab"]
    simulation = started(*full, held, node("dear", DEAR, jobs(9)), settings=roomy)
    simulation.run(2 * MINUTE)
    assert (marked(simulation, Mark.HELD), marked(simulation, Mark.CLOSED)) == (["held"], ["dear"])
