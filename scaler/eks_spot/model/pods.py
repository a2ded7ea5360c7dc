"""Pods, and their rules on where they may run."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from eks_spot.model.resources import Extras, Resources
from eks_spot.model.selectors import Selector, Toleration, selects
from eks_spot.model.settings import OptOut

NODE_NAME = "field:metadata.name"
"""Lets a rule on a node's name be written as one on its labels. No real label has a colon."""


class HostPort(NamedTuple):
    port: int
    protocol: str = "TCP"
    address: str = "0.0.0.0"

    def clashes_with(self, other: "HostPort") -> bool:
        shared = self.address == other.address or "0.0.0.0" in (self.address, other.address)
        return shared and (self.port, self.protocol) == (other.port, other.protocol)


class PodClass(Struct, frozen=True, cache_hash=True):
    """What a pod asks of a node. Replicas are alike, so fit is worked out once for each class."""

    requests: Resources
    node_terms: tuple[Selector, ...] = ((),)
    """A node must match one of these."""
    tolerations: tuple[Toleration, ...] = ()
    unjudged: str = ""
    """A scheduling rule of the pod's that the model does not capture. Such a pod is never moved."""
    extras: Extras = ()
    ports: tuple[HostPort, ...] = ()


def in_both(terms: tuple[Selector, ...], others: tuple[Selector, ...]) -> tuple[Selector, ...]:
    """The node terms that hold where one of each list does."""
    return terms if others == terms else tuple(tuple(dict.fromkeys(one + other)) for one in terms for other in others)


class Owner(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class PodSelector(Struct, frozen=True):
    selector: Selector
    namespace: str

    def selects(self, pod: "Pod") -> bool:
        return pod.namespace == self.namespace and selects(self.selector, pod.labels)


class Term(Struct, frozen=True, cache_hash=True):
    """Some pods, and the label whose values divide the nodes into domains, such as hosts or zones."""

    selector: Selector
    key: str
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None
    """For more namespaces, by their labels."""
    weight: int = 0
    """Of a preferred one."""


class Spread(Struct, frozen=True, kw_only=True, cache_hash=True):
    term: Term
    max_skew: int
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


class PodRules(Struct, frozen=True, cache_hash=True):
    """Pod affinity, anti-affinity and topology spread: the rules that depend on where other pods are."""

    attracts: tuple[Term, ...] = ()
    repels: tuple[Term, ...] = ()
    spreads: tuple[Spread, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.attracts or self.repels or self.spreads)

    def terms(self) -> Iterator[Term]:
        yield from (*self.attracts, *self.repels, *(spread.term for spread in self.spreads))


class Plea(NamedTuple):
    """An annotation by which a pod asks not to be evicted."""

    kind: OptOut
    text: str
    until: float = math.inf


class Pod(Struct, frozen=True, kw_only=True, gc=False):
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
    changed_at: float = 0
    """When it last became ready, or stopped being so."""
    started: bool = True
    unschedulable: bool = False
    """The scheduler has tried it, and found no node."""
    stops_by: float | None = None
    """Once it has been deleted: the end of its grace period."""
    finishes: bool = False
    """It runs to completion, as a Job's pod does."""
    pleas: tuple[Plea, ...] = ()
    local_volume: str = ""
    """A volume whose data would be lost with the node."""
    claims: tuple[str, ...] = ()
    """The PersistentVolumeClaims that its replacement would use too."""
    own_claims: tuple[str, ...] = ()
    """Those made for this pod alone."""
    limits: Resources = Resources()
    required: PodRules = PodRules()
    preferred: PodRules = PodRules()
    preferred_nodes: tuple[tuple[int, Selector], ...] = ()
    """Each with its weight."""
    when_single: str = ""
    """What its annotation says to do if it is the only replica."""
    released: str = ""
    """The template hash that the scaler took off it, so that its ReplicaSet would make a successor."""
    grace_seconds: int = 30
    scale_up_delay: float = 0
    """From its creation, by its annotation: how long the autoscaler buys no node for it."""
    ghost: bool = False
    """Room that is kept for a pod that may come."""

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
    def serves(self) -> bool:
        return self.ready and not self.terminating

    @property
    def holds_its_node(self) -> bool:
        """It would be killed with its node, having never been told to stop."""
        return not (self.goes_with_node or self.terminating)

    @property
    def still_released(self) -> bool:
        """It has been neither given back nor told to stop."""
        return bool(self.released) and not self.terminating

    @property
    def needs_a_home(self) -> bool:
        return not (self.goes_with_node or self.terminating or self.released)
