"""The placement rules and priorities, on pools and an autoscaler that a second stack adds to a first one's cluster."""

import json
import time
from collections import Counter

import pytest

from pulumi_eks_spot import placement
from tests.end_to_end.conftest import started_lab
from tests.lab.workloads import DEPLOYMENTS, JOBS, PODS, is_ready, job, workload

pytestmark = pytest.mark.lab

ZONE, MARKET = "topology.kubernetes.io/zone", "eks-spot/capacity-type"
CLUSTER = """
import pulumi
from pulumi_eks_spot import SpotCluster

cluster = SpotCluster("lab", kubernetes_version="1.35", general_pool=False, autoscaler=False)
pulumi.export("name", cluster.cluster_name)
pulumi.export("subnets", [subnet.id for subnet in cluster.network.private_subnets.values()])
pulumi.export("group", cluster.security_group_id)
pulumi.export("maxNodes", 30)
"""
POOLS = """
import pulumi
from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, ScalerSettings, SpotNodePool

first = pulumi.StackReference("organization/eks-spot/lab")
cluster = ExistingCluster(
    "lab",
    cluster=first.require_output("name"),
    subnet_ids=first.require_output("subnets"),
    security_group_ids=[first.require_output("group")],
    zones=["us-east-1a", "us-east-1b", "us-east-1c"],
)
SpotNodePool("general", cluster=cluster, sizes=["4x16", "16x64"], max_nodes=first.require_output("maxNodes"))
for name, size, label, priority in [("one", "2x8", "A", 10), ("two", "2x8", "B", 50), ("three", "8x32", "A", 50)]:
    SpotNodePool(
        name,
        cluster=cluster,
        sizes=size,
        on_demand_fallback=False,
        labels={"team": label},
        taints={"team": "NoSchedule"},
        priority=priority,
    )
ClusterAutoscaler(
    "autoscaler",
    cluster=cluster,
    scaler=ScalerSettings(mode="on", preset="eager", image="scaler:1", interruption_queue=False),
    priorities={-10: ["^group-1-"], -5: ["^group-[23]-"]},
    flags={
        "scale-down-unneeded-time": "10s",
        "scale-down-delay-after-add": "0s",
        "unremovable-node-recheck-timeout": "5s",
    },
)
"""


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with started_lab(tmp_path_factory.mktemp("placement")) as lab:
        lab.stack.write(CLUSTER)
        lab.stack.up()
        lab.first_stack = json.loads(lab.stack.pulumi("stack", "output", "--json"))
        lab.stack.pulumi("stack", "init", "pools")
        lab.stack.write(POOLS)
        lab.stack.up()
        lab.wait_for("a live ranking", lambda: "Published new priorities" in lab.processes.logs("scaler-*"))
        yield lab
        assert lab.complaints() == []


@pytest.fixture
def lab(deployed):
    """Each test starts with no node but the system nodes."""
    deployed.wait_for("the last test's nodes to go", lambda: not deployed.group_nodes())
    deployed.cloud.auto_scaling.launches.clear()
    deployed.cloud.auto_scaling.raises.clear()
    yield deployed
    for collection in (DEPLOYMENTS, JOBS):
        deployed.plane.delete(f"{collection}?propagationPolicy=Background")


def run(lab, where, name, count, cpu="100m"):
    lab.plane.create(JOBS, where.apply(job(name, cpu, count)))
    lab.wait_for_ready(name, count)
    return homes(lab, name)


def homes(lab, name, label="kubernetes.io/hostname"):
    """How many of the app's pods each value of a node's label has."""
    labels = {node["metadata"]["name"]: node["metadata"]["labels"] for node in lab.plane.items("/api/v1/nodes")}
    pods = filter(is_ready, lab.plane.items(PODS, labelSelector=f"app={name}"))
    return Counter(labels[pod["spec"]["nodeName"]][label] for pod in pods)


def test_twenty_heavy_pods_get_twenty_nodes_at_once_which_go_when_the_pods_finish(lab):
    # Two would fit on the small shape, and eight on the large one.
    heavy = placement.one_per_node({"app": "heavy"}).apply(job("heavy", "1800m", 20))
    # The autoscaler counts a pod from five seconds old, so a scan could fall between the Job's first pod and its last.
    with lab.autoscaler_paused():
        lab.plane.create(JOBS, heavy)
        lab.wait_for("the Job's pods", lambda: len(lab.plane.items(PODS)) == 20)
        time.sleep(5)
    lab.wait_for_ready("heavy", 20)
    assert list(homes(lab, "heavy").values()) == [1] * 20
    ((group, added),) = lab.cloud.auto_scaling.raises
    assert (group.split("-us-")[0], added) == ("general-spot-4x16", 20)
    for pod in lab.plane.items(PODS):
        lab.plane.patch(f"{PODS}/{pod['metadata']['name']}/status", {"status": {"phase": "Succeeded"}})
    lab.wait_for("the nodes to go", lambda: not lab.group_nodes())


