"""What a drain waits for, and what stops it."""

from dataclasses import replace
from unittest.mock import Mock

import msgspec
import pytest

from eks_spot.controller.actions import Evict, MarkNode, Terminate
from eks_spot.kube import wire
from eks_spot.model import keys
from eks_spot.model.cluster import Mark
from eks_spot.model.errors import Unavailable
from eks_spot.model.pods import Owner
from eks_spot.model.state import Phase
from eks_spot.sim import Simulation
from eks_spot.writes import carry_out
from tests.builders import BIG, EAGER, SMALL, budget, controller, daemon_set, node, pod, pods, snapshot
from tests.scaler.objects import in_shop, mounting, volume
from tests.scaler.simulated import MINUTE, assert_tidy, homes, recorded, run_to, run_until, said

WEB = Owner("ReplicaSet", "shop", "web")


def stateful():
    held = [pod("db", owner="StatefulSet", volumes=mounting(claim)) for claim in ("one", "two")]
    objects = [*volume("one", attached_to="a"), *volume("two", attached_to="a"), daemon_set("storage", {})]
    return Simulation(snapshot(node("a", BIG, held), objects=objects), EAGER)


@pytest.mark.parametrize(("detach_seconds", "waited"), [(25, 25), (10**6, EAGER.volume_wait_seconds)])
def test_r16_a_node_is_terminated_once_its_volumes_have_detached_or_at_the_bound(detach_seconds, waited):
    simulation = stateful()
    simulation.kubernetes.detach_seconds, writes = detach_seconds, recorded(simulation)
    run_until(simulation, lambda: simulation.cloud.terminated, minutes=15)
    (last_eviction, _), (termination, _) = writes[-2:]
    assert termination - last_eviction - simulation.kubernetes.stop_seconds == pytest.approx(waited, abs=1)
    assert [each.owner.name for each in simulation.snapshot().cluster.pods_on("a")] == ["storage"]


@pytest.mark.parametrize(
    ("spec", "annotations", "waits"),
    [
        ({"type": "LoadBalancer"}, {}, True),
        ({"type": "NodePort"}, {}, True),
        ({"type": "LoadBalancer"}, {"service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip"}, False),
        ({}, {}, False),
    ],
)
def test_a_node_is_taken_out_of_load_balancers_once_it_is_empty_and_given_time(spec, annotations, waits):
    service = in_shop("Service", "front", annotations, spec=spec)
    simulation = Simulation(snapshot(node("a", BIG, pods(2)), objects=[service]), EAGER)
    writes = recorded(simulation, Evict | Terminate | MarkNode)
    simulation.run(15 * MINUTE)
    unlisted = [at for at, write in writes if isinstance(write, MarkNode) and Mark.UNLISTED in write.marks]
    last = {type(write): at for at, write in writes}
    assert len(unlisted) == waits
    assert all(last[Evict] < at <= last[Terminate] - EAGER.load_balancer_wait_seconds for at in unlisted)
    assert (last[Terminate] - last[Evict] > MINUTE) is waits
    assert_tidy(simulation)


def test_a_users_own_exclusion_from_load_balancers_is_left_as_it_is():
    theirs, service = {keys.NO_LOAD_BALANCERS_LABEL: "true"}, in_shop("Service", "front", spec={"type": "NodePort"})
    simulation = Simulation(snapshot(node("a", BIG, pods(2), labels=theirs), objects=[service]), EAGER)
    run_until(simulation, lambda: "Waiting for load balancers" in said(simulation))
    simulation.pause = ""
    simulation.run(10)
    assert simulation.kubernetes.nodes["a"].labels.items() >= theirs.items()


