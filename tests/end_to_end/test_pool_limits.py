"""The autoscaler under the product's quotas and taints: the model of it, or the real one if that is given."""

import time
from collections import Counter

import pytest

from eks_spot import manifests
from eks_spot.model import keys
from eks_spot.model.capacity_quotas import quota_resources
from eks_spot.model.settings import Mode
from pulumi_eks_spot.pool_limits import PoolLimits
from tests.builders import files, node
from tests.lab.control_plane import KUBERNETES_VERSION
from tests.lab.light.machines import NODES
from tests.lab.programs import REAL_AUTOSCALER
from tests.lab.workloads import DEPLOYMENTS, workload
from tests.scaler.limited import on, pooled

pytestmark = pytest.mark.lab

ZONES = ["us-east-1a", "us-east-1b"]
LIMITS = {"nodes": PoolLimits(3), "vcpus": PoolLimits(50, vcpus=20), "gpus": PoolLimits(50, gpus=5)}
QUOTAS = "/apis/autoscaling.x-k8s.io/{}/capacityquotas"
# Two of its loops. The real one's last longer, and it has one more wait for a pod that asks for a GPU.
QUIET_SECONDS = 75 if REAL_AUTOSCALER else 7


def with_quotas(lab):
    """As ClusterAutoscaler does it on 1.36."""
    lab.plane.add(manifests.quota_definition())
    lab.wait_for("the definition", lambda: lab.plane.get(QUOTAS.format("v1alpha1")))
    for pool, limits in LIMITS.items():
        lab.plane.create(QUOTAS.format("v1alpha1"), manifests.quota(pool, quota_resources(limits.size)))
    role = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{keys.AUTOSCALER}"
    lab.plane.patch(role, {"rules": manifests.cluster_rules(KUBERNETES_VERSION, Mode.ON, quotas=True)})


def test_a_burst_stops_at_each_limit_and_one_zone_may_take_a_whole_one(light_lab):
    shapes = [("nodes", 4, 0), ("nodes", 8, 0), ("vcpus", 8, 0), ("vcpus", 4, 0), ("gpus", 48, 4), ("gpus", 4, 1)]
    groups = [
        pooled(pool, LIMITS[pool], cpu, 0.1, gpus=gpus, zone=zone) for pool, cpu, gpus in shapes for zone in ZONES
    ]
    lab = light_lab(files(groups=groups), boot_seconds=8)
    with_quotas(lab)
    lab.start_autoscaler(caches=True, quotas=True)
    for pool in LIMITS:
        burst = workload(pool, "3", "1Gi", 20, **on(pool, **({keys.ZONE_LABEL: ZONES[1]} if pool == "nodes" else {})))
        if pool == "gpus":
            burst["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {keys.GPU: "1"}
        lab.plane.create(DEPLOYMENTS, burst)

    def bought():
        used = Counter()
        with lab.cloud.lock:
            for group, (pool, cpu, gpus) in zip(groups, (each for each in shapes for _ in ZONES), strict=True):
                count = lab.cloud.groups[group["name"]].desired_capacity
                used[pool] += count * {"nodes": 1, "vcpus": cpu, "gpus": gpus}[pool]
        return used

    whole = Counter(nodes=3, vcpus=20, gpus=5)
    lab.wait_for("the limits", lambda: bought() >= whole)
    time.sleep(QUIET_SECONDS)
    assert bought() == whole
    lab.wait_for("the nodes", lambda: len(lab.nodes()) == len(lab.cloud.launches))
    assert bought() == whole
    assert {name[-1] for name, _ in lab.cloud.launches if name.startswith("nodes")} == {"b"}

    # As the next autoscaler reads them.
    for quota in lab.plane.items(QUOTAS.format("v1beta1")):
        assert [each["status"] for each in quota["status"]["conditions"] if each["type"] == "Valid"] == ["True"]
    assert (
        lab.plane.api.post(QUOTAS.format("v1alpha1"), json=manifests.quota("bad", {"cpu": "lots"})).status_code == 422
    )


def test_r18_a_group_whose_last_node_left_under_the_scalers_taints_scales_from_zero(light_lab):
    of = pooled("p", PoolLimits(50), 4, 0.1)
    lab = light_lab(files(node("last", of), groups=[of]))
    # The worst case. The real one copies a node that has been Ready for a minute, unless it is cordoned.
    taints = [{"key": key, "effect": "NoSchedule"} for key in (keys.DRAINING_TAINT, keys.CLOSED_TAINT)]
    lab.plane.patch(f"{NODES}/last", {"spec": {"taints": taints}})
    time.sleep(60 if REAL_AUTOSCALER else 0)
    lab.start_autoscaler(unneeded_seconds=2)
    lab.wait_for("the node to go", lambda: not lab.nodes())

    lab.deploy(workload("web", "3", "1Gi", 1, **on("p")))
    assert [name for name, _ in lab.cloud.launches] == [of["name"]]
