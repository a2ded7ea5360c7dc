"""New pods are steered away from the nodes that a pool could do without."""

from dataclasses import replace

import pytest

from eks_spot.model.cluster import Mark
from eks_spot.model.pods import Owner
from eks_spot.model.settings import Mode
from eks_spot.sim import Simulation
from tests.builders import BIG, CALM, EAGER, group, node, pod, pods, snapshot
from tests.scaler.simulated import MINUTE, homes

WEB = Owner("ReplicaSet", "shop", "web")
BARE = pod("bare", owner=None)


def jobs(count):
    return pods(count, "report", owner="Job")


def started(*nodes, settings=CALM):
    simulation = Simulation(snapshot(*nodes, groups=[BIG]), settings)
    simulation.run(MINUTE)
    return simulation


def marked(simulation, mark=Mark.AVOIDED):
    return [name for name, each in simulation.kubernetes.nodes.items() if mark in each.marks]


def test_a_thin_node_with_a_job_gets_no_new_pod_and_goes_with_no_eviction():
    simulation = started(node("full", BIG, [*jobs(6), *pods(2)]), node("thin", BIG, jobs(1)))
    simulation.kubernetes.scale(WEB, 6)
    simulation.run(MINUTE)
    assert (marked(simulation), homes(simulation)["web", "full"]) == (["thin"], 6)
    simulation.kubernetes.forget("shop/report-7")
    simulation.run(15 * MINUTE)
    assert (list(simulation.kubernetes.nodes), simulation.kubernetes.evicted) == (["full"], [])


def test_it_takes_the_pods_that_fit_nowhere_else_and_is_then_let_off():
    simulation = started(node("full", BIG, [*jobs(6), *pods(2)]), node("thin", BIG, jobs(1)))
    simulation.kubernetes.scale(WEB, 12)
    simulation.run(5 * MINUTE)
    assert (homes(simulation)["web", "thin"], simulation.cloud.launched, marked(simulation)) == (3, [], [])


def test_of_two_that_hold_as_much_the_dearer_is_avoided():
    dear = group("dear", "7910m", 0.4)
    assert marked(started(node("a", BIG, jobs(2)), node("b", dear, jobs(2)))) == ["b"]


@pytest.mark.parametrize(
    ("thin", "settings"),
    [
        (node("thin", BIG, [BARE]), CALM),
        (node("thin", BIG, jobs(1), annotations={"karpenter.sh/do-not-disrupt": "true"}), CALM),
        (node("thin", BIG, jobs(1)), replace(CALM, avoid_surplus_nodes=False)),
        (node("thin", BIG, jobs(1)), replace(CALM, keep_preferences=True)),
        (node("thin", BIG, jobs(1)), replace(CALM, mode=Mode.OBSERVE)),
    ],
    ids=["no Job", "opted out", "off", "preferences are kept", "observe"],
)
def test_nothing_is_avoided(thin, settings):
    assert not marked(started(node("full", BIG, [BARE] * 8), thin, settings=settings))


def test_a_groups_minimum_is_not_avoided():
    floor = group("floor", "7910m", 0.4, MinSize=1)
    assert marked(started(node("full", BIG, [BARE] * 8), node("a", floor), node("b", floor, jobs(1)))) == ["a"]


def test_a_pause_lifts_the_taint():
    simulation = started(node("full", BIG, jobs(8)), node("thin", BIG, jobs(1)))
    assert marked(simulation) == ["thin"]
    simulation.pause = ""
    simulation.run(MINUTE)
    assert not marked(simulation)


def test_no_other_node_is_closed_to_run_dry_which_would_send_pods_to_the_avoided_one():
    simulation = started(node("some", BIG, jobs(3)), node("thin", BIG, jobs(1)), settings=EAGER)
    assert "some" not in marked(simulation, Mark.CLOSED)
    assert "thin" in marked(simulation, Mark.CLOSED) + marked(simulation)
