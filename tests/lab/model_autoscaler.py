"""The simulator's model of the Cluster Autoscaler as a program, for when the real one is not given.

It takes the real one's flags and refuses any other, and needs the rights that the real one was seen to need.
"""

import argparse
import math
import os
import signal
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from threading import Event, Thread

import msgspec
import yaml
from msgspec.structs import replace

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.aws.session import READING, aws_errors, new_session
from eks_spot.kube.api import Api, NotFound
from eks_spot.kube.objects import KINDS, cluster_of
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.selectors import label_selector
from eks_spot.kube.watch import Watch
from eks_spot.kube.wire import LabelSelector
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable
from eks_spot.model.prices import Prices
from eks_spot.model.resources import parse_quantity
from eks_spot.model.selectors import selecting
from eks_spot.model.snapshot import Snapshot
from eks_spot.sim.autoscaler import Autoscaler
from eks_spot.sim.quotas import Quota, nodes_allowed

CACHES = "EKS_SPOT_LAB_AUTOSCALER_CACHES"
"""Set it, and the groups are read once a minute. It is no flag, as the real one has none."""
_SCAN_SECONDS, _STATUS_SECONDS, _CACHE_SECONDS = 3, 9, 60
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 300, 1800
_BACKOFF = {"errorCode": "placeholder-cannot-be-fulfilled", "errorMessage": "AWS cannot provision any more instances"}
_CONFIG_MAPS = f"/api/v1/namespaces/{keys.NAMESPACE}/configmaps"
_QUOTAS = "/apis/autoscaling.x-k8s.io/v1alpha1/capacityquotas"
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


def total_quota(text):
    """From MIN:MAX of cores, or TYPE:MIN:MAX of GPUs. The real one counts these as quotas on every node."""
    *kind, _, most = text.split(":")
    return Quota(selecting({}), {kind[0] if kind else "cpu": int(most)})


def parse_flags():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--cloud-provider", choices=["aws"], required=True)
    parser.add_argument("--namespace", choices=["kube-system"])
    parser.add_argument("--node-group-auto-discovery", required=True)
    parser.add_argument("--expander", default="least-waste", type=lambda text: text.split(","))
    parser.add_argument("--new-pod-scale-up-delay", default=0, type=seconds)
    parser.add_argument("--scale-down-unneeded-time", default=600, type=seconds)
    parser.add_argument("--capacity-quotas-enabled", choices=["true"])
    parser.add_argument("--cores-total", "--gpu-total", dest="totals", action="append", default=[], type=total_quota)
    # The model has neither wait.
    parser.add_argument("--scale-down-delay-after-add", type=seconds)
    parser.add_argument("--unremovable-node-recheck-timeout", type=seconds)
    for flag in ("--max-nodes-total", "--max-drain-parallelism", "--max-bulk-soft-taint-count"):
        parser.add_argument(flag, type=int)
    return parser.parse_args()


def check_rights(api, quotas):
    for prefix, resources in _ALSO_WATCHED.items():
        for resource in resources.split():
            api.get(f"{prefix}/{resource}", dict)
    for verb, group, resource, name in (
        _ALSO_WRITTEN + [("watch", "autoscaling.x-k8s.io", "capacityquotas", "")] * quotas
    ):
        resource, _, subresource = resource.partition("/")
        asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource, "name": name}
        review = {"spec": {"resourceAttributes": {**asked, "namespace": "" if resource == "nodes" else "kube-system"}}}
        answer = api.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review, dict)
        assert answer["status"]["allowed"], f"the autoscaler may not {asked}"


