"""A workload's only replica gets its successor first, or keeps its node."""

import pytest
from msgspec.structs import replace

from eks_spot.controller.actions import Evict, Release
from eks_spot.model.pods import Owner
from eks_spot.planner import Reason, plan
from eks_spot.sim import Simulation
from tests.builders import BIG, CALM, EAGER, node, pod, pods, snapshot
from tests.scaler.objects import (
    HASH,
    ZONE_KEY,
    apart_from,
    budget_of,
    deployed_pod,
    deployment,
    in_shop,
    mounting,
    volume,
)
from tests.scaler.simulated import MINUTE, assert_tidy, homes, recorded, run_until, said

API = Owner("ReplicaSet", "shop", "api")
SINGLE = "eks-spot/single-replica"


def single(*objects, **spec):
    return snapshot(node("a", BIG, [deployed_pod(**spec)]), objects=[*deployment(), *objects])


def quota(hard, used):
    return in_shop("ResourceQuota", "team", status={"hard": hard, "used": used})


def in_mid_surge():
    simulation = Simulation(single(), EAGER)
    simulation.kubernetes.start_seconds = 2 * MINUTE
    run_until(simulation, lambda: len(simulation.kubernetes.pods) == 2)
    return simulation


def test_r04_no_workload_reaches_zero_ready_pods():
    cluster = snapshot(node("a", BIG, [deployed_pod(), *pods(2)]), node("b", BIG, in_group=False), objects=deployment())
    simulation = Simulation(cluster, EAGER)
    simulation.kubernetes.start_seconds = MINUTE
    simulation.run(10 * MINUTE)
    assert (homes(simulation), simulation.cost) == ({("api", "b"): 1, ("web", "b"): 2}, 0)
    assert_tidy(simulation)


@pytest.mark.parametrize(
    ("cluster", "named"),
    [
        (single(*deployment(strategy={"type": "Recreate"})), "Recreate"),
        (single(*deployment(strategy={"rollingUpdate": {"maxSurge": 0}})), "maxSurge: 0"),
        (single(*deployment(strategy={"rollingUpdate": {"maxSurge": "0%"}})), "maxSurge: 0"),
        (single(*volume("data"), volumes=mounting("data")), "one writer"),
        (single(*volume("data", mode="ReadWriteOncePod"), volumes=mounting("data")), "one writer"),
        (single(*deployment(status={"replicas": 1, "updatedReplicas": 0})), "rollout"),
        (single(quota({"pods": "1"}, {"pods": "1"})), "shop/team has too little pods"),
        (single(quota({"requests.cpu": "1"}, {"requests.cpu": "600m"})), "too little requests.cpu"),
        (single(in_shop("Service", "canary", spec={"selector": {HASH: "7d9f8"}})), "Service shop/canary"),
        (single(budget_of({HASH: "7d9f8"}, {}, allowed=1)), "budget shop/limit selects it"),
        (single(budget_of({"app": "api"}, {"maxUnavailable": 0})), "never allows"),
        (single(budget_of({"app": "api"}, {"minAvailable": 2}, desired=2)), "allows 0"),
        (single(annotations={SINGLE: "keep"}), "annotated"),
        (single(annotations={SINGLE: "surj"}), "=surj"),
        (single(ready=False), "0 of 1 replicas"),
        (snapshot(node("a", BIG, [pod("api", owner="StatefulSet")])), "only a Deployment's pod"),
    ],
)
def test_one_that_must_not_be_doubled_keeps_its_node_and_the_cause_is_named(cluster, named):
    result = plan(cluster, EAGER)
    assert result.moves == ()
    assert named in result.kept[0].detail


