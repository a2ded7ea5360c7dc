"""One launch finds out which type a spot group gives now."""

from dataclasses import replace

import pytest
from msgspec.structs import replace as changed

from eks_spot.controller import memory
from eks_spot.controller.undo import spare_newcomers
from eks_spot.model.settings import Mode
from eks_spot.model.state import Launch, Phase, State
from eks_spot.sim import Simulation
from tests.builders import CALM, EAGER, NOW, group, node, pods, snapshot
from tests.scaler.simulated import MINUTE, assert_tidy, run_to, said

HOUR = 60 * MINUTE
USED = group("used", "3920m", 0.10)
TYPES = {"cheap": 0.05, "dear": 0.12, "dearer": 0.13}


def simulation_of(launches="cheap", settings=EAGER, nodes=6, **fields):
    """The other group counts as its median type, so no move goes there."""
    full = (node(f"n{number}", USED, pods(2, cpu="1800m")) for number in range(nodes))
    simulation = Simulation(snapshot(*full, groups=[USED, group("other", "3920m", TYPES, **fields)]), settings)
    simulation.cloud.choose_type = lambda asked: launches if asked.name == "other" else asked.types[0]
    return simulation


def test_a_group_that_turns_out_cheap_is_then_moved_to():
    simulation = simulation_of()
    simulation.run(14 * MINUTE)
    assert not simulation.cloud.launched
    simulation.run(20 * MINUTE)
    assert simulation.cost == pytest.approx(0.3)
    assert "Probing other with one launch" in said(simulation)
    assert_tidy(simulation)


def test_one_that_turns_out_dear_disturbs_nothing_and_is_left_for_a_while():
    simulation = simulation_of("dear", replace(EAGER, probe_after_seconds=HOUR / 2))
    simulation.run(HOUR)
    assert len(simulation.cloud.launched) == len(simulation.cloud.terminated) == 1
    assert (simulation.kubernetes.evicted, simulation.snapshot().state.group_backoffs) == ([], {})
    simulation.run(10 * MINUTE)
    assert (len(simulation.cloud.launched), simulation.cost) == (2, pytest.approx(0.6))
    assert_tidy(simulation)


@pytest.mark.parametrize(
    "case",
    [
        {"settings": CALM},
        {"settings": replace(EAGER, mode=Mode.OBSERVE)},
        {"settings": replace(EAGER, launches_unprotected=False), "NewInstancesProtectedFromScaleIn": False},
        {"settings": replace(EAGER, probe_after_seconds=0)},
        {"tags": {"eks-spot/priority": "-1"}},
        {"MaxSize": 0},
        {"nodes": 2},
        {"taints": {"ci": "true:NoSchedule"}},
    ],
    ids=["calm", "observe", "unprotected", "off", "less wanted", "full", "little to gain", "for other pods"],
)
def test_no_probe(case):
    simulation = simulation_of(**case)
    simulation.run(20 * MINUTE)
    assert not simulation.cloud.launched


@pytest.mark.parametrize("phase", [Phase.LAUNCHING, Phase.UNDOING])
@pytest.mark.parametrize("paused", [False, True])
def test_a_restart_or_a_pause_leaves_no_instance_behind(phase, paused):
    simulation = simulation_of("dear")
    simulation.run(14 * MINUTE)
    run_to(simulation, phase)
    simulation.restart_scaler()
    simulation.pause = "" if paused else None
    simulation.run(8 * MINUTE)
    assert simulation.cost == pytest.approx(0.6)
    assert_tidy(simulation)


@pytest.mark.parametrize("unschedulable", [False, True])
def test_its_node_is_only_given_up_for_a_pod_that_has_found_no_other(unschedulable):
    simulation = simulation_of("dear")
    simulation.run(14 * MINUTE)
    run_to(simulation, Phase.UNDOING)
    new = simulation.kubernetes.create(next(iter(simulation.kubernetes.pods.values())))
    simulation.kubernetes.pods[new.uid] = changed(new, unschedulable=unschedulable)
    seen = simulation.snapshot()
    assert len(spare_newcomers(seen.state.move, seen)) == (0 if unschedulable else 1)


def test_a_probe_that_cannot_launch_is_withdrawn():
    simulation = simulation_of(None)
    simulation.run(20 * MINUTE)
    assert list(simulation.snapshot().state.group_backoffs) == ["other"]
    assert_tidy(simulation)


def test_a_launch_supersedes_those_of_over_an_hour_before():
    start, now = snapshot(groups=[group("other", "3920m", TYPES)]), NOW.timestamp()
    launches = Launch(now - 2 * HOUR, "i-1", "dearer"), Launch(now - MINUTE, "i-2", "dear"), Launch(now, "i-3", "cheap")
    state = memory.refreshed(start.with_state(changed(State(), launches={"other": launches})))
    assert state.recent_types("other") == ["dear", "cheap"]
