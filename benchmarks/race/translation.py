"""A snapshot's groups and nodes, as Karpenter's kwok provider knows them."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from benchmarks.documents import Document
from eks_spot.model import keys
from eks_spot.model.resources import parse_quantity
from tests.lab.light.cloud import Group, groups_of
from tests.lab.light.machines import architecture_of, instance_of, tags_under, taints_of
from tests.lab.light.snapshot import Snapshot

POOL_LABEL, MARKET_LABEL = "karpenter.sh/nodepool", "karpenter.sh/capacity-type"
FINALIZER = "karpenter.sh/termination"
NODE_CLASS = {
    "apiVersion": "karpenter.kwok.sh/v1alpha1",
    "kind": "KWOKNodeClass",
    "metadata": {"name": "default"},
    "spec": {"nodeRegistrationDelay": "2s"},  # as long as an instance of the lab's is Pending
}
_NO_BUDGET = {"nodes": "100%"}
_CLASS_REFERENCE = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}
_OVERHEAD = {"cpu": 100, "memory": 10 * 2**20}
"""What the provider takes off every type."""
_ITS_OWN_LABELS = {keys.ZONE_LABEL, keys.INSTANCE_TYPE_LABEL, keys.ARCH_LABEL, keys.OS_LABEL, keys.HOSTNAME_LABEL}
_RULES = ("nodeSelector", "affinity", "topologySpreadConstraints")


class Translation:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._groups = list(groups_of(snapshot).values())
        pools, rules = defaultdict(list), _rules_of(snapshot.objects)
        # Karpenter takes the first pool that fits, at any price. So it gets as few as the pods can tell apart.
        for group in sorted(self._groups, key=lambda each: len(taints_of(each.tags))):
            labels = tags_under(keys.LABEL_TAG_PREFIX, group.tags)
            named = {key: labels[key] for key in labels.keys() - _ITS_OWN_LABELS if json.dumps(key) in rules}
            taints = sorted(taints_of(group.tags), key=lambda each: each["key"])
            pools[json.dumps([named, taints], sort_keys=True)].append(group)
        self._pools = {f"pool-{number}": (*json.loads(key), pools[key]) for number, key in enumerate(pools, 1)}

    def price(self, instance_type: str, zone: str, market: str) -> float:
        prices = self._snapshot.market
        return prices.spot(instance_type, zone) if market == "spot" else prices.on_demand(instance_type)

    def instance_types(self) -> list[Document]:
        """Each in the zones and markets in which a group has it. Where groups differ, it has the most room."""
        resources, offerings = defaultdict(dict), defaultdict(dict)
        for group in self._groups:
            if not (room := tags_under(keys.RESOURCE_TAG_PREFIX, group.tags)):
                raise ValueError(f"the group {group.name} has no {keys.RESOURCE_TAG_PREFIX} tags; the lab needs them")
            for name in _types_of(group):
                for resource, quantity in room.items():
                    amount = parse_quantity(resource, quantity) + _OVERHEAD.get(resource, 0)
                    resources[name][resource] = max(amount, resources[name].get(resource, 0))
                for zone in group.availability_zones:
                    if (price := self.price(name, zone, _market_of(group))) < math.inf:
                        offerings[name][zone, _market_of(group)] = price
        return [
            {
                "name": name,
                "architecture": architecture_of(name),
                "operatingSystems": ["linux"],
                "resources": {key: f"{amount}{'m' * (key == 'cpu')}" for key, amount in resources[name].items()},
                "offerings": [
                    {"Price": price, "Requirements": _one_of({keys.ZONE_LABEL: [zone], MARKET_LABEL: [market]})}
                    for (zone, market), price in offered.items()
                ],
            }
            for name, offered in offerings.items()
        ]

    def node_pools(self, policy: str) -> list[Document]:
        return [
            {
                "apiVersion": "karpenter.sh/v1",
                "kind": "NodePool",
                "metadata": {"name": name},
                "spec": {
                    "weight": max(1, 100 - number),
                    "disruption": {"consolidationPolicy": policy, "consolidateAfter": "0s", "budgets": [_NO_BUDGET]},
                    "template": {"metadata": {"labels": labels}, "spec": _claim_spec(taints, groups)},
                },
            }
            for number, (name, (labels, taints, groups)) in enumerate(self._pools.items())
        ]

    def objects(self) -> list[Document]:
        """The snapshot's, with each node of a group as if Karpenter had launched it."""
        labels = {
            instance.instance_id: {
                POOL_LABEL: pool,
                MARKET_LABEL: _market_of(group),
                "karpenter.sh/registered": "true",
                "karpenter.sh/initialized": "true",
                "karpenter.kwok.sh/kwoknodeclass": "default",
                keys.OS_LABEL: "linux",
                keys.ARCH_LABEL: architecture_of(instance.instance_type),
                keys.ZONE_LABEL: instance.availability_zone,
                keys.INSTANCE_TYPE_LABEL: instance.instance_type,
                **named,
            }
            for pool, (named, _, groups) in self._pools.items()
            for group in groups
            for instance in group.instance_states
        }

        def adopted(node: Document) -> Document:
            metadata = node["metadata"] | {"labels": node["metadata"].get("labels", {}) | labels[instance_of(node)]}
            return node | {"metadata": metadata, "spec": node["spec"] | {"providerID": f"kwok://{metadata['name']}"}}

        return [
            adopted(item) if item["kind"] == "Node" and instance_of(item) in labels else item
            for item in self._snapshot.objects
        ]


