"""The fields that the scaler reads of each Kubernetes object. Decoding skips the rest, so it is fast and small."""

from datetime import datetime

from msgspec import Struct, field

from eks_spot.model.resources import Quantity
from eks_spot.model.selectors import Requirement, Taint, Toleration


class Wire(Struct, rename="camel", gc=False):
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
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()


class Object(Wire):
    metadata: Metadata = field(default_factory=Metadata)


class Condition(Wire):
    type: str
    status: str


class LabelSelector(Wire):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class NodeSelectorTerm(Wire):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Wire):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class NodeAffinity(Wire):
    required: NodeSelector | None = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class PodAffinityTerm(Wire):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Present | None = None


class PodAffinity(Wire):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")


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
    host_port: int = 0


class Container(Wire):
    name: str = ""
    resources: Requirements = field(default_factory=Requirements)
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""


class EmptyDir(Wire):
    medium: str = ""


class Volume(Wire):
    name: str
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
    scheduler_name: str = "default-scheduler"
    scheduling_gates: tuple[Present, ...] = ()
    resource_claims: tuple[Present, ...] = ()


class ContainerStatus(Wire):
    name: str = ""
    allocated_resources: dict[str, Quantity] = {}


class PodStatus(Wire):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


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


class PodTemplate(Wire):
    spec: PodSpec = field(default_factory=PodSpec)


class ControllerSpec(Wire):
    replicas: int = 1
    template: PodTemplate = field(default_factory=PodTemplate)


class ControllerStatus(Wire):
    current_revision: str = ""
    update_revision: str = ""


class Controller(Object):
    """A ReplicaSet, ReplicationController, StatefulSet or DaemonSet."""

    spec: ControllerSpec = field(default_factory=ControllerSpec)
    status: ControllerStatus = field(default_factory=ControllerStatus)


class BudgetSpec(Wire):
    selector: LabelSelector | None = None


class BudgetStatus(Wire):
    disruptions_allowed: int = 0


class Budget(Object):
    spec: BudgetSpec = field(default_factory=BudgetSpec)
    status: BudgetStatus = field(default_factory=BudgetStatus)


class ConfigMap(Object):
    data: dict[str, str] = {}
