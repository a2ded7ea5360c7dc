"""From a DescribeAutoScalingGroups reply to the model. Polls and snapshots both go through here."""

import re
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import field

from eks_spot.aws.wire import Tag, Wire
from eks_spot.catalog.instance_types import known_types
from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group, Instance, Market, Template, version_name
from eks_spot.model.pool_sizes import PoolSize
from eks_spot.model.regions import region_of
from eks_spot.model.resources import Resources, extras_among, parse_quantity
from eks_spot.model.selectors import Taint

MANAGED_TAG = "eks:nodegroup-name"


class _Specification(Wire):
    launch_template_id: str = ""
    version: str = ""


class _Instance(Wire):
    instance_id: str
    instance_type: str = ""
    availability_zone: str = ""
    lifecycle_state: str = "InService"
    protected_from_scale_in: bool = True
    launch_template: _Specification | None = None
    launch_configuration_name: str = ""


class _Override(Wire):
    instance_type: str = ""
    weighted_capacity: str = "1"
    launch_template_specification: _Specification | None = None


class _LaunchTemplate(Wire):
    launch_template_specification: _Specification | None = None
    overrides: tuple[_Override, ...] = ()


class _Distribution(Wire):
    on_demand_base_capacity: int = 0
    on_demand_percentage_above_base_capacity: int = 100
    on_demand_allocation_strategy: str = "prioritized"
    spot_allocation_strategy: str = "lowest-price"
    spot_instance_pools: int = 2
    distribution_segments: tuple[Wire, ...] = ()


class _Policy(Wire):
    launch_template: _LaunchTemplate = field(default_factory=_LaunchTemplate)
    instances_distribution: _Distribution = field(default_factory=_Distribution)


class _Process(Wire):
    process_name: str


class _Group(Wire):
    auto_scaling_group_name: str
    min_size: int
    max_size: int
    desired_capacity: int
    availability_zones: tuple[str, ...]
    instances: tuple[_Instance, ...] = ()
    tags: tuple[Tag, ...] = ()
    launch_template: _Specification | None = None
    launch_configuration_name: str = ""
    mixed_instances_policy: _Policy | None = None
    suspended_processes: tuple[_Process, ...] = ()
    new_instances_protected_from_scale_in: bool = True
    desired_capacity_type: str = "units"
    status: str = ""
    """It only has one while it is being deleted."""


class _Reply(Wire):
    auto_scaling_groups: tuple[_Group, ...]


def read_groups(reply: object) -> list[Group]:
    return [_group(group) for group in msgspec.convert(reply, _Reply, strict=False).auto_scaling_groups]


def _group(group: _Group) -> Group:
    tags = {tag.key: tag.value for tag in group.tags}
    policy, zones = group.mixed_instances_policy, group.availability_zones
    overrides = policy.launch_template.overrides if policy else ()
    types = tuple(override.instance_type for override in overrides if override.instance_type)
    # With weights, or in vCPUs, desired capacity is no count of nodes; a group of no known market is left alone.
    weighted = group.desired_capacity_type != "units" or any(each.weighted_capacity != "1" for each in overrides)
    market = _market(policy.instances_distribution) if policy and not weighted else None
    suspended = {process.process_name for process in group.suspended_processes}
    specification = _specification(group)
    return Group(
        name=group.auto_scaling_group_name,
        zones=zones,
        types=types,
        market=market,
        template=_template(tags, types, zones),
        min_size=group.min_size,
        max_size=group.max_size,
        desired=group.desired_capacity,
        instances=tuple(
            Instance(
                each.instance_id,
                each.instance_type,
                each.availability_zone,
                each.lifecycle_state,
                each.protected_from_scale_in,
                _origin(each.launch_template, each.launch_configuration_name),
            )
            for each in group.instances
        ),
        launches_cheapest=policy is not None and _launches_cheapest(policy.instances_distribution, market),
        rebalances_zones=len(zones) > 1 and "AZRebalance" not in suspended,
        protects_instances=group.new_instances_protected_from_scale_in,
        pool=tags.get(keys.POOL_TAG, ""),
        pool_limits=PoolSize.at_most(*(_whole_number(tags.get(tag, "")) for tag in keys.POOL_LIMIT_TAGS)),
        vcpus=max((known.vcpus for name in types if (known := known_types().get(name))), default=0),
        priority=_whole_number(tags.get(keys.PRIORITY_TAG, "")) or 0,
        settings=tuple(sorted(_under(keys.SETTING_TAG_PREFIX, tags).items())),
        launches_from=_origin(specification, group.launch_configuration_name),
        alias=_alias(specification),
        rolled_by_aws=MANAGED_TAG in tags,
        halted="it is being deleted" if group.status else "its launches are suspended" if "Launch" in suspended else "",
    )


def _specification(group: _Group) -> _Specification | None:
    """None if its types have different ones, since AWS chooses the type."""
    if not (policy := group.mixed_instances_policy):
        return group.launch_template
    usual = policy.launch_template.launch_template_specification
    first, *rest = [each.launch_template_specification or usual for each in policy.launch_template.overrides] or [usual]
    return first if all(each == first for each in rest) else None


def _origin(specification: _Specification | None, configuration: str) -> str:
    if specification is None:
        # One cannot be changed, so its name says all.
        return configuration and f"launch configuration {configuration}"
    template, number = specification.launch_template_id, _whole_number(specification.version)
    return version_name(template, number) if template and number else ""


def _alias(specification: _Specification | None) -> tuple[str, str] | None:
    if specification and specification.launch_template_id and specification.version in ("", "$Default", "$Latest"):
        return specification.launch_template_id, specification.version or "$Default"
    return None


def _market(distribution: _Distribution) -> Market | None:
    if distribution.distribution_segments:
        return None  # reserved capacity, which is paid for whether or not a node uses it
    share = distribution.on_demand_percentage_above_base_capacity
    if share == 100:
        return Market.ON_DEMAND
    return Market.SPOT if share == 0 and not distribution.on_demand_base_capacity else None


def _launches_cheapest(distribution: _Distribution, market: Market | None) -> bool:
    if market is Market.SPOT:
        return distribution.spot_allocation_strategy == "lowest-price" and distribution.spot_instance_pools == 1
    return distribution.on_demand_allocation_strategy == "lowest-price"


def _template(tags: Mapping[str, str], types: tuple[str, ...], zones: tuple[str, ...]) -> Template | None:
    template = tagged_template(tags, types, zones)
    offered = template.allocatable
    return template if offered.cpu and offered.memory and offered.pods and zones else None


def tagged_template(tags: Mapping[str, str], types: tuple[str, ...], zones: tuple[str, ...]) -> Template:
    """As far as the tags go."""
    amounts = {}
    for name, quantity in _under(keys.RESOURCE_TAG_PREFIX, tags).items():
        with suppress(BadInput):  # the autoscaler skips it too
            amounts[name] = parse_quantity(name, quantity)
    labels = {}
    if zones and (region := region_of(zones[0])):
        labels[keys.REGION_LABEL] = region
    architectures = {known.architecture for name in types if (known := known_types().get(name))}
    if len(architectures) == 1:
        labels[keys.ARCH_LABEL] = architectures.pop().in_kubernetes
    taints = (Taint.parse(key, text) for key, text in _under(keys.TAINT_TAG_PREFIX, tags).items())
    labels |= _under(keys.LABEL_TAG_PREFIX, tags)
    return Template(Resources.among(amounts), labels, tuple(filter(None, taints)), extras_among(amounts))


def _under(prefix: str, tags: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}


def _whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\s*-?[0-9]+\s*", text) else None