def node_claim(node: Document, pool: Document) -> Document:
    """For a loaded node, in a pool as the API server has it."""
    name, labels, status = node["metadata"]["name"], node["metadata"]["labels"], node["status"]
    owner = {"apiVersion": pool["apiVersion"], "kind": "NodePool", **{k: pool["metadata"][k] for k in ("name", "uid")}}
    since = node["metadata"]["creationTimestamp"]
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        # Karpenter would add the finalizer, but may remove the claim first, and so leave its node for good.
        "metadata": {"name": name, "labels": labels, "ownerReferences": [owner], "finalizers": [FINALIZER]},
        "spec": pool["spec"]["template"]["spec"],
        "status": {
            "nodeName": name,
            "providerID": node["spec"]["providerID"],
            "capacity": status["capacity"],
            "allocatable": status["allocatable"],
            "conditions": [
                {"type": each, "status": "True", "reason": each, "message": "", "lastTransitionTime": since}
                for each in ("Launched", "Registered", "Initialized", "Ready")
            ],
        },
    }


def _claim_spec(taints: list[Document], groups: list[Group]) -> Document:
    allowed = {
        keys.INSTANCE_TYPE_LABEL: {name for group in groups for name in _types_of(group)},
        keys.ZONE_LABEL: {zone for group in groups for zone in group.availability_zones},
        MARKET_LABEL: {_market_of(group) for group in groups},
    }
    return {
        "nodeClassRef": _CLASS_REFERENCE,
        "expireAfter": "Never",
        "taints": taints,
        "requirements": _one_of(allowed),
    }


def _one_of(allowed: Mapping[str, Iterable[str]]) -> list[Document]:
    return [{"key": key, "operator": "In", "values": sorted(values)} for key, values in allowed.items()]


def _types_of(group: Group) -> list[str]:
    """With those of its instances, since Karpenter would replace a node of any other as drifted."""
    listed = [each["InstanceType"] for each in group.mixed_instances_policy["LaunchTemplate"]["Overrides"]]
    return list(dict.fromkeys([*listed, *(each.instance_type for each in group.instance_states)]))


def _market_of(group: Group) -> str:
    return "on-demand" if group.is_on_demand else "spot"


def _rules_of(objects: list[Document]) -> str:
    """As JSON, all that may name a node's label."""
    pods = [item["spec"].get(rule) for item in objects if item["kind"] == "Pod" for rule in _RULES]
    volumes = [item["spec"].get("nodeAffinity") for item in objects if item["kind"] == "PersistentVolume"]
    return json.dumps([*pods, *volumes])
