"""Carries a plan's JSON out on a snapshot's own documents, checking each step."""

import copy
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.documents import Document, Names, node_of, pod_of, types_of
from benchmarks.placement_check import Placement, key_of, may_run_on
from eks_spot.files import parse_time, read_documents
from eks_spot.price_file import read_prices
from tests.builders import LONG_AGO, Files


class InvalidPlan(Exception):
    pass


def read_files(folder: Path) -> Files:
    """With the prices that held when the snapshot was taken."""

    def path(stem: str) -> Path:
        return next(folder.glob(f"{stem}.*"))

    def documents(stem: str) -> list[Any]:
        return read_documents(path(stem))

    header, groups = documents("snapshot")[0], documents("groups")[0]
    prices = read_prices(path("prices"), parse_time("taken_at", header["taken_at"]))
    return Files(
        [item for document in documents("cluster") for item in document.get("items", [document])],
        groups,
        [
            *((zone, name, "spot", price) for (name, zone), price in prices.spot.items()),
            *(("", name, "on-demand", price) for name, price in prices.on_demand.items()),
        ],
    )


def carried_out(files: Files, plan: Document, seed: int = 0) -> Files:
    """The cluster long after the last move, with new names for all that is new and in a new order.

    Raises InvalidPlan at the first step that could not be taken. `files` is left as it is.
    """
    cluster = _Cluster(files, Random(seed))
    for number, move in enumerate(plan["moves"], 1):
        if fault := next(cluster.faults_in_making(move), None):
            raise InvalidPlan(f"move {number}: {fault}")
    return cluster.files()


class _Cluster:
    def __init__(self, files: Files, random: Random) -> None:
        self._random, self._prices, self._groups = random, files.prices, copy.deepcopy(files.groups)
        self._group_named = {group["AutoScalingGroupName"]: group for group in self._groups["AutoScalingGroups"]}
        items = {(item["kind"], key_of(item)): item for item in files.items}.values()
        self._others = [item for item in items if item["kind"] not in ("Node", "Pod")]
        self._daemons = [item for item in self._others if item["kind"] == "DaemonSet"]
        self._placement = Placement(
            (item for item in items if item["kind"] == "Node"),
            (item for item in items if item["kind"] == "Pod" and not _has_finished(item)),
        )
        self._names = Names(random, frozenset(item["metadata"]["name"] for item in items))
        self._real_names = {name: name for name in self._placement.nodes}
        self._group_of = {
            each["InstanceId"]: group for group in self._group_named.values() for each in group["Instances"]
        }
        self._evicted: set[str] = set()

    def faults_in_making(self, move: Document) -> Iterator[str]:
        placement = self._placement
        for new in move["launch"]:
            yield from self._launch(new)
        if gone := [name for name in (*move["remove"], *move["pods"].values()) if name not in self._real_names]:
            yield f"there is no node {gone[0]}"
        sources = [self._real_names[name] for name in move["remove"]]
        leaving = {key for name in sources for key in placement.on[name] if _needs_a_home(placement.pods[key])}
        if odd := sorted(leaving ^ move["pods"].keys()):
            yield f"{odd[0]} {'is given no home' if odd[0] in leaving else 'is on no removed node'}"
        placement.drain(sources)
        for key, home in move["pods"].items():
            placement.lift(key)
            for objection in placement.objections(key, self._real_names[home]):
                yield f"{key} cannot go on {home}: {objection}"
            placement.put(key, self._real_names[home])
        self._evicted |= leaving
        for name in move["remove"]:
            yield from self._remove(name)

    def files(self) -> Files:
        pods = (self._as_it_ends(key, home) for key, home in self._placement.homes.items())
        items = [*self._others, *self._placement.nodes.values(), *pods]
        self._random.shuffle(items)
        self._random.shuffle(self._groups["AutoScalingGroups"])
        return Files(items, self._groups, self._prices)

    def _launch(self, new: Document) -> Iterator[str]:
        if new["name"] in self._real_names or not (group := self._group_named.get(new["group"])):
            yield f"{new['name']} of {new['group']} has a name in use, or no such group"
            return
        node = node_of(group, self._launched_type(group), self._names)
        name = self._real_names[new["name"]] = node["metadata"]["name"]
        self._placement.nodes[name], self._group_of[_instance_of(node)] = node, group
        for daemon in self._daemons:
            if may_run_on(daemon["spec"]["template"]["spec"], node):
                self._placement.add(pod_of(daemon, self._names.suffixed(daemon["metadata"]["name"]), name), name)
        if group["DesiredCapacity"] > group["MaxSize"]:
            yield f"{new['group']} grows past its MaxSize"

    def _launched_type(self, group: Document) -> str:
        """The cheapest if the group asks for that, and otherwise a middling one."""
        asked = group["MixedInstancesPolicy"]["InstancesDistribution"]
        if asked.get("OnDemandPercentageAboveBaseCapacity", 100):
            where, strategy = "", asked.get("OnDemandAllocationStrategy")
        else:
            where = group["AvailabilityZones"][0]
            strategy = asked.get("SpotAllocationStrategy") if asked.get("SpotInstancePools") == 1 else None
        types = types_of(group)
        priced = sorted((price, name) for zone, name, _, price in self._prices if zone == where and name in types)
        return str(priced[0 if strategy == "lowest-price" else (len(priced) - 1) // 2][1])

    def _remove(self, planned_name: str) -> Iterator[str]:
        name = self._real_names.pop(planned_name)
        for key in list(self._placement.on[name]):
            self._placement.lift(key)
        instance = _instance_of(self._placement.nodes.pop(name))
        if not (group := self._group_of.get(instance)):
            yield f"{planned_name} is of no group"
            return
        group["Instances"] = [each for each in group["Instances"] if each["InstanceId"] != instance]
        group["DesiredCapacity"] -= 1
        if group["DesiredCapacity"] < group["MinSize"]:
            yield f"{group['AutoScalingGroupName']} shrinks below its MinSize"

    def _as_it_ends(self, key: str, home: str) -> Document:
        pod = self._placement.pods[key]
        if key not in self._evicted:
            return pod
        name = pod["metadata"]["name"]
        if _owner_kind(pod) != "StatefulSet":
            name = self._names.suffixed(name.rpartition("-")[0] or name)
        metadata = {
            **pod["metadata"],
            "name": name,
            "uid": self._names.suffixed("uid", 12),
            "creationTimestamp": LONG_AGO,
        }
        return {**pod, "metadata": metadata, "spec": {**pod["spec"], "nodeName": home}}


def _instance_of(node: Document) -> str:
    return str(node["spec"].get("providerID", "")).rpartition("/")[2]


def _owner_kind(pod: Document) -> str:
    return next((str(owner["kind"]) for owner in pod["metadata"].get("ownerReferences", ())), "")


def _has_finished(pod: Document) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def _needs_a_home(pod: Document) -> bool:
    return _owner_kind(pod) not in ("DaemonSet", "Node") and not pod["metadata"].get("deletionTimestamp")