@pytest.mark.parametrize("restarts", [False, True])
def test_r06_a_drain_that_a_budget_stops_for_good_is_abandoned_at_the_limit(restarts):
    held = [*pods(4, cpu="100m"), pod("cart", "50m")]
    others = node("b", SMALL, pods(2, "cart", "50m"), in_group=False)
    simulation = Simulation(snapshot(node("a", BIG, held), others, objects=[budget("cart", 1)]), EAGER)
    run_to(simulation, Phase.DRAINING)
    sibling = simulation.kubernetes.pods["shop/cart-2"]
    simulation.kubernetes.pods[sibling.uid] = msgspec.structs.replace(sibling, ready=False)
    simulation.run(5 * MINUTE)
    if restarts:
        simulation.restart_scaler()
    simulation.run(7 * MINUTE)
    assert "shop/cart-1" in simulation.snapshot().state.node_backoffs["a"].why
    assert "shop/cart-budget" in simulation.snapshot().state.node_backoffs["a"].why
    assert homes(simulation)["cart", "a"] == 1
    assert_tidy(simulation)


def test_while_an_evicted_pod_stays_pending_no_move_starts():
    nodes = [node("a", BIG, pods(2)), node("b", BIG, pods(2, "api"))]
    simulation = Simulation(snapshot(*nodes, groups=[SMALL]), replace(EAGER, max_nodes_per_move=1))
    # Something that we cannot see, such as a webhook, gives the replacements a rule that no node meets.
    for owner, template in simulation.kubernetes.templates.items():
        huge = msgspec.structs.replace(template.pod_class, requests=template.pod_class.requests._replace(gpus=9))
        simulation.kubernetes.templates[owner] = msgspec.structs.replace(template, pod_class=huge)
    simulation.run(120 * MINUTE)
    assert (said(simulation).count("Starting a move"), len(simulation.kubernetes.evicted)) == (1, 1)
    assert "is Pending, and its workload was in the last move" in simulation.log[-1][1]
    simulation.kubernetes.scale(simulation.kubernetes.evicted[0].owner, 1)
    run_until(simulation, lambda: said(simulation).count("Starting a move") == 2)


def test_a_pod_is_not_evicted_if_the_replica_that_the_tick_counted_on_has_failed_since():
    simulation = Simulation(snapshot(node("a", BIG, pods(2))), EAGER)

    def fail_the_other(action):
        if isinstance(action, Evict):
            other = simulation.kubernetes.pods[action.witness]
            simulation.kubernetes.pods[other.uid] = msgspec.structs.replace(other, ready=False)

    simulation.intercept = fail_the_other
    simulation.run(5 * MINUTE)
    assert "Evicting" in said(simulation)
    assert simulation.kubernetes.evicted == []


def test_one_workloads_slow_start_does_not_hold_up_the_others():
    held = [each for app in ("a", "b", "c", "d") for each in pods(2, app, "100m")]
    simulation = Simulation(snapshot(node("a", BIG, held)), EAGER)
    simulation.kubernetes.start_seconds = 3 * MINUTE
    simulation.run(6 * MINUTE)
    assert simulation.cost == 0.04


@pytest.mark.parametrize("owner", ["Job", None])
def test_a_pod_of_an_allowed_kind_is_evicted_though_nothing_may_replace_it(owner):
    cluster = snapshot(node("a", BIG, [*pods(2), pod("report", owner=owner)]))
    simulation = Simulation(cluster, replace(EAGER, movable_kinds=("Job", "Pod")))
    simulation.run(10 * MINUTE)
    assert (len(simulation.kubernetes.evicted), simulation.cost) == (3, 0.04)


def test_every_node_and_pod_that_is_moved_gets_an_event_with_the_reason_and_the_saving():
    simulation = Simulation(snapshot(node("a", BIG, pods(2))), EAGER)
    simulation.run(10 * MINUTE)
    events = simulation.events.values()
    assert [(event.kind, event.name) for event in events] == [
        ("Node", "a"),
        ("Pod", "shop/web-1"),
        ("Pod", "shop/web-2"),
    ]
    assert all("replacing a with cheaper nodes (1 from small) saves $0.1200 an hour" in each.message for each in events)