def test_a_rollout_of_one_pod_per_node_needs_no_spare_node(lab):
    lab.deploy(placement.one_per_node({"app": "web"}).apply(workload("web", "1", "1Gi", replicas=3)))
    lab.plane.patch(f"{DEPLOYMENTS}/web", {"spec": {"template": {"metadata": {"labels": {"release": "2"}}}}})
    lab.wait_for_ready("web,release=2", 3)
    lab.wait_for("the old pods to go", lambda: homes(lab, "web").total() == 3)
    assert list(homes(lab, "web").values()) == [1, 1, 1]
    assert len(lab.launched_groups()) == 3


def test_soft_rules_leave_no_pod_waiting_and_are_followed_where_there_are_nodes(lab):
    assert len(run(lab, placement.same_zone_different_nodes({"app": "first"}), "first", 3)) == 1

    run(lab, placement.spread_across_zones({"app": "wide"}, required=True, min_zones=3), "wide", 6)
    assert list(homes(lab, "wide", ZONE).values()) == [2, 2, 2]
    run(
        lab,
        placement.one_per_node({"app": "more"}) | placement.spread_across_zones({"app": "more"}, required=True),
        "more",
        9,
    )
    launched = len(lab.launched_groups())

    assert len(run(lab, placement.same_zone_different_nodes({"app": "mpi"}), "mpi", 3)) == 3
    assert len(homes(lab, "mpi", ZONE)) == 1
    run(lab, placement.spread_across_zones({"app": "even"}), "even", 6)
    assert list(homes(lab, "even", ZONE).values()) == [2, 2, 2]
    assert len(lab.launched_groups()) == launched


def test_required_rules_make_the_autoscaler_add_nodes_in_one_zone(lab):
    assert len(run(lab, placement.same_zone_different_nodes({"app": "mpi"}, required=True), "mpi", 4)) == 4
    (zone,) = homes(lab, "mpi", ZONE)
    other = min({"us-east-1a", "us-east-1b"} - {zone})
    assert len(run(lab, placement.same_zone_different_nodes({"app": "db"}, required=True, zone=other), "db", 2)) == 2
    assert homes(lab, "db", ZONE) == {other: 2}


def test_pods_keep_to_their_market(lab):
    run(lab, placement.prefer_spot(), "first", 1, cpu="2")
    run(lab, placement.on_demand_only(), "steady", 1)
    # The on-demand node is now the emptier, which the scheduler would otherwise favour.
    run(lab, placement.prefer_spot(), "cheap", 3)
    assert (homes(lab, "steady", MARKET), homes(lab, "cheap", MARKET)) == ({"on-demand": 1}, {"spot": 3})
    run(lab, placement.prefer_spot(), "spill", 1, cpu="3")
    assert homes(lab, "spill", MARKET) == {"on-demand": 1}


def test_a_pod_that_is_not_to_be_disrupted_keeps_its_node(lab):
    lab.deploy(workload("filler", "7", "1Gi", replicas=1))
    lab.deploy(placement.do_not_disrupt().apply(workload("kept", "100m", "1Gi", replicas=2)))
    (node,) = homes(lab, "kept")
    lab.plane.delete(f"{DEPLOYMENTS}/filler")
    lab.wait_for("the scaler's reason", lambda: f"opted-out ({node}: default/kept" in lab.processes.logs("scaler-*"))
    assert (homes(lab, "kept"), len(lab.launched_groups())) == ({node: 2}, 1)


def test_of_the_groups_that_a_pod_selects_the_highest_priority_grows(lab, foreign):
    # Group 1 is the cheapest for the pod each time, and group 2 has the priority but not the label.
    run(lab, placement.Placement({"nodeSelector": {"team": "A"}, "tolerations": [{"key": "team"}]}), "a", 1)
    assert [name.split("-")[0] for name in lab.launched_groups()] == ["three"]
    run(lab, placement.on_pool("one", taints={"team": "NoSchedule"}), "pinned", 1)
    assert homes(lab, "pinned", "eks-spot/pool") == {"one": 1}

    foreign.join(lab.first_stack["name"], lab.first_stack["subnets"], lab.first_stack["group"])
    foreign.add_group("group-1", "m5.large", "1930m", {"own": "A"})
    foreign.add_group("group-2", "m5.large", "1930m", {"own": "B"})
    foreign.add_group("group-3", "m5.2xlarge", "7910m", {"own": "A"})
    lab.wait_for("the groups to be ranked", lambda: ["group-1"] in lab.priorities())
    run(lab, placement.Placement({"nodeSelector": {"own": "A"}}), "b", 1)
    assert lab.launched_groups()[2:] == ["group-3"]
