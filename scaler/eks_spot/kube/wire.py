"""The fields that the scaler reads of each Kubernetes object. Decoding skips the rest, so it is fast and small."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Struct, field

from eks_spot.model.pods import Owner
from eks_spot.model.resources import Quantity
from eks_spot.model.selectors import Requirement, Taint, Toleration

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_shared_owner = lru_cache(maxsize=16384)(Owner)


class Wire(Struct, rename="camel", gc=False, omit_defaults=True):
    pass


class Present(Wire):
    """An object of which it only matters that it is there."""


class OwnerReference(Wire):
    kind: str
    name: str
    controller: bool = False


class Metadata(Wire):
    name: str = ""
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def owner(self) -> Owner | None:
        for reference in self.owner_references:
            if reference.controller:
                return _shared_owner(reference.kind, self.namespace, reference.name)
        return None

    def unless(self, annotation: str, harmless: str) -> str:
        """The annotation, if it has any other value. A misspelt opt-out still means to opt out."""
        value = self.annotations.get(annotation, harmless)
        return "" if value.strip().lower() == harmless else f"{annotation}={value}"


class Object(Wire):
    metadata: Metadata = field(default_factory=Metadata)


class Condition(Wire):
    type: str
    status: str
    last_transition_time: datetime | None = None


class LabelSelector(Wire):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class NodeSelectorTerm(Wire):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Wire):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class PreferredNodes(Wire):
    weight: int = 1
    preference: NodeSelectorTerm = field(default_factory=NodeSelectorTerm)


class NodeAffinity(Wire):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[PreferredNodes, ...] = field(default=(), name=_PREFERRED)


class PodAffinityTerm(Wire):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PreferredPods(Wire):
    weight: int = 1
    pod_affinity_term: PodAffinityTerm = field(default_factory=PodAffinityTerm)


class PodAffinity(Wire):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[PreferredPods, ...] = field(default=(), name=_PREFERRED)


class Affinity(Wire):
    node_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    pod_affinity: PodAffinity = field(default_factory=PodAffinity)
    pod_anti_affinity: PodAffinity = field(default_factory=PodAffinity)


class Spread(Wire):
    topology_key: str = ""
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    max_skew: int = 1
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Requirements(Wire):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}


class Port(Wire):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = ""


class Container(Wire):
    name: str = ""
    resources: Requirements = field(default_factory=Requirements)
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""


class EmptyDir(Wire):
    medium: str = ""


class ClaimReference(Wire):
    claim_name: str = ""


class Volume(Wire):
    name: str
    persistent_volume_claim: ClaimReference | None = None
    ephemeral: Present | None = None
    csi: Present | None = None
    nfs: Present | None = None
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None
    config_map: Present | None = None
    secret: Present | None = None
    projected: Present | None = None
    image: Present | None = None
    downward_api: Present | None = field(default=None, name="downwardAPI")


class PodSpec(Wire):
    node_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Requirements = field(default_factory=Requirements)
    overhead: dict[str, Quantity] = {}
    node_selector: dict[str, str] = {}
    affinity: Affinity = field(default_factory=Affinity)
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[Spread, ...] = ()
    volumes: tuple[Volume, ...] = ()
    host_network: bool = False
    restart_policy: str = "Always"
    termination_grace_period_seconds: int = 30
    scheduler_name: str = "default-scheduler"
    scheduling_gates: tuple[Present, ...] = ()
    resource_claims: tuple[Present, ...] = ()


class ContainerStatus(Wire):
    name: str = ""
    allocated_resources: dict[str, Quantity] = {}
    resources: Requirements = field(default_factory=Requirements)


class PodStatus(Wire):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    allocated_resources: dict[str, Quantity] = {}
    start_time: datetime | None = None


class Pod(Object):
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)


class NodeSpec(Wire):
    provider_id: str = field(default="", name="providerID")
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Wire):
    allocatable: dict[str, Quantity] = {}
    conditions: tuple[Condition, ...] = ()


class Node(Object):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    @property
    def instance_id(self) -> str:
        return self.spec.provider_id.rpartition("/")[2]


class PodTemplate(Object):
    spec: PodSpec = field(default_factory=PodSpec)


class RollingUpdate(Wire):
    max_surge: int | str = "25%"


class Strategy(Wire):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = field(default_factory=RollingUpdate)


class ControllerSpec(Wire):
    replicas: Annotated[int, Meta(le=2**31 - 1)] = 1
    min_ready_seconds: int = 0
    template: PodTemplate = field(default_factory=PodTemplate)
    strategy: Strategy = field(default_factory=Strategy)


class ControllerStatus(Wire):
    observed_generation: int | None = None
    replicas: int = 0
    current_replicas: int = 0
    updated_replicas: int = 0
    current_revision: str = ""
    update_revision: str = ""


class Controller(Object):
    """A Deployment, ReplicaSet, ReplicationController, StatefulSet or DaemonSet."""

    spec: ControllerSpec = field(default_factory=ControllerSpec)
    status: ControllerStatus = field(default_factory=ControllerStatus)


class BudgetSpec(Wire):
    selector: LabelSelector | None = None
    max_unavailable: int | str | None = None
    min_available: int | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Wire):
    observed_generation: int | None = None
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class Budget(Object):
    spec: BudgetSpec = field(default_factory=BudgetSpec)
    status: BudgetStatus = field(default_factory=BudgetStatus)


class ServiceSpec(Wire):
    type: str = "ClusterIP"
    selector: dict[str, str] = {}
    allocate_load_balancer_node_ports: bool = True


class Service(Object):
    spec: ServiceSpec = field(default_factory=ServiceSpec)


class Usage(Wire):
    hard: dict[str, Quantity] = {}
    used: dict[str, Quantity] = {}


class Quota(Object):
    spec: Usage = field(default_factory=Usage)
    status: Usage = field(default_factory=Usage)


class Limit(Wire):
    type: str = ""
    default_request: dict[str, Quantity] = {}
    default: dict[str, Quantity] = {}
    max: dict[str, Quantity] = {}
    min: dict[str, Quantity] = {}


class LimitRangeSpec(Wire):
    limits: tuple[Limit, ...] | None = None


class LimitRange(Object):
    spec: LimitRangeSpec = field(default_factory=LimitRangeSpec)


class ConfigMap(Object):
    data: dict[str, str] = {}


def seconds(moment: datetime | None) -> float:
    if moment is None:
        return 0
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
