"""Running a simulation, and looking at what came of it."""

from collections import Counter

from eks_spot.controller.actions import Evict, Terminate
from eks_spot.model.cluster import Mark

MINUTE = 60


def said(simulation):
    return "\n".join(status for _, status in simulation.log)


def run_until(simulation, condition, minutes=10):
    simulation.run(minutes * MINUTE, until=condition)
    assert condition(), said(simulation)


def run_to(simulation, phase):
    run_until(simulation, lambda: (move := simulation.snapshot().state.move) and move.phase is phase)


def recorded(simulation, kinds=Evict | Terminate):
    """A list that fills with the time of each such action, and the action."""
    found = []
    simulation.intercept = lambda action: isinstance(action, kinds) and found.append((simulation.clock.now, action))
    return found


def homes(simulation):
    """How many pods of each app each node has."""
    pods = simulation.kubernetes.pods.values()
    return Counter((pod.labels["app"], pod.node) for pod in pods if pod.needs_a_home)


def assert_tidy(simulation):
    end = simulation.snapshot()
    assert end.state.move is None
    for each in end.cluster.nodes:
        assert each.marks == ({Mark.AVOIDED} if each.name in end.state.avoided else set())
        assert not each.cordoned
    assert not any(each.released for each in end.cluster.pods)
    assert all(each.desired == len(each.instances) for each in end.groups)
    assert len(set(simulation.cloud.terminated)) == len(simulation.cloud.terminated)
    assert not end.cluster.pending_pods
    assert not simulation.kubernetes.went_dark
