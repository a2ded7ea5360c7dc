"""Simulated clusters to take nodes from."""

from dataclasses import replace

from eks_spot.sim import Simulation
from tests.builders import EAGER, MEDIUM, node, pods, snapshot
from tests.scaler.simulated import MINUTE, assert_tidy, said

DAY = 24 * 60 * MINUTE
# No move is worth it, so whatever happens is the interruption's doing.
STILL = replace(EAGER, min_saving_usd_per_hour=100)


def cluster(*nodes, settings=STILL, groups=(MEDIUM,), **rest):
    simulation = Simulation(snapshot(*nodes, groups=groups, **rest), settings)
    simulation.autoscaler_loop.cache_seconds, simulation.cloud.has_hooks = 60, True
    return simulation


def full(count=5, of=MEDIUM, **rest):
    return cluster(*(node(f"n{number}", of, pods(3, cpu="1200m")) for number in range(count)), **rest)


def assert_replaced(simulation, nodes, launched=1):
    assert (len(simulation.kubernetes.nodes), len(simulation.cloud.launched)) == (nodes, launched), said(simulation)
    assert not simulation.kubernetes.killed
    assert_tidy(simulation)
