"""Auto Scaling groups."""

import math
from collections.abc import Mapping
from enum import StrEnum
from functools import cached_property

from msgspec import Struct

from eks_spot.model.pool_sizes import NO_LIMITS, PoolSize
from eks_spot.model.resources import Extras, Resources
from eks_spot.model.selectors import Taint


def version_name(template: str, number: int) -> str:
    """As Instance.launched_from and Group.launches_from have it."""
    return f"{template} version {number}"


def template_and_number(name: str) -> tuple[str, int] | None:
    """What version_name made it from. None for a launch configuration."""
    template, _, number = name.rpartition(" version ")
    return (template, int(number)) if template.startswith("lt-") else None


class Market(StrEnum):
    SPOT = "spot"
    ON_DEMAND = "on-demand"


class Instance(Struct, frozen=True):
    id: str
    type: str
    zone: str
    state: str = "InService"
    protected: bool = True
    launched_from: str = ""
    """Its launch template and version, if known."""

    @property
    def counts(self) -> bool:
        """Whether it counts towards the group's desired capacity."""
        return self.state.startswith(("Pending", "InService", "ReplacingRootVolume", "RootVolumeReplaced"))


class Template(Struct, frozen=True):
    """What a new node of a group will advertise, whichever type it turns out to be."""

    allocatable: Resources
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    extras: Extras = ()


class LaunchFailure(Struct, frozen=True):
    at: float
    message: str


class Group(Struct, frozen=True, kw_only=True, dict=True):
    name: str
    zones: tuple[str, ...]
    types: tuple[str, ...]
    market: Market | None
    """None if the group mixes the two, or does not say."""
    template: Template | None
    """None if its tags do not describe its nodes."""
    min_size: int = 0
    max_size: int
    desired: int = 0
    instances: tuple[Instance, ...] = ()
    launches_cheapest: bool = False
    rebalances_zones: bool = False
    """AWS would answer a removal by ending a node in another zone, undrained."""
    protects_instances: bool = True
    """From scale-in. Otherwise AWS ends a node, undrained, when a raised capacity is overwritten."""
    pool: str = ""
    pool_limits: PoolSize = NO_LIMITS
    vcpus: int = 0
    """Of its largest type, if the catalog knows any."""
    priority: int = 0
    settings: tuple[tuple[str, str], ...] = ()
    """Its pool's own, as its tags have them."""
    launches_from: str = ""
    """The launch template and version that its next instance gets, if known."""
    alias: tuple[str, str] | None = None
    """Its launch template's id and $Latest or $Default, if it names no version by number."""
    rolled_by_aws: bool = False
    """It is a managed node group's, or an instance refresh is under way."""
    halted: str = ""
    """Why AWS would launch nothing, whatever its desired capacity."""
    inferred: bool = False
    """Its types, market or template are told from its nodes or launch template, which no running scaler does."""
    failure: LaunchFailure | None = None
    """Its latest. It is only looked for while the group is short of instances."""

    @property
    def kin(self) -> str:
        """Its pool. Groups that no pool made count as two, since GPUs run short apart from the rest."""
        return self.pool or ("(GPU groups)" if self.template and self.template.allocatable.gpus else "(other groups)")

    @property
    def node_size(self) -> PoolSize:
        """What one of its nodes takes of its pool's limits."""
        offered = self.template.allocatable if self.template else Resources()
        return PoolSize(1, self.vcpus or math.ceil(offered.cpu / 1000), offered.gpus)

    @cached_property
    def members(self) -> tuple[Instance, ...]:
        return tuple(instance for instance in self.instances if instance.counts)

    def has_outgrown(self, instance: Instance) -> bool:
        """Whether it would now launch from something else than that instance was. Both must be known."""
        return instance.launched_from != self.launches_from and bool(instance.launched_from and self.launches_from)

    @cached_property
    def is_protected(self) -> bool:
        """An instance gets its protection as it goes into service."""
        return self.protects_instances and all(each.protected for each in self.instances if each.state == "InService")
