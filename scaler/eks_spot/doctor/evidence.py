"""All that the rules look at, whether it came from a live cluster or a snapshot."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eks_spot.aws.group_descriptions import read_groups
from eks_spot.aws.group_settings import GroupSettings, read_settings
from eks_spot.aws.outlines import Outline, read_outlines
from eks_spot.catalog.instance_types import InstanceType
from eks_spot.doctor.examination import Autoscaler, Controller, Examination, Scaler, Topic
from eks_spot.kube import wire
from eks_spot.kube.autoscaler_report import GroupReport
from eks_spot.kube.objects import KINDS, cluster_of
from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Node
from eks_spot.model.groups import Group, Market
from eks_spot.model.pods import Pod
from eks_spot.rules.groups import says_spot
from eks_spot.rules.mistake import NotChecked
from eks_spot.rules.shapes import described
from eks_spot.snapshot.inference import completed

JUDGED_KINDS = {
    "Node": Topic.NODES,
    "Pod": Topic.WORKLOADS,
    "ReplicaSet": Topic.WORKLOADS,
    "StatefulSet": Topic.WORKLOADS,
    "Deployment": Topic.WORKLOADS,
    "PodDisruptionBudget": Topic.BUDGETS,
}


def exemptions_in(tags: Mapping[str, str]) -> tuple[str, ...]:
    """As for the policy pack, one counts only with a reason."""
    marked = (key for key, reason in tags.items() if key.startswith(keys.EXEMPTION_PREFIX) and reason.strip())
    return tuple(key.removeprefix(keys.EXEMPTION_PREFIX) for key in marked)


class Objects:
    """Takes Kubernetes objects one at a time, so that a large cluster is never held as it was written."""

    def __init__(self) -> None:
        self.exemptions: dict[str, tuple[str, ...]] = {}
        self._read: dict[tuple[str, str], object] = {}

    def add(self, kind: str, item: wire.Object) -> None:
        self._read[kind, item.metadata.key] = KINDS[kind].read(item)
        if exempt := exemptions_in(item.metadata.annotations):
            self.exemptions[f"{kind} {item.metadata.key}"] = exempt

    def cluster(self) -> Cluster:
        return cluster_of(self._read.values())


@dataclass(frozen=True, eq=False)
class SeenGroup:
    settings: GroupSettings
    model: Group
    outline: Outline
    nodes: Sequence[Node]

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def subject(self) -> str:
        return f"group {self.name}"

    @property
    def is_managed(self) -> bool:
        return bool(self.settings.node_group)

    @property
    def types(self) -> list[InstanceType]:
        """Raises NotChecked if they are not known."""
        if not self.model.types:
            raise NotChecked("a group lists no instance types, and has no instance to tell them by")
        return [described(name) for name in self.model.types]

    @property
    def buys_spot(self) -> bool:
        """Raises NotChecked if that is not known."""
        if mixed := self.settings.distribution:
            return mixed.on_demand_percentage_above_base_capacity < 100
        if self.model.market is None and self.outline.market_is_open:
            raise NotChecked("a group's launch template was not read, and its nodes' labels name no market")
        return self.model.market is Market.SPOT


@dataclass(frozen=True, kw_only=True)
class Evidence:
    now: float
    name: str
    region: str
    examination: Examination
    cluster: Cluster
    seen_groups: Sequence[SeenGroup]
    exemptions: Mapping[str, Sequence[str]]
    """By subject, the ids of rules."""

    def knows(self, topic: Topic) -> bool:
        return topic not in self.examination.gaps

    def need(self, *topics: Topic) -> None:
        for topic in topics:
            if not self.knows(topic):
                raise NotChecked(self.examination.gaps[topic])

    def need_autoscaler(self) -> None:
        if not self.running_autoscalers:
            self.need(Topic.CONTROLLERS)
            raise NotChecked("no Deployment runs a Cluster Autoscaler")

    @property
    def groups(self) -> Sequence[SeenGroup]:
        self.need(Topic.GROUPS)
        return self.seen_groups

    @property
    def running_autoscalers(self) -> list[Autoscaler]:
        return [each for each in self.examination.autoscalers if each.replicas]

    @property
    def autoscalers(self) -> list[Autoscaler]:
        """Those that run, for a rule that goes by their options."""
        self.need_autoscaler()
        for each in self.running_autoscalers:
            if each.unsettled:
                raise NotChecked(f"{each.id}: {each.unsettled}")
        return self.running_autoscalers

    @property
    def scalers(self) -> list[Scaler]:
        """Those that run."""
        running = [each for each in self.examination.scalers if each.replicas]
        if not running:
            self.need(Topic.CONTROLLERS)
            if self.examination.lease and self.examination.lease.is_held:
                raise NotChecked("a scaler holds the Lease, and no Deployment runs one, so its options are not known")
        return running

    @property
    def known_autoscalers(self) -> list[Autoscaler]:
        """Those that run, and whose options could be read."""
        return [each for each in self.running_autoscalers if not each.unsettled]

    @property
    def group_reports(self) -> Iterator[tuple[str, GroupReport]]:
        return (pair for each in self.examination.statuses if each.report for pair in each.report.groups.items())

    def is_autoscaled(self, group: SeenGroup) -> bool:
        return group.settings.can_grow and group.name in self._found_groups

    @cached_property
    def _found_groups(self) -> set[str]:
        """By the usual tags and the statuses, if no autoscaler's options are known."""
        if known := self.known_autoscalers:
            return {name for each in known for name in each.groups}
        tagged = (each.name for each in self.seen_groups if keys.ENABLED_TAG in each.settings.tags)
        return {*tagged, *(name for name, _ in self.group_reports)}

    def pods_of(self, controller: Controller) -> list[Pod]:
        owners = [each.id for each in self.cluster.workloads if each.parent == controller.id]
        return [pod for owner in owners for pod in self.cluster.replicas_of(owner)]

    def workload_of(self, pod: Pod) -> str:
        """As its user knows it."""
        workload = self.cluster.workload_of.get(pod.owner)
        return workload.title if workload else str(pod.owner or f"Pod {pod.key}")

    @cached_property
    def spot_nodes(self) -> set[str]:
        labelled = (each for each in self.cluster.nodes if says_spot(labels_of([each])))
        bought = (node for group in self.seen_groups if group.model.market is Market.SPOT for node in group.nodes)
        return {node.name for node in (*labelled, *bought)}

    @cached_property
    def selected_labels(self) -> set[str]:
        """The keys by which pods choose their nodes."""
        classes = {pod.pod_class for pod in self.cluster.pods if not pod.goes_with_node}
        return {each.key for pod_class in classes for term in pod_class.node_terms for each in term}

    def aws(self, *words: str) -> list[str]:
        return ["aws", *words, *([f"--region={self.region}"] if self.region else [])]


def labels_of(nodes: Iterable[Node]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for node in nodes:
        for key, value in node.labels.items():
            found.setdefault(key, set()).add(value)
    return found


def seen_groups(descriptions: Iterable[Any], cluster: Cluster) -> list[SeenGroup]:
    """Of two with one name, the later."""
    latest = {str(each.get("AutoScalingGroupName")): each for each in descriptions}
    reply = {"AutoScalingGroups": list(latest.values())}
    outlines, seen = read_outlines(reply), []
    for group, settings in zip(read_groups(reply), read_settings(reply["AutoScalingGroups"]), strict=True):
        nodes = [node for each in group.members if (node := cluster.node_of_instance.get(each.id))]
        seen.append(SeenGroup(settings, completed(group, outlines[group.name], cluster), outlines[group.name], nodes))
    return sorted(seen, key=lambda each: each.name)