@pytest.mark.parametrize(
    "cluster",
    [
        single(*volume("data", mode="ReadWriteMany"), volumes=mounting("data")),
        single(quota({"requests.cpu": "1"}, {"requests.cpu": "500m"})),
        single(in_shop("Service", "api", spec={"selector": {"app": "api"}})),
        single(budget_of({"app": "api"}, {"minAvailable": 1})),
        single(**apart_from("api")),
    ],
)
def test_any_other_is_released_and_only_then_evicted(cluster):
    simulation = Simulation(cluster, EAGER)
    writes = recorded(simulation, Evict | Release)
    simulation.run(10 * MINUTE)
    assert ([type(write) for _, write in writes], simulation.cost) == ([Release, Evict], 0.04)
    assert_tidy(simulation)


def test_both_copies_must_fit_at_once():
    assert plan(single(**apart_from("api", ZONE_KEY)), EAGER).kept[0].reason is Reason.NO_ROOM


def test_the_successor_must_be_available_not_just_ready():
    simulation = Simulation(single(*deployment(min_ready_seconds=90)), EAGER)
    writes = recorded(simulation, Evict | Release)
    simulation.run(15 * MINUTE)
    assert writes[1][0] - writes[0][0] >= 90 + simulation.kubernetes.start_seconds


def test_single_replicas_start_side_by_side():
    apps = [f"app{number}" for number in range(5)]
    objects = [each for app in apps for each in deployment(app)]
    simulation = Simulation(
        snapshot(node("a", BIG, [deployed_pod(app, "100m") for app in apps]), objects=objects), EAGER
    )
    simulation.kubernetes.start_seconds = 2 * MINUTE
    simulation.run(5 * MINUTE)
    assert simulation.cost == 0.04


def test_a_setting_or_an_annotation_keeps_the_node_or_evicts_plainly():
    assert plan(single(), CALM).kept[0].reason is Reason.SINGLE_REPLICA
    assert plan(single(annotations={SINGLE: "Surge"}), CALM).moves
    simulation = Simulation(single(), EAGER.with_written([("single_replicas", "evict")], "{}"))
    writes = recorded(simulation, Evict | Release)
    simulation.run(10 * MINUTE)
    assert ([type(write) for _, write in writes], simulation.kubernetes.went_dark) == ([Evict], {API})


def test_a_successor_that_never_starts_is_the_one_that_goes():
    simulation = Simulation(single(), EAGER)
    simulation.kubernetes.start_seconds = 10**6
    simulation.run(18 * MINUTE)
    assert "Waiting for the successor of shop/api-1" in simulation.snapshot().state.node_backoffs["a"].why
    (survivor,) = simulation.kubernetes.pods.values()
    assert (survivor.name, survivor.labels[HASH], survivor.released) == ("api-1", "7d9f8", "")
    assert not simulation.kubernetes.went_dark


def test_a_released_pod_is_given_back_when_a_rollout_begins():
    simulation = in_mid_surge()
    simulation.kubernetes.workloads[API] = replace(simulation.kubernetes.workloads[API], updating=True)
    simulation.run(10)
    assert "is in a rollout" in said(simulation)
    assert homes(simulation) == {("api", "a"): 1}


def test_a_released_pod_does_not_outlive_its_deployment():
    simulation = in_mid_surge()
    del simulation.kubernetes.workloads[API]
    simulation.run(10)
    assert "shop/api-1" not in simulation.kubernetes.pods


def test_a_released_pod_is_swept_at_a_start_without_the_state():
    simulation = in_mid_surge()
    simulation.stored_state = ""
    simulation.restart_scaler()
    simulation.run(0.1)
    assert homes(simulation) == {("api", "a"): 1}


def test_a_successor_that_never_starts_leaves_no_other_pod_on_the_new_node():
    simulation = Simulation(snapshot(node("a", BIG, [deployed_pod(cpu="100m"), *pods(2)]), objects=deployment()), EAGER)
    simulation.kubernetes.start_seconds = 10**6
    simulation.run(15 * MINUTE)
    assert "Undid the move" in said(simulation)
    assert simulation.kubernetes.evicted == []
