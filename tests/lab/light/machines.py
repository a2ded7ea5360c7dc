"""Gives each new instance the Node that its group's tags promise, and deletes the Nodes of those that have ended."""

import threading

from eks_spot.catalog.instance_types import known_types
from eks_spot.model import keys

NODES = "/api/v1/nodes"


class Machines:
    def __init__(self, cloud, plane, region):
        self._cloud, self._plane, self._region = cloud, plane, region
        self.lock = threading.Lock()
        """Whoever holds it stops the machines' clock."""
        names = {instance_of(node): node["metadata"]["name"] for node in plane.items(NODES)}
        self._nodes = {key: names[key] for key in self._instances() if key in names}

    def reconcile(self):
        with self.lock:
            with self._cloud.lock:
                self._cloud.reconcile()
                instances = self._instances()
            for key, instance in instances.items():
                if instance.lifecycle_state == "InService" and key not in self._nodes:
                    self._nodes[key] = self._plane.create(NODES, self._node(instance))["metadata"]["name"]
            for key in self._nodes.keys() - instances.keys():
                self._plane.delete(f"{NODES}/{self._nodes.pop(key)}")

    def _instances(self):
        return {each.instance_id: each for group in self._cloud.groups.values() for each in group.instance_states}

    def _node(self, instance):
        tags, zone = instance.auto_scaling_group.tags, instance.availability_zone
        name, known = f"node-{instance.instance_id[2:10]}", known_types().get(instance.instance_type)
        labels = {
            keys.OS_LABEL: "linux",
            keys.ARCH_LABEL: known.architecture.in_kubernetes if known else "amd64",
            keys.REGION_LABEL: self._region,
            **_under(keys.LABEL_TAG_PREFIX, tags),
            keys.HOSTNAME_LABEL: name,
            keys.ZONE_LABEL: zone,
            keys.INSTANCE_TYPE_LABEL: instance.instance_type,
        }
        taints = [
            {"key": key, "value": text.partition(":")[0], "effect": text.partition(":")[2]}
            for key, text in _under(keys.TAINT_TAG_PREFIX, tags).items()
        ]
        resources = _under(keys.RESOURCE_TAG_PREFIX, tags)
        starting = {"type": "Ready", "status": "False", "reason": "KubeletNotReady"}
        return {
            "metadata": {"name": name, "labels": labels | {old: labels[key] for key, old in keys.OLDER_LABELS.items()}},
            "spec": {"providerID": f"aws:///{zone}/{instance.instance_id}", "taints": taints},
            "status": {"capacity": resources, "allocatable": resources, "conditions": [starting]},
        }


def instance_of(node):
    return node["spec"].get("providerID", "").rpartition("/")[2]


def _under(prefix, tags):
    return {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}
