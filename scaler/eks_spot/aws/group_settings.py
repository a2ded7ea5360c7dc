"""How a group is set up, in the detail that the doctor judges and the scaler's model leaves out."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import msgspec
from msgspec import field

from eks_spot.aws.group_descriptions import MANAGED_TAG
from eks_spot.aws.session import ATTENDED, Session, aws_errors
from eks_spot.aws.wire import Tag, Wire

_MOST_FILTER_VALUES, _AT_ONCE = 200, 4


class _Instance(Wire):
    instance_id: str


class Range(Wire):
    min: float | None = None
    max: float | None = None


class Requirements(Wire):
    vcpus: Range = field(default_factory=Range, name="VCpuCount")
    memory: Range = field(default_factory=Range, name="MemoryMiB")
    memory_per_vcpu: Range = field(default_factory=Range, name="MemoryGiBPerVCpu")
    allowed_instance_types: tuple[str, ...] = ()


class Override(Wire):
    instance_type: str = ""
    weighted_capacity: str | int = "1"
    instance_requirements: Requirements | None = None


class _LaunchTemplate(Wire):
    overrides: tuple[Override, ...] = ()


class Distribution(Wire):
    on_demand_base_capacity: int = 0
    on_demand_percentage_above_base_capacity: int = 100
    spot_allocation_strategy: str = ""


class _Policy(Wire):
    launch_template: _LaunchTemplate = field(default_factory=_LaunchTemplate)
    instances_distribution: Distribution = field(default_factory=Distribution)


class GroupSettings(Wire, dict=True):
    name: str = field(name="AutoScalingGroupName")
    min_size: int
    max_size: int
    arn: str = field(default="", name="AutoScalingGroupARN")
    tag_list: tuple[Tag, ...] = field(default=(), name="Tags")
    instances: tuple[_Instance, ...] = ()
    launch_configuration_name: str = ""
    mixed_instances_policy: _Policy | None = None
    desired_capacity_type: str = "units"

    @cached_property
    def tags(self) -> dict[str, str]:
        return {tag.key: tag.value for tag in self.tag_list}

    @property
    def can_grow(self) -> bool:
        return self.max_size > self.min_size

    @property
    def node_group(self) -> str:
        """The managed node group that it belongs to, if any."""
        return self.tags.get(MANAGED_TAG, "")

    @property
    def distribution(self) -> Distribution | None:
        return self.mixed_instances_policy.instances_distribution if self.mixed_instances_policy else None

    @property
    def overrides(self) -> Sequence[Override]:
        return self.mixed_instances_policy.launch_template.overrides if self.mixed_instances_policy else ()

    @property
    def listed_types(self) -> list[str]:
        return [each.instance_type for each in self.overrides if each.instance_type]

    @property
    def requirements(self) -> list[Requirements]:
        return [each.instance_requirements for each in self.overrides if each.instance_requirements]

    def tags_under(self, prefix: str) -> dict[str, str]:
        return {key.removeprefix(prefix): value for key, value in self.tags.items() if key.startswith(prefix)}


def read_settings(descriptions: object) -> list[GroupSettings]:
    return msgspec.convert(descriptions, list[GroupSettings], strict=False)


def termination_hooks(session: Session, groups: Sequence[str]) -> dict[str, dict[str, int]]:
    """For each group that has any, their names and heartbeat timeouts."""

    def hooks_of(group: str) -> dict[str, int]:
        hooks = client.describe_lifecycle_hooks(AutoScalingGroupName=group)["LifecycleHooks"]
        ending = (each for each in hooks if each["LifecycleTransition"].endswith("_TERMINATING"))
        return {each["LifecycleHookName"]: each["HeartbeatTimeout"] for each in ending}

    with aws_errors(), ThreadPoolExecutor(_AT_ONCE) as pool:
        client = session.client("autoscaling", config=ATTENDED)
        return {group: hooks for group, hooks in zip(groups, pool.map(hooks_of, groups), strict=True) if hooks}


def launch_times(session: Session, instance_ids: Collection[str]) -> dict[str, float]:
    """Of those that run."""
    ids, times = sorted(instance_ids), {}
    with aws_errors():
        for start in range(0, len(ids), _MOST_FILTER_VALUES):
            # A filter, since one id that has gone would fail a list of ids.
            pages = (
                session.client("ec2", config=ATTENDED)
                .get_paginator("describe_instances")
                .paginate(
                    Filters=[
                        {"Name": "instance-id", "Values": ids[start : start + _MOST_FILTER_VALUES]},
                        {"Name": "instance-state-name", "Values": ["pending", "running"]},
                    ]
                )
            )
            for each in pages.search("Reservations[].Instances[]"):
                times[each["InstanceId"]] = each["LaunchTime"].timestamp()
    return times
