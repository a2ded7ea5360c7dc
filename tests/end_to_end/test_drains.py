"""Drains on the real scheduler, eviction API and attach/detach controller."""

import json
import time
from collections import Counter
from datetime import datetime

import pytest

from eks_spot.model import keys
from tests.builders import BIG, SMALL, files, group, node, pod
from tests.command import eks_spot_json
from tests.end_to_end.moves import (
    BUDGETS,
    PODS,
    App,
    History,
    budget,
    events_on,
    in_shop,
    marked_nodes,
    name_of,
    staying,
    version,
)
from tests.lab.light.lab import STATE
from tests.lab.light.machines import NODES
from tests.lab.workloads import is_ready, workload

pytestmark = pytest.mark.lab

ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"
LOAD_BALANCER_SECONDS = 6
ZONE_C = "us-east-1c"


def test_r06_a_drain_whose_budget_is_spent_for_good_is_undone(light_lab):
    cart = App("cart", 6, cpu="300m")
    nodes = [node("a", BIG, cart.pods[:5]), staying("b", SMALL, "1500m", others=cart.pods[5:])]
    lab = light_lab(files(*nodes, objects=[*cart.objects, budget("cart", maxUnavailable=1)]))
    pods = History(lab, PODS)

    # The move's new node does not come until the budget is spent.
    with lab.machines.lock:
        lab.start_scaler("--set", "drain_timeout_seconds=8")
        lab.wait_for("a move", lab.move)
        lab.plane.patch(f"{PODS}/cart-6/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
        lab.wait_for("the budget", lambda: not lab.plane.get(f"{BUDGETS}/cart-budget")["status"]["disruptionsAllowed"])
    lab.wait_for("the cordon", lambda: lab.nodes()["a"]["spec"].get("unschedulable"))
    lab.wait_for("the move to be undone", lambda: "Undid the move" in lab.log())
    lab.wait_for("the spare node to go", lambda: sorted(lab.nodes()) == ["a", "b"] and not marked_nodes(lab))

    (why,) = events_on(lab, lab.nodes()["a"], "MoveUndone")
    assert "shop/cart-budget allows 0 disruptions" in why
    assert f"Undid the move: {why}" in lab.log()
    assert json.loads(lab.plane.get(STATE)["data"][keys.STATE_KEY])["node_backoffs"]["a"]["why"] == why
    states = pods.states()
    assert all(state.keys() == states[0].keys() for state in states)
    assert not any("deletionTimestamp" in each["metadata"] for each in states[-1].values())
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "cart-1"}}
    assert lab.plane.api.post(f"{PODS}/cart-1/eviction", json=eviction, params={"dryRun": "All"}).status_code == 429


def zonal_volume(name):
    where = {"key": keys.EBS_ZONE_LABEL, "operator": "In", "values": [ZONE_C]}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [where]}]}},
    }
    return {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}


