"""The simulator's model of the Cluster Autoscaler as a program, for when the real one is not given.

It takes the real one's flags and refuses any other, and needs the rights that the real one was seen to need.
"""

import argparse
import time
from threading import Event, Thread

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.aws.session import new_session
from eks_spot.kube.api import Api
from eks_spot.kube.objects import KINDS, cluster_of
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.watch import Watch
from eks_spot.model.errors import Unavailable
from eks_spot.model.prices import Prices
from eks_spot.model.snapshot import Snapshot
from eks_spot.sim.autoscaler import Autoscaler

_SCAN_SECONDS = 3
_ONLY_THE_SCALERS = ("Deployment", "ResourceQuota", "LimitRange")
_ALSO_WATCHED = {
    "/api/v1": "namespaces services persistentvolumes persistentvolumeclaims",
    "/apis/batch/v1": "jobs",
    "/apis/storage.k8s.io/v1": "storageclasses csinodes csidrivers csistoragecapacities volumeattachments",
    "/apis/resource.k8s.io/v1": "deviceclasses resourceslices resourceclaims",
}
_ALSO_WRITTEN = [
    ("update", "", "nodes", ""),
    ("create", "", "events", ""),
    ("create", "", "pods/eviction", ""),
    ("create", "", "configmaps", ""),
    ("update", "", "configmaps", "cluster-autoscaler-status"),
    ("get", "coordination.k8s.io", "leases", "cluster-autoscaler"),
    ("update", "coordination.k8s.io", "leases", "cluster-autoscaler"),
]


def seconds(text):
    return float(text.removesuffix("s"))


def parse_flags():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--cloud-provider", choices=["aws"], required=True)
    parser.add_argument("--namespace", choices=["kube-system"])
    parser.add_argument("--node-group-auto-discovery", required=True)
    parser.add_argument("--expander", default="least-waste", type=lambda text: text.split(","))
    parser.add_argument("--new-pod-scale-up-delay", default=0, type=seconds)
    parser.add_argument("--scale-down-unneeded-time", default=600, type=seconds)
    # The model has neither wait.
    parser.add_argument("--scale-down-delay-after-add", type=seconds)
    parser.add_argument("--unremovable-node-recheck-timeout", type=seconds)
    for flag in ("--max-nodes-total", "--max-drain-parallelism", "--max-bulk-soft-taint-count"):
        parser.add_argument(flag, type=int)
    return parser.parse_args()


def check_rights(api):
    for prefix, resources in _ALSO_WATCHED.items():
        for resource in resources.split():
            api.get(f"{prefix}/{resource}", dict)
    for verb, group, resource, name in _ALSO_WRITTEN:
        resource, _, subresource = resource.partition("/")
        asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource, "name": name}
        review = {"spec": {"resourceAttributes": {**asked, "namespace": "" if resource == "nodes" else "kube-system"}}}
        answer = api.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review, dict)
        assert answer["status"]["allowed"], f"the autoscaler may not {asked}"


def main():
    flags, api, changed = parse_flags(), Api.from_environment(), Event()
    enabled, cluster_tag = flags.node_group_auto_discovery.removeprefix("asg:tag=").split(",")
    assert enabled == "k8s.io/cluster-autoscaler/enabled"
    groups = AutoScaling(new_session(), cluster_tag.removeprefix("k8s.io/cluster-autoscaler/"))
    check_rights(api)
    kinds = [kind for name, kind in KINDS.items() if name not in _ONLY_THE_SCALERS]
    watches = [Watch(api, kind.path, kind.wire_type, kind.read, changed) for kind in kinds]
    priorities = PriorityMap(api).watch(changed)
    for watch in (*watches, priorities):
        Thread(target=watch.run, args=[Event()], daemon=True).start()
    model = Autoscaler(
        expanders=flags.expander,
        new_pod_delay_seconds=flags.new_pod_scale_up_delay,
        unneeded_seconds=flags.scale_down_unneeded_time,
        max_nodes_total=flags.max_nodes_total,
    )

    def scan():
        found = groups.groups()
        cluster = cluster_of(each for watch in watches for each in watch.objects())
        snapshot = Snapshot(now=time.time(), cluster=cluster, groups=found, prices=Prices())
        if scale_up := model.scale_up(snapshot, next((each.text for each in priorities.objects()), None)):
            print(f"Scale-up: {scale_up.nodes} more in {scale_up.group.name}", flush=True)
            groups.set_desired(scale_up.group.name, scale_up.group.desired + scale_up.nodes)
        for node in model.unneeded(snapshot):
            print(f"Scale-down: {node.name} is empty", flush=True)
            groups.terminate(node.instance_id)

    while True:
        time.sleep(_SCAN_SECONDS)
        try:
            if all(watch.current for watch in watches):
                scan()
        except Unavailable as error:
            print(f"Failed: {error}", flush=True)


if __name__ == "__main__":
    main()
