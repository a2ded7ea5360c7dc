"""Instances that never get a Node."""

from dataclasses import replace

import pytest

from eks_spot.model.settings import Mode
from eks_spot.sim import Simulation
from tests.builders import EAGER, node, pods, snapshot
from tests.scaler.monitored import SPOT, leader, scrape, tick
from tests.scaler.simulated import MINUTE

UNJOINED = 'unjoined_instances{market="spot",pool="general"}'


def watched(simulation, minutes, monitor=None, **rest):
    """The metric after each minute."""
    monitor, shown = monitor or leader(), []
    for _ in range(minutes):
        simulation.run(MINUTE)
        tick(monitor, simulation.snapshot(), **rest)
        shown.append(scrape(monitor)[UNJOINED])
    return shown


def scaling_up(boot_minutes):
    """Only the autoscaler acts."""
    simulation = Simulation(snapshot(groups=[SPOT], pending=pods(1)), replace(EAGER, mode=Mode.OBSERVE))
    simulation.cloud.boot_seconds = boot_minutes * MINUTE
    return simulation


def test_r37_an_instance_that_has_not_joined_in_ten_minutes_is_reported_once_with_likely_causes(caplog):
    assert watched(scaling_up(boot_minutes=13), minutes=14) == [0] * 10 + [1] * 3 + [0]
    (line,) = caplog.messages
    assert line.startswith("i-sim00001 of spot has not joined the cluster in ten minutes")
    assert all(cause in line for cause in ("access entry", "security group", "user data", "get-console-output"))


def test_one_that_is_only_slow_is_not(caplog):
    assert (max(watched(scaling_up(boot_minutes=9), minutes=12)), caplog.messages) == (0, [])


def test_a_read_that_has_grown_old_proves_nothing():
    simulation = scaling_up(boot_minutes=60)
    assert max(watched(simulation, minutes=12, groups_read_at=simulation.clock.now + MINUTE)) == 0


@pytest.mark.parametrize("ending", [True, False])
def test_one_that_has_joined_is_not_reported_when_its_node_is_deleted(ending):
    simulation, monitor = Simulation(snapshot(node("a", SPOT), groups=()), replace(EAGER, mode=Mode.OBSERVE)), leader()
    tick(monitor, simulation.snapshot())
    simulation.cloud.shutdown_seconds = 60 * MINUTE
    if ending:
        simulation.cloud.terminate("i-a")
    simulation.kubernetes.lose("i-a")
    assert max(watched(simulation, 12, monitor)) == 0
