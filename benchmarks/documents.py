"""Nodes, pods and instances, as Kubernetes and AWS would describe them long after they were made."""

from random import Random
from typing import Any

from eks_spot.catalog.instance_types import known_types
from eks_spot.model import keys
from tests.builders import LONG_AGO, TEMPLATE

Document = dict[str, Any]

_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_READY = [{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}]
_RUNNING = {"phase": "Running", "startTime": LONG_AGO, "conditions": _READY}


class Names:
    """Random, as real ones are, so that their order says nothing."""

    def __init__(self, random: Random, taken: frozenset[str] = frozenset()) -> None:
        self._random, self._taken = random, set(taken)

    def suffixed(self, stem: str, length: int = 5) -> str:
        while not self._claim(name := f"{stem}-{''.join(self._random.choices(_SUFFIX_LETTERS, k=length))}"):
            pass
        return name

    def node(self) -> str:
        while not self._claim(name := "ip-10-{}-{}-{}.ec2.internal".format(*self._random.randbytes(3))):
            pass
        return name

    def instance(self) -> str:
        return f"i-0{self._random.getrandbits(64):016x}"

    def _claim(self, name: str) -> bool:
        is_free = name not in self._taken
        self._taken.add(name)
        return is_free


def metadata(name: str, namespace: str = "", *, owner: Document | None = None, **fields: object) -> Document:
    found = {"name": name, "uid": f"uid-{name}", "creationTimestamp": LONG_AGO, "generation": 1, **fields}
    if namespace:
        found["namespace"] = namespace
    if owner:
        found["ownerReferences"] = [{"kind": owner["kind"], "name": owner["metadata"]["name"], "controller": True}]
    return found


def pod_of(owner: Document, name: str, node: str) -> Document:
    template = owner["spec"]["template"]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata(name, owner["metadata"]["namespace"], owner=owner, **template.get("metadata", {})),
        "spec": {**template["spec"], "nodeName": node},
        "status": _RUNNING,
    }


def node_of(group: Document, instance_type: str, names: Names) -> Document:
    """A new node of the group, which gains its instance."""
    name, instance, zone = names.node(), names.instance(), group["AvailabilityZones"][0]
    group["DesiredCapacity"] += 1
    group["Instances"].append(
        {
            "InstanceId": instance,
            "InstanceType": instance_type,
            "AvailabilityZone": zone,
            "LifecycleState": "InService",
            "ProtectedFromScaleIn": True,
        }
    )
    labels = {
        keys.OS_LABEL: "linux",
        **({keys.ARCH_LABEL: known.architecture.in_kubernetes} if (known := known_types().get(instance_type)) else {}),
        **_template(group, "label"),
        keys.HOSTNAME_LABEL: name,
        keys.ZONE_LABEL: zone,
        keys.INSTANCE_TYPE_LABEL: instance_type,
    }
    taints = [
        {"key": key, "value": text.rpartition(":")[0], "effect": text.rpartition(":")[2]}
        for key, text in _template(group, "taint").items()
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata(name, labels=labels),
        "spec": {"providerID": f"aws:///{zone}/{instance}", "taints": taints},
        "status": {"allocatable": _template(group, "resources"), "conditions": _READY},
    }


def types_of(group: Document) -> list[str]:
    return [each["InstanceType"] for each in group["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"]]


def _template(group: Document, part: str) -> dict[str, str]:
    prefix = f"{TEMPLATE}/{part}/"
    return {tag["Key"].removeprefix(prefix): tag["Value"] for tag in group["Tags"] if tag["Key"].startswith(prefix)}
