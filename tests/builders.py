"""Small clusters, written as Kubernetes and AWS would describe them, so that tests go through the real readers."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import msgspec

from eks_spot.aws.group_descriptions import read_groups
from eks_spot.kube.objects import KINDS, cluster_of
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Mode, Preset, Settings
from eks_spot.model.snapshot import Snapshot

NOW = datetime(2026, 3, 2, tzinfo=UTC)
LONG_AGO = "2026-03-01T00:00:00Z"
ZONE = "us-east-1a"
EAGER, BALANCED, CALM = (Settings.of(preset, Mode.ON) for preset in Preset)
UNCAPPED = replace(
    BALANCED, max_zone_share=1, max_spot_pool_share=1, keep_two_zones=False, peak_window_seconds=0, rollout_room=False
)
TEMPLATE = "k8s.io/cluster-autoscaler/node-template"


def group(
    name,
    cpu,
    prices,
    *,
    memory="14Gi",
    market="spot",
    zone=ZONE,
    gpus=0,
    labels=(),
    taints=(),
    tags=(),
    version=None,
    template="lt-1",
    **fields,
):
    """`prices` is by instance type, or one number for a group of one type. `version` is its launch template's."""
    return {
        "name": name,
        "prices": prices if isinstance(prices, dict) else {f"{name}.type": prices},
        "allocatable": {"cpu": cpu, "memory": memory, "pods": "58", **({"nvidia.com/gpu": str(gpus)} if gpus else {})},
        "market": market,
        "zone": zone,
        "labels": dict(labels),
        "taints": dict(taints),
        "tags": dict(tags),
        "fields": fields,
        "template": template,
        "version": version,
    }


SMALL, MEDIUM, BIG = group("small", "1930m", 0.04), group("medium", "3920m", 0.075), group("big", "7910m", 0.16)


def pod(app="web", cpu="500m", memory="256Mi", *, owner="ReplicaSet", annotations=(), ready=True, gpus=0, **spec):
    requests = {"cpu": cpu, "memory": memory, **({"nvidia.com/gpu": gpus} if gpus else {})}
    return {
        "kind": "Pod",
        "metadata": {
            "namespace": "shop",
            "labels": {"app": app},
            "annotations": dict(annotations),
            "creationTimestamp": NOW.isoformat(),
            "ownerReferences": [{"kind": owner, "name": app, "controller": True}] if owner else [],
        },
        "spec": {"containers": [{"name": "main", "resources": {"requests": requests}}], **spec},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]},
    }


def pods(count, *args, **kwargs):
    return [pod(*args, **kwargs) for _ in range(count)]


def node(
    name, of, held=(), *, annotations=(), labels=(), created=LONG_AGO, ready=True, in_group=True, version=None, **spec
):
    """It has the first type of the group that it is `of`, and by default its version."""
    taints = [
        {"key": key, "value": text.split(":")[0], "effect": text.split(":")[1]} for key, text in of["taints"].items()
    ]
    item = {
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {"topology.kubernetes.io/zone": of["zone"], **of["labels"], **dict(labels)},
            "annotations": dict(annotations),
            "creationTimestamp": created,
        },
        "spec": {"providerID": f"aws:///{of['zone']}/i-{name}", "taints": taints, **spec},
        "status": {"allocatable": of["allocatable"], "conditions": [{"type": "Ready", "status": str(ready)}]},
    }
    return {"item": item, "pods": held, "group": of if in_group else None, "version": version or of["version"]}


def budget(app, allowed, name=None):
    return {
        "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "shop", "name": name or f"{app}-budget"},
        "spec": {"selector": {"matchLabels": {"app": app}}},
        "status": {"disruptionsAllowed": allowed},
    }


def controller(kind, name, *, parent=None, status=(), **spec):
    owners = [{"kind": "Deployment", "name": parent, "controller": True}] if parent else []
    metadata = {"namespace": "shop", "name": name, "ownerReferences": owners}
    return {"kind": kind, "metadata": metadata, "spec": spec, "status": dict(status)}


def daemon_set(name, resources, **spec):
    return controller("DaemonSet", name, template={"spec": {"containers": [{"resources": resources}], **spec}})