@pytest.mark.parametrize(
    "spec",
    [{"owner": "Job", "annotations": {keys.SAFE_TO_EVICT: "false"}}, {"owner": None}],
    ids=["protected job", "no controller"],
)
def test_r14_a_pod_that_only_the_fresh_list_shows_stops_the_drain(spec):
    simulation = Simulation(snapshot(node("a", BIG, pods(2))), replace(EAGER, run_dry_seconds=0))
    (latecomer,) = snapshot(node("a", BIG, [pod("report", **spec)])).cluster.pods
    simulation.intercept = lambda action: (
        isinstance(action, Evict) and simulation.kubernetes.pods.update({latecomer.uid: latecomer})
    )
    simulation.run(10 * MINUTE)
    assert "a must stay, as shop/report-1" in said(simulation)
    assert (simulation.kubernetes.evicted, list(simulation.kubernetes.nodes)) == ([], ["a"])
    assert_tidy(simulation)


def test_r14_nothing_is_evicted_if_the_pods_cannot_be_listed():
    cordoned = msgspec.convert(node("a", BIG, unschedulable=True)["item"], wire.Node)
    api = Mock(**{"get.return_value": cordoned, "pages.side_effect": Unavailable("no answer")})
    with pytest.raises(Unavailable):
        carry_out(Evict("shop/web-1", "u", "a", frozenset("u")), api, None, None)
    api.create.assert_not_called()


def test_a_short_job_that_lands_before_the_cordon_only_delays_the_move():
    simulation = Simulation(snapshot(node("a", BIG, pods(2))), EAGER)
    run_to(simulation, Phase.LAUNCHING)
    (job,) = snapshot(node("a", BIG, [pod("report", owner="Job")])).cluster.pods
    simulation.kubernetes.pods[job.uid] = job
    simulation.run(2 * MINUTE)
    assert simulation.kubernetes.evicted == []
    simulation.kubernetes.forget(job.uid)
    simulation.run(3 * MINUTE)
    assert (simulation.cost, len(simulation.cloud.launched)) == (0.04, 1)


def test_a_pod_that_takes_longer_to_stop_than_the_drains_limit_does_not_end_the_move():
    others = [node(name, BIG, in_group=False) for name in "bc"]
    simulation = Simulation(snapshot(node("a", BIG, pods(2, "db", owner="StatefulSet")), *others), EAGER)
    vars(simulation.kubernetes).update(grace_seconds=30 * MINUTE, stop_seconds=11 * MINUTE)
    simulation.run(2 * MINUTE)
    assert all(Mark.AVOIDED in simulation.kubernetes.nodes[name].marks for name in "bc")
    simulation.run(25 * MINUTE)
    assert (simulation.cost, "Undoing" in said(simulation)) == (0, False)


def test_the_stateful_sets_of_one_operator_lose_one_pod_at_a_time_between_them():
    sets = [controller("StatefulSet", name, parent="search", replicas=2) for name in ("hot", "warm")]
    held = [each for name in ("hot", "warm") for each in pods(2, name, "100m", owner="StatefulSet")]
    simulation, ready = Simulation(snapshot(node("a", BIG, held), objects=sets), EAGER), []
    pods_now = simulation.kubernetes.pods.values()
    simulation.run(
        10 * MINUTE, until=lambda: ready.append(sum(each.ready and not each.terminating for each in pods_now))
    )
    assert (min(ready), simulation.cost) == (3, 0.04)


def test_a_new_node_that_is_discarded_is_taken_out_of_load_balancers_first():
    service = in_shop("Service", "front", spec={"type": "LoadBalancer"})
    simulation = Simulation(snapshot(node("a", BIG, pods(2)), objects=[service]), EAGER)
    run_to(simulation, Phase.CORDONING)
    simulation.pause = ""
    simulation.run(4 * MINUTE)
    assert Mark.UNLISTED in simulation.kubernetes.nodes["node-sim00001"].marks
    assert simulation.cloud.terminated == []
    simulation.run(3 * MINUTE)
    assert list(simulation.kubernetes.nodes) == ["a"]
