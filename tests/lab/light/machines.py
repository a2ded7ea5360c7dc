"""Gives each new instance the Node that its group's tags promise, and ends the Nodes and pods of those that die."""

import threading
import time

from eks_spot.catalog.instance_types import known_types
from eks_spot.model import keys
from tests.lab.workloads import ALL_PODS, is_daemon

NODES = "/api/v1/nodes"
_LINGER_SECONDS = 5
_SHUT_DOWN = {"key": "node.cloudprovider.kubernetes.io/shutdown", "effect": "NoSchedule"}
_KILLED = {
    "phase": "Failed",
    "reason": "Terminated",
    "message": "Pod was terminated in response to imminent node shutdown.",
    "conditions": [{"type": "Ready", "status": "False", "reason": "PodFailed"}],
}
_MERGE = {"Content-Type": "application/merge-patch+json"}


class Machines:
    def __init__(self, cloud, plane, region):
        self._cloud, self._plane, self._region = cloud, plane, region
        self.lock = threading.Lock()
        """Whoever holds it stops the machines' clock."""
        names = {instance_of(node): node["metadata"]["name"] for node in plane.items(NODES)}
        self._nodes = {key: names[key] for key in self._instances() if key in names}
        self._booted = set(self._nodes)

    def reconcile(self):
        with self.lock:
            with self._cloud.lock:
                self._cloud.reconcile()
                instances, died_at = self._instances(), dict(self._cloud.died_at)
            for key in instances.keys() - self._booted - died_at.keys():
                self._boot(instances[key])
            for key, name in list(self._nodes.items()):
                if key not in instances or (key in died_at and time.time() > died_at[key] + _LINGER_SECONDS):
                    self._plane.delete(f"{NODES}/{self._nodes.pop(key)}")
                    self._kill_pods(name)
                elif key in died_at:
                    self._close(name)
                    self._kill_pods(name)

    def _boot(self, instance):
        cloud, key = self._cloud, instance.instance_id
        if (
            instance.lifecycle_state == "InService"
            and time.time() >= cloud.launched_at.get(key, 0) + cloud.boot_seconds
        ):
            self._booted.add(key)
            if cloud.joins(instance.auto_scaling_group.name):
                self._nodes[key] = self._plane.create(NODES, self._node(instance))["metadata"]["name"]

    def _close(self, name):
        """With the cloud controller's taint, since kwok would make a NotReady node Ready again."""
        node = self._plane.get(f"{NODES}/{name}")
        if node and _SHUT_DOWN not in (taints := node["spec"].get("taints", [])):
            version = {"resourceVersion": node["metadata"]["resourceVersion"]}
            change = {"metadata": version, "spec": {"taints": [*taints, _SHUT_DOWN]}}
            self._plane.api.patch(f"{NODES}/{name}", json=change, headers=_MERGE)  # after a conflict, next time

    def _kill_pods(self, name):
        """As a kubelet does when its machine shuts down. The controllers replace them, and later delete them."""
        running = f"spec.nodeName={name},status.phase!=Failed,status.phase!=Succeeded"
        for pod in self._plane.items(ALL_PODS, fieldSelector=running):
            if not is_daemon(pod):
                path = "/api/v1/namespaces/{namespace}/pods/{name}/status".format(**pod["metadata"])
                self._plane.api.patch(path, json={"status": _KILLED}, headers=_MERGE)  # it may have gone since

    def _instances(self):
        return {each.instance_id: each for group in self._cloud.groups.values() for each in group.instance_states}

    def _node(self, instance):
        tags, zone = instance.auto_scaling_group.tags, instance.availability_zone
        name = f"node-{instance.instance_id[2:10]}"
        labels = {
            keys.OS_LABEL: "linux",
            keys.ARCH_LABEL: architecture_of(instance.instance_type),
            keys.REGION_LABEL: self._region,
            **tags_under(keys.LABEL_TAG_PREFIX, tags),
            keys.HOSTNAME_LABEL: name,
            keys.ZONE_LABEL: zone,
            keys.INSTANCE_TYPE_LABEL: instance.instance_type,
        }
        resources = tags_under(keys.RESOURCE_TAG_PREFIX, tags)
        starting = {"type": "Ready", "status": "False", "reason": "KubeletNotReady"}
        return {
            "metadata": {"name": name, "labels": labels | {old: labels[key] for key, old in keys.OLDER_LABELS.items()}},
            "spec": {"providerID": f"aws:///{zone}/{instance.instance_id}", "taints": taints_of(tags)},
            "status": {"capacity": resources, "allocatable": resources, "conditions": [starting]},
        }


def instance_of(node):
    return node["spec"].get("providerID", "").rpartition("/")[2]


def architecture_of(instance_type):
    known = known_types().get(instance_type)
    return known.architecture.in_kubernetes if known else "amd64"


def taints_of(tags):
    return [
        {"key": key, "value": text.partition(":")[0], "effect": text.partition(":")[2]}
        for key, text in tags_under(keys.TAINT_TAG_PREFIX, tags).items()
    ]


def tags_under(prefix, tags):
    return {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}
