from dataclasses import replace

import pytest

from eks_spot.model.state import Backoff, State
from eks_spot.planner import Reason, plan
from tests.builders import BALANCED, BIG, EAGER, LONG_AGO, NOW, budget, controller, group, node, pod, pods, snapshot
from tests.scaler.objects import budget_of, deployment, mounting, volume

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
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


@pytest.mark.parametrize(
    ("held", "objects", "name", "value"),
    [
        (pods(2, owner="CloneSet"), [], "movable_kinds", "cloneset"),
        (pods(2, owner=None), [], "movable_kinds", "Pod"),
        (pods(2, volumes=SCRATCH), [], "evict_local_data", "true"),
        (
            pods(2),
            [controller("ReplicaSet", "web", replicas=2, status={"updateRevision": "2"})],
            "move_during_rollouts",
            "true",
        ),
        (pods(8), [controller("ReplicaSet", "web", replicas=9)], "move_during_rollouts", "true"),
        (pods(2), [budget("web", allowed=0)], "wait_for_budgets", "true"),
        (pods(2, annotations={SAFE_TO_EVICT: "false"}), [], "ignore_opt_outs", "autoscaler"),
        (pods(2, annotations={DO_NOT_DISRUPT: "true"}), [], "ignore_opt_outs", "karpenter"),
        (pods(1), [], "single_replicas", "evict"),
    ],
)
def test_each_is_a_setting_for_the_cluster_or_for_one_pool(held, objects, name, value):
    def kept(settings, tag=None):
        tags = {f"eks-spot/setting/{name}": tag} if tag else {}
        return why_kept(snapshot(node("a", group("big", "8", 0.16, tags=tags), held), objects=objects), settings)

    assert kept(EAGER)
    assert kept(EAGER.with_written([(name, value)], "{}")) is None
    assert kept(EAGER, tag=value) is None
    assert kept(EAGER, tag="?")[0] is Reason.BAD_SETTING


@pytest.mark.parametrize(("duration", "keeps"), [("25h", True), ("23h59m", False), ("soon", True)])
def test_karpenters_annotation_may_be_a_time_from_the_pods_start(duration, keeps):
    held = pods(2, annotations={DO_NOT_DISRUPT: duration})
    for each in held:
        each["status"]["startTime"] = LONG_AGO
    assert bool(why_kept(snapshot(node("a", BIG, held)))) is keeps


@pytest.mark.parametrize(
    ("spec", "healthy", "keeps"),
    [({}, 1, False), ({}, 0, True), ({"unhealthyPodEvictionPolicy": "AlwaysAllow"}, 0, False)],
)
def test_a_broken_pod_may_go_when_the_eviction_api_would_let_it(spec, healthy, keeps):
    broken = pod(ready=False)
    broken["metadata"]["creationTimestamp"] = LONG_AGO
    elsewhere = node("b", BIG, pods(1), in_group=False)
    cluster = snapshot(node("a", BIG, [broken]), elsewhere, objects=[budget_of({"app": "web"}, spec, healthy=healthy)])
    assert (why_kept(cluster) or [None])[0] is (Reason.BUDGET if keeps else None)


def test_a_budget_whose_status_is_behind_its_spec_keeps_the_node():
    changed = budget("web", allowed=1)
    changed["metadata"]["generation"], changed["status"]["observedGeneration"] = 2, 1
    assert why_kept(snapshot(node("a", BIG, pods(2)), objects=[changed]))[0] is Reason.BUDGET


def test_pods_that_share_a_single_writer_volume_keep_their_node():
    cluster = snapshot(node("a", BIG, pods(2, volumes=mounting("data"))), objects=volume("data"))
    assert "shares the volume shop/data" in why_kept(cluster)[1]


def test_a_pod_that_only_its_own_pool_lets_go_keeps_the_node_that_it_is_moved_to():
    lenient = group("lenient", "8", 0.5, tags={"eks-spot/setting/evict_local_data": "true"})
    cluster = snapshot(node("first", lenient, pods(2, volumes=SCRATCH)), node("a", BIG, pods(2, "api")))
    result = plan(cluster, replace(EAGER, max_nodes_per_move=1))
    assert [move.remove for move in result.moves] == [("first",)]
    assert [(kept.node, kept.reason) for kept in result.kept] == [("a", Reason.LOCAL_DATA)]


@pytest.mark.parametrize(
    ("counts", "keeps"), [({"updatedReplicas": 1}, False), ({"updatedReplicas": 1, "currentReplicas": 1}, True)]
)
def test_a_stateful_set_is_in_a_rollout_while_a_pod_has_the_old_revision(counts, keeps):
    owner = controller(
        "StatefulSet", "web", replicas=2, status={"currentRevision": "1", "updateRevision": "2", **counts}
    )
    assert bool(why_kept(snapshot(node("a", BIG, pods(2, owner="StatefulSet")), objects=[owner]))) is keeps


def test_a_deployment_whose_change_has_yet_to_be_acted_on_keeps_the_node():
    objects = deployment("web", replicas=2, status={"observedGeneration": 1})
    objects[1]["metadata"]["generation"] = 2
    assert why_kept(snapshot(node("a", BIG, pods(2)), objects=objects))[0] is Reason.UNSETTLED


@pytest.mark.parametrize(
    ("annotations", "keeps"), [({DO_NOT_DISRUPT: "true"}, True), ({SAFE_TO_EVICT: "false"}, False)]
)
def test_a_daemon_sets_pod_opts_out_as_each_tool_would_let_it(annotations, keeps):
    held = [*pods(2), pod("agent", "10m", owner="DaemonSet", annotations=annotations)]
    assert bool(why_kept(snapshot(node("a", BIG, held)))) is keeps
