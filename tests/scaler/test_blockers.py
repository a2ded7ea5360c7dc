from dataclasses import replace

import pytest

from eks_spot.model.state import Backoff, State
from eks_spot.planner import Reason, plan
from tests.builders import BALANCED, BIG, EAGER, NOW, budget, controller, group, node, pod, pods, snapshot

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def why_kept(cluster, settings=EAGER):
    return next(((kept.reason, kept.detail) for kept in plan(cluster, settings).kept if kept.node == "a"), None)


@pytest.mark.parametrize(
    ("spec", "reason", "named"),
    [
        ({"owner": None}, Reason.NOT_REPLICATED, "no controller"),
        ({"owner": "Job"}, Reason.RUNNING_DRY, "Job"),
        ({"owner": "Workflow"}, Reason.NOT_REPLICATED, "Workflow"),
        ({"annotations": {SAFE_TO_EVICT: "false"}}, Reason.OPTED_OUT, "safe-to-evict=false"),
        ({"annotations": {SAFE_TO_EVICT: "on-completion"}}, Reason.OPTED_OUT, "on-completion"),
        ({"annotations": {"karpenter.sh/do-not-disrupt": "30m"}}, Reason.OPTED_OUT, "do-not-disrupt"),
        ({"ready": False}, Reason.UNSETTLED, "0 of 2 replicas"),
        ({"volumes": SCRATCH}, Reason.LOCAL_DATA, "scratch"),
        ({"volumes": [{"name": "logs", "hostPath": {"path": "/"}}]}, Reason.LOCAL_DATA, "logs"),
        ({"volumes": [{"name": "db", "persistentVolumeClaim": {"claimName": "db"}}]}, Reason.UNJUDGED_RULE, "db"),
        ({"volumes": [{"name": "new", "kindOfTheFuture": {}}]}, Reason.UNJUDGED_RULE, "kind, new"),
        ({"schedulerName": "volcano"}, Reason.UNJUDGED_RULE, "volcano"),
        ({"resourceClaims": [{"name": "gpu"}]}, Reason.UNJUDGED_RULE, "claims"),
        ({"tolerations": [{"operator": "Exists"}]}, Reason.UNJUDGED_RULE, "straight back"),
    ],
)
def test_a_pod_keeps_its_node(spec, reason, named):
    found, detail = why_kept(snapshot(node("a", BIG, pods(2, **spec))))
    assert found is reason
    assert named in detail


@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"owner": "StatefulSet"},
        {"volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}, {"name": "token", "projected": {}}]},
        {"volumes": SCRATCH, "annotations": {SAFE_TO_EVICT: "true"}},
        {"volumes": SCRATCH, "annotations": {f"{SAFE_TO_EVICT}-local-volumes": "other, scratch"}},
        {"topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}]},
    ],
)
def test_an_ordinary_pod_does_not(spec):
    assert why_kept(snapshot(node("a", BIG, pods(2, **spec)))) is None


def test_a_finished_job_keeps_nothing():
    done = {**pod("report", owner="Job"), "status": {"phase": "Succeeded"}}
    assert why_kept(snapshot(node("a", BIG, [*pods(2), done]))) is None


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([budget("web", allowed=0)], Reason.BUDGET),
        ([budget("web", 1), budget("web", 1, name="second")], Reason.BUDGET),
        ([controller("ReplicaSet", "web", replicas=3)], Reason.UNSETTLED),
        ([controller("ReplicaSet", name, parent="web", replicas=2) for name in ("web", "next")], Reason.UNSETTLED),
        ([controller("ReplicaSet", "web", replicas=2, status={"updateRevision": "2"})], Reason.UNSETTLED),
        ([controller("ReplicaSet", "web", replicas=2, template={"spec": {"nodeName": "a"}})], Reason.UNJUDGED_RULE),
    ],
)
def test_a_workload_keeps_the_node(objects, reason):
    assert why_kept(snapshot(node("a", BIG, pods(2)), objects=objects))[0] is reason


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"unschedulable": True}, Reason.CORDONED),
        ({"ready": False}, Reason.NOT_READY),
        ({"labels": {"eks-spot/system": "true"}}, Reason.SYSTEM_NODE),
        ({"annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}}, Reason.OPTED_OUT),
        ({"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}, Reason.LEAVING),
        ({"created": NOW.isoformat()}, Reason.TOO_YOUNG),
    ],
)
def test_the_node_itself_stays(fields, reason):
    assert why_kept(snapshot(node("a", BIG, pods(2), **fields)), BALANCED)[0] is reason


@pytest.mark.parametrize(
    ("of", "reason"),
    [
        (group("big", "8", None), Reason.NO_PRICE),
        (group("big", "8", 0.16, MixedInstancesPolicy=None), Reason.NO_PRICE),
        (group("big", "8", 0.16, MinSize=1), Reason.GROUP_MINIMUM),
        (group("big", "8", 0.16, AvailabilityZones=["us-east-1a", "us-east-1b"]), Reason.ZONE_REBALANCING),
    ],
)
def test_its_group_keeps_the_node(of, reason):
    assert why_kept(snapshot(node("a", of, pods(2))))[0] is reason


def test_the_state_keeps_the_node_until_it_runs_out():
    cluster, now = snapshot(node("a", BIG, pods(2))), NOW.timestamp()
    for left, cooling, backed_off in [(1, Reason.COOLDOWN, Reason.BACKED_OFF), (0, None, None)]:
        states = [
            State(cooldowns={"ReplicaSet shop/web": now + left}),
            State(node_backoffs={"a": Backoff(now + left, 1, "")}),
        ]
        assert [(why_kept(replace(cluster, state=state)) or [None])[0] for state in states] == [cooling, backed_off]
