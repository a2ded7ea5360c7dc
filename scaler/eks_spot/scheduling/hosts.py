"""Nodes, real or yet to be launched, as places to put pods."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Node, PodClass
from eks_spot.model.groups import Group
from eks_spot.model.resources import Resources, total
from eks_spot.model.selectors import Taint, selects


class Gate:
    """Which pods a node's labels and taints let in. A group has one set of labels for each type it may launch."""

    def __init__(self, label_sets: Sequence[Mapping[str, str]], taints: Sequence[Taint]) -> None:
        self._label_sets = label_sets
        self._hard = [taint for taint in taints if taint.effect != "PreferNoSchedule"]
        self._soft = [taint for taint in taints if taint.effect == "PreferNoSchedule"]
        self._verdicts: dict[PodClass, bool] = {}

    @property
    def labels(self) -> Mapping[str, str]:
        """Of a group, those of its first type and zone, by which the autoscaler judges it too."""
        return self._label_sets[0]

    def admits(self, pod: PodClass) -> bool:
        if (verdict := self._verdicts.get(pod)) is None:
            verdict = self._verdicts[pod] = all(self._admits(pod, labels) for labels in self._label_sets)
        return verdict

    def may_admit(self, pod: PodClass) -> bool:
        return any(self._admits(pod, labels) for labels in self._label_sets)

    def is_selected_by(self, pod: PodClass) -> bool:
        return any(selects(term, self.labels) for term in pod.node_terms)

    def is_tolerated_by(self, pod: PodClass) -> bool:
        return _tolerates(pod, self._hard)

    def discourages(self, pod: PodClass) -> bool:
        return not _tolerates(pod, self._soft)

    def _admits(self, pod: PodClass, labels: Mapping[str, str]) -> bool:
        return _tolerates(pod, self._hard) and any(selects(term, labels) for term in pod.node_terms)


def _tolerates(pod: PodClass, taints: Sequence[Taint]) -> bool:
    return all(any(toleration.tolerates(taint) for toleration in pod.tolerations) for taint in taints)


class Host(NamedTuple):
    name: str
    gate: Gate
    allocatable: Resources
    free: Resources

    def takes(self, pod: PodClass) -> bool:
        return pod.requests.fits_in(self.free) and self.gate.admits(pod)

    def holding(self, requests: Resources) -> "Host":
        return Host(self.name, self.gate, self.allocatable, self.free.minus(requests))


class Hosts:
    """Makes hosts for one cluster, with room set aside for the DaemonSet pods that each will get."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._daemons = {daemon.id: daemon.pod_class for daemon in cluster.daemon_sets}
        # A LimitRange or a webhook can give the pods more than their template asks for.
        self._daemon_requests = {owner: pod_class.requests for owner, pod_class in self._daemons.items()}
        for pod in cluster.pods:
            if pod.owner in self._daemon_requests:
                self._daemon_requests[pod.owner] = self._daemon_requests[pod.owner].at_least(pod.pod_class.requests)

    def of_node(self, node: Node) -> Host:
        gate = Gate([node.labels], node.taints)
        pods = self._cluster.pods_on(node.name)
        present = {pod.owner for pod in pods}
        awaited = [
            self._daemon_requests[owner]
            for owner, pod_class in self._daemons.items()
            if owner not in present and gate.admits(pod_class)
        ]
        used = total([*awaited, *(pod.pod_class.requests for pod in pods)])
        return Host(node.name, gate, node.allocatable, node.allocatable.minus(used))

    def of_group(self, group: Group) -> Host | None:
        """A new node of the group, if it is known what that would be like."""
        if group.template is None:
            return None
        gate = Gate(
            [labels_of_launch(group, name, zone) for name in group.types or [""] for zone in group.zones],
            group.template.taints,
        )
        used = total(self._daemon_requests[owner] for owner, pod in self._daemons.items() if gate.may_admit(pod))
        return Host(group.name, gate, group.template.allocatable, group.template.allocatable.minus(used))


def labels_of_launch(group: Group, instance_type: str, zone: str) -> dict[str, str]:
    labels = {
        keys.OS_LABEL: "linux",
        **(group.template.labels if group.template else {}),
        keys.ZONE_LABEL: zone,
        keys.INSTANCE_TYPE_LABEL: instance_type,
    }
    return labels | {older: labels[key] for key, older in keys.OLDER_LABELS.items() if key in labels}
