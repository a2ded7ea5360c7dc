"""The Kubernetes objects that matter to the scaler, reduced to what it decides on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from eks_spot.model import keys
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import Selector, Taint, Toleration, selects


class PodClass(Struct, frozen=True, cache_hash=True):
    """What the scheduler sees of a pod. Replicas are alike, so fit is worked out once for each class."""

    requests: Resources
    node_terms: tuple[Selector, ...] = ((),)
    """A node must match one of these."""
    tolerations: tuple[Toleration, ...] = ()
    unjudged: str = ""
    """A scheduling rule of the pod's that the fields above do not capture. Such a pod is never moved."""


class Owner(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class PodSelector(Struct, frozen=True):
    selector: Selector
    namespaces: frozenset[str] | None
    """None stands for any namespace."""

    def selects(self, pod: "Pod") -> bool:
        return (self.namespaces is None or pod.namespace in self.namespaces) and selects(self.selector, pod.labels)


class Term(Struct, frozen=True, cache_hash=True):
    """Some pods, and the label whose values divide the nodes into domains, such as hosts or zones."""

    pods: PodSelector
    key: str


class Spread(Struct, frozen=True, kw_only=True, cache_hash=True):
    term: Term
    max_skew: int
    min_domains: int
    honours_affinity: bool
    honours_taints: bool


class Pod(Struct, frozen=True, kw_only=True):
    """A pod that runs or waits to. Finished pods take no room and are left out of the model."""

    namespace: str
    name: str
    uid: str
    pod_class: PodClass
    labels: Mapping[str, str] = {}
    owner: Owner | None = None
    node: str = ""
    created_at: float = 0
    ready: bool = False
    stops_by: float | None = None
    """Once it has been deleted: the end of its grace period."""
    opt_out: str = ""
    """The annotation by which it asks not to be evicted."""
    local_volume: str = ""
    """A volume whose data would be lost with the node."""
    attracts: tuple[Term, ...] = ()
    repels: tuple[Term, ...] = ()
    spreads: tuple[Spread, ...] = ()
    """Its required pod affinity, anti-affinity and topology spread."""

    @property
    def topology_rule(self) -> str:
        """By which its place depends on other pods. That is judged for a pending pod, but not yet for a move."""
        if self.attracts or self.repels:
            return f"required pod {'affinity' if self.attracts else 'anti-affinity'}"
        return "a hard topology spread" if self.spreads else ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def terminating(self) -> bool:
        return self.stops_by is not None

    @property
    def goes_with_node(self) -> bool:
        """DaemonSet and static pods are never evicted."""
        return self.owner is not None and self.owner.kind in ("DaemonSet", "Node")

    @property
    def needs_a_home(self) -> bool:
        return not self.goes_with_node and not self.terminating


class Mark(StrEnum):
    HELD = "held"
    """The scaler has told the autoscaler to leave the node alone."""
    CORDONED = "cordoned"


class Node(Struct, frozen=True, kw_only=True):
    name: str
    allocatable: Resources
    instance_id: str = ""
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    created_at: float = 0
    ready: bool = True
    cordoned: bool = False
    opt_out: str = ""
    """The annotation by which a user asks to keep it."""
    marks: frozenset[Mark] = frozenset()

    @property
    def being_deleted(self) -> bool:
        return any(taint.key == keys.AUTOSCALER_DELETION_TAINT for taint in self.taints)


class Workload(Struct, frozen=True, kw_only=True):
    """A ReplicaSet, ReplicationController or StatefulSet: an owner that replaces an evicted pod."""

    id: Owner
    replicas: int
    parent: Owner | None = None
    """The Deployment, for most ReplicaSets."""
    updating: bool = False
    pinned: bool = False
    """Its template names a node, so a replacement would come straight back."""

    @property
    def title(self) -> str:
        """What its user knows it as. Cool-downs go by this, so they outlast a rollout."""
        return str(self.parent or self.id)


class DaemonSet(Struct, frozen=True):
    id: Owner
    pod_class: PodClass


class Budget(Struct, frozen=True):
    """A PodDisruptionBudget."""

    key: str
    pods: PodSelector
    allowed: int


@dataclass(frozen=True)
class Cluster:
    nodes: Sequence[Node] = ()
    pods: Sequence[Pod] = ()
    workloads: Sequence[Workload] = ()
    daemon_sets: Sequence[DaemonSet] = ()
    budgets: Sequence[Budget] = ()

    @cached_property
    def node_named(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def node_of_instance(self) -> Mapping[str, Node]:
        return {node.instance_id: node for node in self.nodes if node.instance_id}

    @cached_property
    def workload_of(self) -> Mapping[Owner | None, Workload]:
        return {workload.id: workload for workload in self.workloads}

    @cached_property
    def _pods_by_node(self) -> Mapping[str, Sequence[Pod]]:
        pods = defaultdict(list)
        for pod in self.pods:
            pods[pod.node].append(pod)
        return pods

    def pods_on(self, node: str) -> Sequence[Pod]:
        return self._pods_by_node.get(node, ())

    def pods_to_rehome(self, node: str) -> list[Pod]:
        return [pod for pod in self.pods_on(node) if pod.needs_a_home]

    def is_empty(self, node: str) -> bool:
        return all(pod.goes_with_node for pod in self.pods_on(node))

    @property
    def pending_pods(self) -> list[Pod]:
        return self.pods_to_rehome("")
