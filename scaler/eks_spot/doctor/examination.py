"""What the doctor needs beyond a snapshot's other files. It is stored, so a field is only ever added, with a default.

It holds parsed facts, and never a command line or an environment.
"""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from eks_spot.kube.autoscaler_report import Report
from eks_spot.model import keys
from eks_spot.model.pods import Owner

EXAMINATION_FILE = "examination.json"
VERSION = 1
BY_HAND = f"the snapshot has no {EXAMINATION_FILE}, which `eks-spot snapshot` writes"


class Topic(StrEnum):
    """Something that may have been out of sight."""

    CONTROLLERS = "controllers"
    KUBERNETES_VERSION = "kubernetes-version"
    GROUPS = "groups"
    UNTAGGED_GROUPS = "untagged-groups"
    HOOKS = "hooks"
    LAUNCH_TIMES = "launch-times"
    PRIORITIES = "priorities"
    STATUS = "status"
    LEASE = "lease"
    NODES = "nodes"
    WORKLOADS = "workloads"
    BUDGETS = "budgets"


class _Record(Struct, kw_only=True, omit_defaults=True):
    pass


class Rights(_Record, kw_only=True):
    denied: tuple[str, ...] = ()
    unknown: str = ""
    """Why some or all of them could not be told."""
    role: str = ""
    unscoped: str = ""
    """An action that it may take on another cluster's groups."""


class Controller(_Record, kw_only=True):
    kind: str
    namespace: str
    name: str
    replicas: int = 1

    @property
    def id(self) -> Owner:
        return Owner(self.kind, self.namespace, self.name)


class Entitled(Controller, kw_only=True):
    """One whose rights are checked."""

    container: str = ""
    service_account: str = "default"
    kubernetes_rights: Rights | None = None
    aws_rights: Rights | None = None


class Autoscaler(Entitled, kw_only=True):
    tag: str = ""
    home: str = keys.NAMESPACE
    """Its --namespace, where its ConfigMaps and its Lease are."""
    expanders: tuple[str, ...] = ()
    status_map: str = keys.AUTOSCALER_STATUS_CONFIG_MAP
    """Empty if it writes none."""
    lease: str = keys.AUTOSCALER
    """Empty if it elects no leader."""
    discovery_tags: tuple[str, ...] = ()
    """Each is KEY or KEY=VALUE."""
    named_groups: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    """Those that it finds in either way."""
    drains: bool = True
    """Nodes that hold pods."""
    has_quotas: bool = False
    max_nodes: int = 0
    max_vcpus: int = 0
    unsettled: str = ""
    """Why its options cannot be relied on."""


class Scaler(Entitled, kw_only=True):
    acts: bool = False
    autoscaler_namespace: str = keys.NAMESPACE
    has_queue: bool = False
    has_price_file: bool = False


class Queue(_Record, kw_only=True):
    readers: tuple[str, ...]
    exists: bool = True
    waiting: int = 0
    """The fewer messages of two looks, a few seconds apart."""
    is_fed: bool = True
    unknown: str = ""


class PriorityMap(_Record, kw_only=True):
    namespace: str
    text: str
    """What the expander goes by."""
    users_text: str = ""
    """What the user had written, while a scaler's ranking stands in its place."""
    exempt_from: tuple[str, ...] = ()


class Status(_Record, kw_only=True):
    """An autoscaler's."""

    namespace: str
    name: str
    age_seconds: float | None
    initializing: bool = False
    report: Report | None = None


class Lease(_Record, kw_only=True):
    """The scaler's."""

    is_held: bool
    age_seconds: float | None


class Examination(_Record, kw_only=True):
    version: int
    kubernetes_version: str = ""
    autoscalers: list[Autoscaler] = []
    scalers: list[Scaler] = []
    karpenters: list[Controller] = []
    termination_handlers: list[Controller] = []
    queues: list[Queue] = []
    priority_maps: list[PriorityMap] = []
    statuses: list[Status] = []
    lease: Lease | None = None
    other_groups: list[dict[str, Any]] = []
    """The descriptions of the cluster's groups that lack the usual discovery tags."""
    hooks: dict[str, dict[str, int]] = {}
    """By group and name, the heartbeat timeouts of termination hooks."""
    unjoined: dict[str, float] = {}
    """For how many seconds each instance that has no Node has run."""
    gaps: dict[str, str] = {}
    """By Topic, why it is not known."""
