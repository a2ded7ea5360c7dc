"""Nodes, real or yet to be launched, as places to put pods."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.cluster import Cluster, Node
from eks_spot.model.groups import Group
from eks_spot.model.pod_lists import PodList
from eks_spot.model.pods import NODE_NAME, HostPort, Pod, PodClass, in_both
from eks_spot.model.resources import Resources, total
from eks_spot.model.selectors import Toleration, selecting
from eks_spot.model.storage import ATTACHABLE, Attachment
from eks_spot.model.workloads import DaemonSet
from eks_spot.scheduling.gates import CORDON, Gate

# Most Nitro types share 28 attachments among volumes, the root disk and up to 15 network interfaces.
_CAUTIOUS_ATTACHMENTS = 12
# The DaemonSet controller adds these to every pod that it makes.
_DAEMON_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{name}", "Exists", effect=effect)
    for effect, names in (
        ("NoExecute", ("not-ready", "unreachable")),
        ("NoSchedule", ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")),
    )
    for name in names
)


class Host(NamedTuple):
    name: str
    gate: Gate
    labels: Mapping[str, str]
    allocatable: Resources
    free: Resources
    extras: Mapping[str, float] = {}
    """What is free of them."""
    ports: tuple[HostPort, ...] = ()
    """Those in use."""
    awaited: tuple[Pod, ...] = ()
    """DaemonSet pods that have yet to come. Their room is set aside."""

    def takes(self, pod: PodClass) -> bool:
        return (
            pod.requests.fits_in(self.free)
            and self.gate.admits(pod)
            and (not pod.extras or all(amount <= self.free_of(name) for name, amount in pod.extras))
            and (not pod.ports or not any(port.clashes_with(used) for port in pod.ports for used in self.ports))
        )

    def holding(self, *pods: PodClass) -> "Host":
        extras, ports = self.extras, self.ports
        for pod in pods:
            ports += pod.ports
            if pod.extras:
                extras = {**extras, **{name: extras[name] - amount for name, amount in pod.extras if name in extras}}
        free = self.free.minus(pods[0].requests if len(pods) == 1 else total(pod.requests for pod in pods))
        return tuple.__new__(Host, (*self[:4], free, extras, ports, self.awaited))

    def without(self, pod: PodClass) -> "Host":
        extras = {
            **self.extras,
            **{name: self.extras[name] + amount for name, amount in pod.extras if name in self.extras},
        }
        ports = tuple(port for port in self.ports if port not in pod.ports)
        return self._replace(free=self.free.plus(pod.requests), extras=extras, ports=ports)

    def named(self, name: str) -> "Host":
        """One of a group's new nodes."""
        return self._replace(name=name, labels={**self.labels, keys.HOSTNAME_LABEL: f"new/{name}"})

    def free_of(self, name: str) -> float:
        return self.extras.get(name, math.inf if name.startswith(ATTACHABLE) else 0)


class Hosts:
    """Makes the hosts of one cluster."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._daemons = tuple(
            cluster.pods_by_owner.get(daemon.id, PodList()).finding(_next_pod, daemon) for daemon in cluster.daemon_sets
        )

    def of_node(self, node: Node) -> Host:
        cluster = self._cluster
        return cluster.pods_on(node.name).finding(_host, node, self._daemons, cluster.undetached(node.name))

    def of_group(self, group: Group) -> Host | None:
        """A new node of the group, if it is known what that would be like."""
        if (template := group.template) is None:
            return None
        gate = Gate.of_group(group)
        awaited = tuple(each.pod for each in self._daemons if gate.may_admit(each.pod.pod_class))
        cautious, nodes = self._cautious_attach_limits, self._cluster.node_of_instance
        siblings = filter(None, (nodes.get(instance.id) for instance in group.instances)) if cautious else ()
        extras = cautious | _lowest_attach_limits(siblings) | dict(template.extras)
        host = Host(group.name, gate, gate.labels, template.allocatable, template.allocatable, extras, awaited=awaited)
        return host.holding(*(pod.pod_class for pod in awaited))

    @cached_property
    def _cautious_attach_limits(self) -> dict[str, int]:
        lowest = _lowest_attach_limits(self._cluster.nodes)
        return {name: min(limit, _CAUTIOUS_ATTACHMENTS) for name, limit in lowest.items()}


def _host(pods: PodList, node: Node, daemons: Sequence[DaemonSet], undetached: Sequence[Attachment]) -> Host:
    gate = Gate.of_node(node, (*node.taints, CORDON[0]) if node.cordoned else node.taints)
    present, unmarked = {pod.owner for pod in pods}, Gate([gate.labels], node.own_taints)
    awaited = tuple(each.pod for each in daemons if each.id not in present and unmarked.admits(each.pod.pod_class))
    lingering = [ATTACHABLE + attachment.driver for attachment in undetached]
    extras = {name: amount - lingering.count(name) for name, amount in node.extras}
    host = Host(node.name, gate, gate.labels, node.allocatable, node.allocatable, extras, awaited=awaited)
    return host.holding(*(pod.pod_class for pod in (*awaited, *pods)))


def _next_pod(pods: PodList, daemon: DaemonSet) -> DaemonSet:
    """A LimitRange, a RuntimeClass or a webhook can give the pods more than their template asks for."""
    pod = _as_its_controller_sees(daemon.pod)
    asked = reduce(_asking_no_less, dict.fromkeys(each.pod_class for each in pods), pod.pod_class)
    return DaemonSet(daemon.id, replace(pod, pod_class=asked))


def _as_its_controller_sees(daemon: Pod) -> Pod:
    asked = daemon.pod_class
    terms = in_both(asked.node_terms, (selecting({NODE_NAME: daemon.node}),)) if daemon.node else asked.node_terms
    return replace(
        daemon, pod_class=replace(asked, node_terms=terms, tolerations=asked.tolerations + _DAEMON_TOLERATIONS)
    )


def _asking_no_less(template: PodClass, seen: PodClass) -> PodClass:
    return replace(
        template,
        requests=template.requests.at_least(seen.requests),
        extras=tuple((Counter(dict(template.extras)) | Counter(dict(seen.extras))).items()),
        ports=tuple(dict.fromkeys(template.ports + seen.ports)),
    )


def _lowest_attach_limits(nodes: Iterable[Node]) -> dict[str, int]:
    limits = (each for node in nodes for each in node.extras if each[0].startswith(ATTACHABLE))
    return dict(sorted(limits, reverse=True))
