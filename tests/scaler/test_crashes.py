"""The scaler is killed before and after each write of a move, those of its own state included."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import pytest

from eks_spot.controller.actions import Evict, MarkNode, Release, Resize, Restore, Terminate
from eks_spot.model.cluster import Mark
from eks_spot.model.state import State
from eks_spot.sim import Simulation
from eks_spot.sim.faults import Fate
from tests.builders import BALANCED, BIG, MEDIUM, SMALL, group, node, pod, pods, snapshot
from tests.scaler.apps import deployment, load_balancer, stateful_set
from tests.scaler.audit import Audit, leftovers
from tests.scaler.simulated import MINUTE

# Longer than each of a move's time limits.
OUTAGE = 25 * MINUTE


def plain_replicas():
    return Simulation(snapshot(node("a", BIG, pods(3)), groups=[SMALL]), BALANCED)


def several_sources_and_destinations():
    dear, anchor = group("dear", "3920m", 0.2), partial(pod, cpu="900m", owner="StatefulSet")
    nodes = [
        node("a", dear, pods(2, "web", "900m")),
        node("b", dear, pods(2, "api", "900m")),
        node("c", SMALL, [anchor("db")]),
        node("d", SMALL, [anchor("queue")]),
    ]
    return Simulation(snapshot(*nodes, groups=[]), BALANCED)


def a_surge():
    held, objects = deployment("web", 1)
    return Simulation(snapshot(node("a", BIG, held), groups=[SMALL], objects=objects), BALANCED)


def volumes_and_a_load_balancer():
    held, objects = stateful_set("db")
    start = snapshot(node("a", BIG, held), groups=[SMALL], objects=[*objects, load_balancer("db")])
    simulation = Simulation(start, replace(BALANCED, load_balancer_wait_seconds=5))
    simulation.kubernetes.attachments += [
        attachment for each in start.cluster.pods for attachment in simulation.kubernetes.attachments_of(each)
    ]
    simulation.kubernetes.detach_seconds = 10
    return simulation


def a_launch_that_is_no_cheaper():
    mixed = group("mixed", "3920m", {"dear": 0.16, "cheap": 0.04})
    simulation = Simulation(snapshot(node("a", BIG, pods(3)), groups=[mixed]), replace(BALANCED, backoff_seconds=7200))
    simulation.cloud.choose_type = lambda _: "dear"
    return simulation


def a_surge_that_is_undone():
    held, objects = deployment("web", 1)
    nodes = node("a", BIG, held), node("b", SMALL, [pod("db", owner="StatefulSet")])
    settings = replace(BALANCED, drain_timeout_seconds=30, backoff_seconds=7200)
    return Simulation(snapshot(*nodes, groups=[], objects=objects), settings)


def a_node_that_runs_dry():
    start = snapshot(node("a", BIG, [*pods(2), pod("report", owner="Job")]), groups=[SMALL, MEDIUM])
    simulation = Simulation(start, BALANCED)
    simulation.clock.after(20, partial(simulation.kubernetes.forget, "shop/report-1"))
    return simulation


@dataclass(frozen=True)
class Case:
    build: Callable[[], Simulation]
    shows: tuple[type | Mark, ...]
    """What a run without a crash must write, or the case no longer tests what its name says."""
    removes: tuple[str, ...]
    start_seconds: float = 4


CASES = [
    Case(plain_replicas, (Resize, Evict, Terminate), ("a",)),
    Case(several_sources_and_destinations, (Resize, Mark.AVOIDED, Evict, Terminate), ("a", "b")),
    Case(a_surge, (Release, Evict, Terminate), ("a",)),
    Case(volumes_and_a_load_balancer, (Evict, Mark.UNLISTED, Terminate), ("a",)),
    Case(a_launch_that_is_no_cheaper, (Resize, Terminate), ()),
    Case(a_surge_that_is_undone, (Release, Restore), (), start_seconds=math.inf),
    Case(a_node_that_runs_dry, (Mark.CLOSED, Evict, Terminate), ("a",)),
]


def run(case, fatal_write=None, fate=Fate.DONE, outage=0):
    """Until the cluster is at rest after the move. Returns the simulation and the scaler's writes."""
    simulation, writes = case.build(), []
    simulation.kubernetes.start_seconds = case.start_seconds
    Audit(simulation)
    # Waits only add ticks in which nothing is written.
    simulation.cloud.boot_seconds = simulation.cloud.shutdown_seconds = simulation.kubernetes.stop_seconds = 2
    # Or the autoscaler would clear up what the scaler leaves.
    simulation.autoscaler.unneeded_seconds = math.inf

    def fate_of(write):
        writes.append(write)
        return fate if len(writes) - 1 == fatal_write else Fate.DONE

    def at_rest():
        state = simulation.state_map.last_saved
        over = state.last_move_ended_at and not state.move and not state.last_moved
        return over and not simulation.kubernetes.nodes.keys() & case.removes and not any(leftovers(simulation))

    simulation.faults.fate, simulation.faults.restart_seconds = fate_of, outage
    simulation.run(outage + 15 * MINUTE, until=at_rest)
    return simulation, writes


@cache
def clean_run(case):
    return run(case)


each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.build.__name__)


@each_case
def test_without_a_crash_the_move_is_what_its_name_says(case):
    simulation, writes = clean_run(case)
    marks = {mark for write in writes if isinstance(write, MarkNode) for mark in write.marks}
    assert {State, *case.shows} <= {*map(type, writes), *marks}
    assert len(simulation.state_map.last_saved.recent_starts) == 1
    assert list(leftovers(simulation)) == []


@each_case
@pytest.mark.parametrize("fate", [Fate.KILLED_BEFORE, Fate.KILLED_AFTER], ids=["before", "after"])
@pytest.mark.parametrize("outage", [0, OUTAGE], ids=["restart", "outage"])
def test_killed_around_any_write_it_resumes_or_undoes(case, fate, outage):
    clean, writes = clean_run(case)
    for number, write in enumerate(writes):
        simulation, written = run(case, number, fate, outage)
        where = f"killed at write {number}, {write}"
        assert written[number] == write, where
        assert list(leftovers(simulation)) == [], where
        assert not simulation.kubernetes.went_dark, where
        assert not any(each.cordoned for each in simulation.kubernetes.nodes.values()), where
        assert simulation.cost <= case.build().cost + 1e-9, where
        if not outage:
            assert simulation.cost == pytest.approx(clean.cost), where
            assert simulation.cloud.launched == clean.cloud.launched, where
            assert len(simulation.kubernetes.evicted) == len(clean.kubernetes.evicted), where
