"""Interruptions while something else is amiss too."""

from collections import Counter
from unittest.mock import Mock

import pytest

from eks_spot.controller.actions import Evict, Expel, Outcome, ReadGroups, Resize, Terminate
from eks_spot.kube.api import NotFound, TryLater
from eks_spot.model.errors import Conflict, Unavailable
from eks_spot.model.notices import Cause
from eks_spot.writes import carry_out
from tests.builders import MEDIUM, budget, group, node, pod, pods, snapshot
from tests.scaler import apps
from tests.scaler.doomed import DAY, assert_replaced, cluster, full
from tests.scaler.simulated import MINUTE, recorded, run_until

ON_DEMAND = group("on-demand", "3920m", 0.19, market="on-demand")


def test_an_unreadable_setting_does_not_stop_a_drain():
    mistyped = group("mistyped", "3920m", 0.075, tags={"eks-spot/setting/volume_wait_seconds": "soon"})
    simulation = cluster(node("a", mistyped, pods(2)), node("b", mistyped, pods(2, "api")), groups=[mistyped])
    simulation.cloud.interrupt("i-a")
    simulation.run(3 * MINUTE)
    assert_replaced(simulation, nodes=1, launched=0)


@pytest.mark.parametrize(
    ("refusal", "outcome"),
    [
        (TryLater, Outcome.BYPASSED),
        (Unavailable, Outcome.BYPASSED),
        (NotFound, Outcome.SKIPPED),
        (Conflict, Outcome.SKIPPED),
    ],
)
def test_a_pod_is_deleted_whatever_refuses_its_eviction_unless_it_has_gone(monkeypatch, refusal, outcome):
    (held,) = snapshot(node("a", MEDIUM, pods(1))).cluster.pods
    monkeypatch.setattr("eks_spot.writes.get_pod", lambda *_: held)
    api = Mock(**{"create.side_effect": refusal("denied")})
    assert carry_out(Expel(held.key, held.uid, "no time"), api, None, None) is outcome
    assert api.delete.called is (outcome is Outcome.BYPASSED)


def test_a_young_nodes_own_group_replaces_it_if_no_other_will():
    simulation = cluster(node("a", MEDIUM, pods(2, cpu="1900m"), created="2026-03-01T23:55:00Z"))
    simulation.cloud.boot_seconds = 45
    simulation.cloud.interrupt("i-a")
    simulation.run(4 * MINUTE)
    assert_replaced(simulation, nodes=1)


def test_restarted_while_aws_is_throttled_it_still_tells_the_pods_in_time():
    simulation = full()
    simulation.cloud.interrupt("i-n0")
    simulation.run(5)
    simulation.faults.aws_throttles = lambda: True
    simulation.restart_scaler()
    simulation.run(130)
    assert (len(simulation.kubernetes.evicted), simulation.kubernetes.killed) == (3, [])


def test_pods_that_a_budget_holds_get_their_room_shortly_before_a_distant_deadline():
    simulation = cluster(node("a", MEDIUM, pods(2, cpu="1900m")), objects=[budget("web", 0)])
    simulation.cloud.tell(Cause.MAINTENANCE, "i-a", 30 * MINUTE)
    simulation.run(20 * MINUTE)
    assert not simulation.cloud.launched
    simulation.run(9 * MINUTE)
    assert (len(simulation.kubernetes.nodes), simulation.kubernetes.evicted) == (2, [])


def test_a_replacement_that_was_removed_unused_is_bought_once_more_and_aws_is_not_pestered_meanwhile():
    simulation, calls = full(1), Counter()
    simulation.intercept = lambda action: calls.update([type(action)]) or isinstance(action, Evict)
    simulation.cloud.tell(Cause.MAINTENANCE, "i-n0", 45 * MINUTE)
    simulation.run(16 * MINUTE)
    calls.clear()
    simulation.run(10 * MINUTE)
    assert (len(simulation.kubernetes.nodes), calls[ReadGroups] <= 21) == (1, True)
    simulation.run(18 * MINUTE)
    assert (len(simulation.kubernetes.nodes), len(simulation.cloud.launched)) == (2, 2)


def test_a_raise_that_aws_refuses_is_asked_of_another_group():
    simulation = full(groups=[MEDIUM, ON_DEMAND])
    simulation.intercept = lambda action: isinstance(action, Resize) and action.group == "medium"
    simulation.cloud.interrupt("i-n0")
    run_until(simulation, lambda: simulation.cloud.launched, minutes=0.5)


def test_a_group_whose_replacement_never_joins_is_backed_off():
    simulation = full(2)
    simulation.cloud.boot_seconds = DAY
    simulation.cloud.tell(Cause.MAINTENANCE, "i-n0", 14 * DAY)
    simulation.run(11 * MINUTE)
    assert "gave no Ready node" in simulation.snapshot().state.group_backoffs["medium"].why


def test_a_termination_on_its_way_is_not_taken_for_a_lost_raise():
    simulation = full(3)
    simulation.cloud.boot_seconds, late = 30, []

    def slow_termination(action):
        if isinstance(action, Terminate) and not late:
            late.append(action)
            simulation.cloud.interrupt("i-n1")
            simulation.clock.after(2, lambda: simulation.carry_out(action))
        return action in late

    simulation.intercept = slow_termination
    simulation.cloud.interrupt("i-n0")
    simulation.run(5 * MINUTE)
    assert_replaced(simulation, nodes=3, launched=2)


def test_the_wait_for_a_volume_begins_when_its_pod_has_gone():
    held, volumes = apps.stateful_set("db", ["us-east-1a"] * 2, "1")
    simulation = cluster(node("a", MEDIUM, held[:1]), node("b", MEDIUM, held[1:]), objects=volumes)
    kubernetes = simulation.kubernetes
    kubernetes.stop_seconds = 400
    kubernetes.attachments += [each for db in kubernetes.pods.values() for each in kubernetes.attachments_of(db)]
    simulation.cloud.tell(Cause.MAINTENANCE, "i-a", 14 * DAY)
    run_until(simulation, lambda: simulation.cloud.terminated)
    assert not kubernetes.cluster().undetached("a")


def test_no_termination_is_tried_on_a_node_that_opts_out():
    simulation = cluster(node("a", MEDIUM, annotations={"karpenter.sh/do-not-disrupt": "true"}))
    tries = recorded(simulation, Terminate)
    simulation.cloud.tell(Cause.MAINTENANCE, "i-a", 14 * DAY)
    simulation.run(3 * MINUTE)
    assert not tries


def test_a_released_pod_does_not_outlive_its_deployment():
    held, owners = apps.deployment("api", 1)
    simulation = cluster(node("a", MEDIUM, held), node("b", MEDIUM, pods(2)), objects=owners)
    simulation.cloud.tell(Cause.MAINTENANCE, "i-a", 14 * DAY)
    run_until(simulation, lambda: any(each.released for each in simulation.kubernetes.pods.values()))
    simulation.kubernetes.delete(simulation.kubernetes.fixed.deployments[0].id)
    run_until(simulation, lambda: simulation.cloud.terminated, minutes=1)


def test_a_repeat_of_a_maintenance_does_not_undo_its_calling_off():
    simulation = cluster(node("a", MEDIUM, [pod("job", owner="Job")]))
    simulation.cloud.tell(Cause.MAINTENANCE, "i-a", 30 * MINUTE)
    (first,) = simulation.queue
    simulation.run(20)
    simulation.cloud.tell(Cause.CALLED_OFF, "i-a")
    simulation.run(20)
    simulation.queue.append(first)
    simulation.run(20)
    assert not simulation.kubernetes.nodes["a"].cordoned