def valid_quotas(api):
    """The real one enforces a quota once it has marked it as valid, and adds no node while it cannot list them."""
    for item in api.get(_QUOTAS, dict)["items"]:
        if not any(each["type"] == "Valid" for each in item.get("status", {}).get("conditions", [])):
            valid = {"type": "Valid", "status": "True", "reason": "ValidationSucceeded", "message": ""}
            status = {"conditions": [{**valid, "lastTransitionTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}]}
            api.patch(f"{_QUOTAS}/{item['metadata']['name']}/status", {"status": status}, dict)
        selector = label_selector(msgspec.convert(item["spec"].get("selector", {}), LabelSelector))
        yield Quota(
            selector, {name: parse_quantity("", most) for name, most in item["spec"]["limits"]["resources"].items()}
        )


class Groups:
    """The autoscaler's own view of them. It learns of a failed launch only when it reads them again."""

    def __init__(self, cluster, cache_seconds):
        session = new_session()
        self._aws, self._client = AutoScaling(session, cluster), session.client("autoscaling", config=READING)
        self._cache_seconds, self._cache, self._read_at = cache_seconds, {}, -math.inf
        self._resized_at, self._asked, self._backoffs = {}, set(), {}

    def current(self):
        """One that is backed off has no room."""
        if time.monotonic() - self._read_at >= self._cache_seconds:
            self._cache, self._read_at = {group.name: group for group in self._aws.listed()}, time.monotonic()
            self._cancel_failed_requests()
        return [
            replace(group, max_size=group.desired) if self.is_backed_off(name) else group
            for name, group in self._cache.items()
        ]

    def cached(self):
        return list(self._cache.values())

    def is_backed_off(self, name):
        return time.monotonic() < self._backoffs.get(name, (0, 0))[0]

    def add(self, name, count):
        self._resize(name, self._cache[name].desired + count)
        self._asked.add(name)

    def terminate(self, instance_id):
        self._read_at = -math.inf
        self._aws.terminate(instance_id)

    def _resize(self, name, desired):
        began = time.time()
        self._aws.set_desired(name, desired)
        self._cache[name], self._resized_at[name] = replace(self._cache[name], desired=desired), began

    def _cancel_failed_requests(self):
        """Anyone's. It backs off only from a group that it had asked itself."""
        for name, group in list(self._cache.items()):
            if group.desired <= len(group.instances):
                self._asked.discard(name)
            elif self._has_failed(name):
                print(f"Scale-up failed: {name} goes back to {len(group.instances)}", flush=True)
                if name in self._asked:
                    self._asked.remove(name)
                    doubled = 2 * self._backoffs.get(name, (0, 0))[1]
                    wait = min(doubled or _FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS)
                    self._backoffs[name] = time.monotonic() + wait, wait
                self._resize(name, len(group.instances))

    def _has_failed(self, name):
        """Since it last resized the group, whatever has succeeded after."""
        with aws_errors():
            activities = self._client.describe_scaling_activities(AutoScalingGroupName=name)["Activities"]
        since = self._resized_at.get(name, 0)
        return any(each["StatusCode"] == "Failed" and each["StartTime"].timestamp() >= since for each in activities)


def status_config_map(groups, scale_up_of):
    """Of the real one's fields, all but the counts of nodes and the times of transitions."""
    now = datetime.now(UTC)
    stamp, probed = f"{now:%Y-%m-%d %H:%M:%S.%f} +0000 UTC", {"lastProbeTime": f"{now:%Y-%m-%dT%H:%M:%SZ}"}

    def conditions(scale_up, **sizes):
        why = {"backoffInfo": dict(_BACKOFF)} if scale_up == "Backoff" else {}
        return {
            "health": {"status": "Healthy", **sizes, **probed},
            "scaleUp": {"status": scale_up, **why, **probed},
            "scaleDown": {"status": "NoCandidates", **probed},
        }

    scale_ups = {group.name: scale_up_of(group) for group in groups}
    status = {
        "time": stamp,
        "autoscalerStatus": "Running",
        "clusterWide": conditions("InProgress" if "InProgress" in scale_ups.values() else "NoActivity"),
        "nodeGroups": [
            {"name": each.name}
            | conditions(
                scale_ups[each.name], cloudProviderTarget=each.desired, minSize=each.min_size, maxSize=each.max_size
            )
            for each in groups
        ],
    }
    annotations = {"cluster-autoscaler.kubernetes.io/last-updated": stamp}
    return {
        "metadata": {"name": keys.AUTOSCALER_STATUS_CONFIG_MAP, "annotations": annotations},
        "data": {"status": yaml.dump(status, Dumper=yaml.CSafeDumper, sort_keys=False)},
    }


def write_status(api, groups, snapshot):
    def scale_up_of(group):
        if groups.is_backed_off(group.name):
            return "Backoff"
        return "InProgress" if snapshot.nodes_to_come(group) else "NoActivity"

    config_map = status_config_map(groups.cached(), scale_up_of)
    try:
        # It may update, but not patch.
        api._call("PUT", f"{_CONFIG_MAPS}/{keys.AUTOSCALER_STATUS_CONFIG_MAP}", dict, json=config_map)
    except NotFound:
        api.create(_CONFIG_MAPS, config_map, dict)


def shut_down(api):
    """As the real one, which takes its status with it."""
    with suppress(Unavailable):
        api.delete(f"{_CONFIG_MAPS}/{keys.AUTOSCALER_STATUS_CONFIG_MAP}")
    sys.exit()


def main():
    flags, api, changed = parse_flags(), Api.from_environment(), Event()
    enabled, cluster_tag = flags.node_group_auto_discovery.removeprefix("asg:tag=").split(",")
    assert enabled == "k8s.io/cluster-autoscaler/enabled"
    cache_seconds, reported_at = _CACHE_SECONDS if os.environ.get(CACHES) else 0, -math.inf
    groups = Groups(cluster_tag.removeprefix("k8s.io/cluster-autoscaler/"), cache_seconds)
    check_rights(api, bool(flags.capacity_quotas_enabled))
    signal.signal(signal.SIGTERM, lambda *_: shut_down(api))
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

    awaited = set()

    def scan():
        nonlocal reported_at
        found = groups.current()
        cluster = cluster_of(each for watch in watches for each in watch.objects())
        snapshot = Snapshot(now=time.time(), cluster=cluster, groups=found, prices=Prices())
        awaited.intersection_update(group.name for group in found if snapshot.nodes_to_come(group))
        quotas = [*flags.totals, *(valid_quotas(api) if flags.capacity_quotas_enabled else ())]
        allowed = nodes_allowed(quotas, snapshot, awaited)
        if scale_up := model.scale_up(snapshot, next((each.text for each in priorities.objects()), None), allowed):
            print(f"Scale-up: {scale_up.nodes} more in {scale_up.group.name}", flush=True)
            groups.add(scale_up.group.name, scale_up.nodes)
            awaited.add(scale_up.group.name)
        for node in model.unneeded(snapshot):
            print(f"Scale-down: {node.name} is empty", flush=True)
            groups.terminate(node.instance_id)
        if time.monotonic() - reported_at >= _STATUS_SECONDS:
            write_status(api, groups, snapshot)
            reported_at = time.monotonic()

    while True:
        time.sleep(_SCAN_SECONDS)
        try:
            if all(watch.current for watch in watches):
                scan()
        except Unavailable as error:
            print(f"Failed: {error}", flush=True)


if __name__ == "__main__":
    main()