@dataclass
class Files:
    items: list
    groups: dict
    prices: list

    def read(self):
        latest = {(item["kind"], item["metadata"]["name"]): item for item in self.items}.values()
        objects = [KINDS[item["kind"]].read(msgspec.convert(item, KINDS[item["kind"]].wire_type)) for item in latest]
        prices = Prices(
            {(name, zone): price for zone, name, market, price in self.prices if market == "spot"},
            {name: price for _, name, market, price in self.prices if market == "on-demand"},
            *(_as_of(self.prices, market) for market in ("spot", "on-demand")),
        )
        return Snapshot(
            now=NOW.timestamp(), cluster=cluster_of(objects), groups=read_groups(self.groups), prices=prices
        )

    def write(self, folder):
        rows = "".join(f"{LONG_AGO},{','.join(map(str, row))}\n" for row in self.prices)
        (folder / "snapshot.json").write_text(json.dumps({"version": 1, "taken_at": NOW.isoformat()}))
        (folder / "cluster.json").write_text(json.dumps({"kind": "List", "items": self.items}))
        (folder / "groups.json").write_text(json.dumps(self.groups))
        (folder / "prices.csv").write_text(f"time,zone,instance_type,market,usd_per_hour\n{rows}")
        return folder


def files(*nodes, groups=(SMALL, MEDIUM, BIG), pending=(), objects=()):
    """Each owner wants as many replicas as it has pods, unless `objects` has one of its name."""
    placed = [(each["item"]["metadata"]["name"], held) for each in nodes for held in each["pods"]]
    items, replicas = [each["item"] for each in nodes], Counter()
    for node_name, held in [*placed, *(("", waiting) for waiting in pending)]:
        app, owners = held["metadata"]["labels"]["app"], held["metadata"]["ownerReferences"]
        replicas[key := (owners[0]["kind"] if owners else "", app)] += 1
        metadata = {**held["metadata"], "name": f"{app}-{replicas[key]}"}
        items.append({**held, "metadata": metadata, "spec": {**held["spec"], "nodeName": node_name}})
    replicated = ("ReplicaSet", "StatefulSet", "ReplicationController")
    items += [controller(kind, app, replicas=count) for (kind, app), count in replicas.items() if kind in replicated]
    every_group = {each["name"]: each for each in (*groups, *(n["group"] for n in nodes if n["group"]))}.values()
    return Files(
        [*items, *objects],
        {"AutoScalingGroups": [_described(each, [n for n in nodes if n["group"] is each]) for each in every_group]},
        [
            (each["zone"] if each["market"] == "spot" else "", name, each["market"], price)
            for each in every_group
            for name, price in each["prices"].items()
            if price
        ],
    )


def snapshot(*nodes, **rest):
    return files(*nodes, **rest).read()


def _as_of(prices, market):
    return datetime.fromisoformat(LONG_AGO).timestamp() if any(row[2] == market for row in prices) else None


def _launched(key, of, version):
    return {key: {"LaunchTemplateId": of["template"], "Version": str(version)}} if version else {}


def _described(of, nodes):
    tags = {
        **{f"{TEMPLATE}/resources/{name}": amount for name, amount in of["allocatable"].items()},
        **{f"{TEMPLATE}/label/{key}": value for key, value in of["labels"].items()},
        **{f"{TEMPLATE}/taint/{key}": value for key, value in of["taints"].items()},
        **of["tags"],
    }
    first_type = next(iter(of["prices"]))
    return {
        "AutoScalingGroupName": of["name"],
        "MinSize": 0,
        "MaxSize": 50,
        "DesiredCapacity": len(nodes),
        "AvailabilityZones": [of["zone"]],
        "MixedInstancesPolicy": {
            "LaunchTemplate": {
                **_launched("LaunchTemplateSpecification", of, of["version"]),
                "Overrides": [{"InstanceType": name} for name in of["prices"]],
            },
            "InstancesDistribution": {
                "OnDemandPercentageAboveBaseCapacity": 0 if of["market"] == "spot" else 100,
                "SpotAllocationStrategy": "price-capacity-optimized",
            },
        },
        "Instances": [
            {
                "InstanceId": f"i-{each['item']['metadata']['name']}",
                "InstanceType": first_type,
                "AvailabilityZone": of["zone"],
                **_launched("LaunchTemplate", of, each["version"]),
            }
            for each in nodes
        ],
        "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
        **of["fields"],
    }