def stateful_set(name, replicas):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = workload(name, "500m", "256Mi", replicas)["spec"]
    spec["template"]["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    claims = [{"metadata": {"name": "data"}, "spec": claim}]
    return {"apiVersion": "apps/v1", **in_shop("StatefulSet", name, volumeClaimTemplates=claims, **spec)}


def attach(lab):
    """As a driver's attacher does. Its finalizer keeps a VolumeAttachment until the volume has been detached."""
    attachments = lab.plane.items(ATTACHMENTS)
    for each in attachments:
        path = f"{ATTACHMENTS}/{name_of(each)}"
        lab.plane.patch(path, {"metadata": {"finalizers": ["external-attacher/ebs-csi-aws-com"]}})
        lab.plane.patch(f"{path}/status", {"status": {"attached": True}})
    return attachments


def test_r16_an_instance_ends_only_after_its_volumes_and_load_balancers_have_let_go(light_lab):
    in_c = {"zone": ZONE_C, "labels": {keys.EBS_ZONE_LABEL: ZONE_C}}
    big_c, small_c = group("big-c", "7910m", 0.16, **in_c), group("small-c", "1930m", 0.05, **in_c)
    web, attaching = App("web", 2), {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
    balancer = in_shop("Service", "web", type="LoadBalancer", selector={"app": "web"}, ports=[{"port": 80}])
    lab = light_lab(
        files(
            node("stateful", big_c, annotations=attaching),
            node("stateless", BIG, web.pods),
            staying("roomy", BIG),
            groups=(SMALL, small_c),
            objects=[*web.objects, balancer, zonal_volume("vol-1"), zonal_volume("vol-2")],
        )
    )
    lab.plane.add(stateful_set("db", 2))
    lab.wait_for("the volumes", lambda: len(attach(lab)) == sum(map(is_ready, lab.pods("app=db"))) == 2)
    pods, nodes, ended = History(lab, PODS), History(lab, NODES), {}

    def note_the_end(call):
        if call.action == "TerminateInstanceInAutoScalingGroup":
            ended[call.query["InstanceId"].removeprefix("i-")] = time.time()

    lab.cloud.intercept = note_the_end
    lab.start_autoscaler()
    lab.start_scaler("--set", f"load_balancer_wait_seconds={LOAD_BALANCER_SECONDS}")
    lab.wait_for("the node without volumes to go", lambda: "stateless" not in lab.nodes())
    lab.wait_for("the scaler to wait", lambda: "to detach from stateful" in lab.log())
    attachments = lab.plane.items(ATTACHMENTS)
    assert [each["spec"]["nodeName"] for each in attachments] == ["stateful"] * 2
    lab.wait_for(
        "the detaching", lambda: all("deletionTimestamp" in x["metadata"] for x in lab.plane.items(ATTACHMENTS))
    )
    for each in attachments:
        assert "stateful" not in ended
        lab.plane.patch(f"{ATTACHMENTS}/{name_of(each)}", {"metadata": {"finalizers": None}})
    lab.wait_for("the node with volumes to go", lambda: "stateful" not in lab.nodes())
    lab.wait_until_settled()

    assert lab.went_dark() == []
    assert lab.cloud.added_by == Counter(scaler=1)
    zones = {name: each["metadata"]["labels"][keys.ZONE_LABEL] for name, each in lab.nodes().items()}
    assert [zones[each["spec"]["nodeName"]] for each in lab.pods("app=db")] == [ZONE_C] * 2
    at_first = pods.states()[0]
    for name in ("stateful", "stateless"):
        unlisted = next(each for each in nodes.of(name) if keys.NO_LOAD_BALANCERS_LABEL in each["metadata"]["labels"])
        held = [each for each in at_first.values() if each["spec"]["nodeName"] == name]
        versions = [each for pod in held for each in pods.of(name_of(pod)) if each["spec"].get("nodeName") == name]
        assert max(map(version, versions)) < version(unlisted)
        # By the API server's record, since a watch may be late.
        (write,) = (each for each in unlisted["metadata"]["managedFields"] if each["manager"] == keys.SCALER)
        assert ended[name] - datetime.fromisoformat(write["time"]).timestamp() >= LOAD_BALANCER_SECONDS
        for moved in (unlisted, *held):
            (message,) = events_on(lab, moved, "Consolidating")
            assert "cheaper nodes (1 from small-c) saves $0.2700 an hour" in message


def bare_pod(name, cpu, **spec):
    pod_spec = workload(name, cpu, "256Mi", **spec)["spec"]["template"]["spec"]
    return {"apiVersion": "v1", **in_shop("Pod", name, **pod_spec)}


def node_of(lab, name):
    return lab.wait_for(f"{name} to get a node", lambda: lab.plane.get(f"{PODS}/{name}")["spec"].get("nodeName"))


def test_pods_land_as_planned_under_most_allocated_and_a_node_that_runs_dry_reopens(light_lab, tmp_path):
    """The widest pod must take the middling room. The scheduler would put it on the fullest node and strand another."""
    apps = [App("wide", cpu="1600m"), App("pair", 2, cpu="1400m"), App("narrow", cpu="1000m")]
    pool = {"labels": {"pool": "batch"}, "taints": {"pool": "batch:NoSchedule"}}
    in_pool = {"nodeSelector": pool["labels"], "tolerations": [{"key": "pool", "operator": "Exists"}]}
    big_batch, small_batch = group("big-batch", "7910m", 0.16, **pool), group("small-batch", "1930m", 0.04, **pool)
    cluster = files(
        node("dear", BIG, [each for app in apps for each in app.pods]),
        staying("fullest", BIG, "5000m", "11Gi"),
        staying("middling", SMALL, "300m"),
        staying("tight", SMALL, "800m"),
        node("batch", big_batch, [pod("report", owner="Job", **in_pool)]),
        groups=(SMALL, small_batch),
        objects=[each for app in apps for each in app.objects],
    )
    lab = light_lab(cluster, scoring="MostAllocated")
    (move,) = eks_spot_json("plan", tmp_path / "snapshot", "--preset", "eager")["moves"]
    planned = Counter((key.removeprefix("shop/").rpartition("-")[0], name) for key, name in move["pods"].items())
    lab.plane.add(bare_pod("unsteered", "1600m"))
    assert (node_of(lab, "unsteered"), move["pods"]["shop/wide-1"]) == ("fullest", "middling")
    lab.plane.delete(f"{PODS}/unsteered?gracePeriodSeconds=0")

    lab.start_autoscaler()
    lab.start_scaler()
    lab.wait_for("the node to go", lambda: "dear" not in lab.nodes())
    landed = lab.pods("app in (wide, pair, narrow)")
    assert Counter((each["metadata"]["labels"]["app"], each["spec"]["nodeName"]) for each in landed) == planned

    def taints():
        return [each["key"] for each in lab.nodes()["batch"]["spec"]["taints"]]

    lab.wait_for("the Job's node to be closed", lambda: keys.CLOSED_TAINT in taints())
    lab.wait_for("its event", lambda: events_on(lab, lab.nodes()["batch"], "RunningDry"))
    pods = History(lab, PODS)
    lab.plane.add(bare_pod("latecomer", "500m", **in_pool))
    assert node_of(lab, "latecomer") == "batch"
    conditions = [each for seen in pods.of("latecomer") for each in seen["status"].get("conditions", [])]
    assert any(each.get("reason") == "Unschedulable" for each in conditions)
    assert taints() == ["pool"]
    assert is_ready(lab.plane.get(f"{PODS}/report-1"))
    assert not lab.cloud.added_by.total()
    assert lab.went_dark() == []
