"""The autoscaler buys what the scaler's ranking says: the model of it, or the real one if that is given."""

import pytest

from tests.builders import files, group
from tests.lab.workloads import DEPLOYMENTS, workload

pytestmark = pytest.mark.lab

GROUPS = [
    group("small", "1900m", {"m5.large": 0.04}, memory="7Gi"),
    # The least waste for the lone pod, and the best unit price for any.
    group("snug", "1600m", {"c5.large": 0.09}, memory="3Gi"),
    group("wide", "15900m", {"r5.4xlarge": 0.25}, memory="120Gi"),
    group("compute", "7900m", {"c5.2xlarge": 0.12}, memory="14Gi"),
    group("memory", "3100m", {"x1e.xlarge": 0.1}, memory="60Gi"),
    # Tainted as a pool's are, or the real autoscaler counts a plain pod onto it while it boots, and buys a second.
    group("one-gpu", "3900m", {"g5.xlarge": 0.5}, gpus=1, taints={"nvidia.com/gpu": "true:NoSchedule"}),
    # Open to every pod, and large enough for the whole burst.
    group("four-gpus", "47000m", {"g5.12xlarge": 1.6}, memory="180Gi", gpus=4),
]


def bought_for(lab, *deployments):
    def sizes():
        with lab.cloud.lock:
            return {name: each.desired_capacity for name, each in lab.cloud.groups.items()}

    before, count = sizes(), len(lab.pods()) + sum(each["spec"]["replicas"] for each in deployments)
    for deployment in deployments:
        lab.plane.create(DEPLOYMENTS, deployment)
    lab.wait_for("every pod to have a node", lambda: sum("nodeName" in pod["spec"] for pod in lab.pods()) == count)
    return {name: size - before[name] for name, size in sizes().items() if size != before[name]}


def gpu_workload(name, replicas):
    deployment = workload(name, "3", "12Gi", replicas)
    resources = deployment["spec"]["template"]["spec"]["containers"][0]["resources"]
    resources["requests"]["nvidia.com/gpu"] = "1"
    resources["limits"] = {"nvidia.com/gpu": "1"}
    return deployment


def test_a_lone_pod_and_then_a_mixed_burst_with_a_gpu_pod_buy_the_cheapest_nodes(light_lab):
    lab = light_lab(files(groups=GROUPS))
    lab.start_autoscaler()
    lab.start_scaler("--set", "min-node-age-seconds=3600")
    lab.wait_for("a ranking", lambda: "Published new priorities" in lab.log())

    assert bought_for(lab, workload("lone", "1500m", "2Gi", 1)) == {"small": 1}
    burst = workload("build", "3500m", "4Gi", 4), workload("cache", "1500m", "28Gi", 2), gpu_workload("model", 1)
    assert bought_for(lab, *burst) == {"compute": 2, "memory": 1, "one-gpu": 1}
