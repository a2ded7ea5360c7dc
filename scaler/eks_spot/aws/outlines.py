"""What else a saved group says of its nodes: part of the template tags, and the two keys that a snapshot adds."""

from typing import NamedTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from eks_spot.aws.group_descriptions import tagged_template
from eks_spot.aws.wire import Tag, Wire
from eks_spot.model import keys
from eks_spot.model.groups import Market, Template
from eks_spot.model.selectors import Taint

_NODE_GROUP_LABEL = "eks.amazonaws.com/nodegroup"
_USUAL_DISK_GIB = 20


class Launch(Wire, omit_defaults=True):
    """From its launch template or launch configuration."""

    instance_type: str = ""
    market_type: str = ""
    """spot, on-demand, or another word for capacity that is paid for whether or not it is used."""


class NodeGroup(Struct, rename="camel", omit_defaults=True):
    """From DescribeNodegroup."""

    nodegroup_name: str = ""
    capacity_type: str = ""
    ami_type: str = ""
    disk_size: int = _USUAL_DISK_GIB
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()


class _Group(Wire):
    auto_scaling_group_name: str
    availability_zones: tuple[str, ...] = ()
    tags: tuple[Tag, ...] = ()
    mixed_instances_policy: object = None
    desired_capacity_type: str = "units"
    launch: Launch = field(default_factory=Launch)
    nodegroup: NodeGroup = field(default_factory=NodeGroup)


class _Reply(Wire):
    auto_scaling_groups: tuple[_Group, ...]


class Outline(NamedTuple):
    types: tuple[str, ...]
    market: Market | None
    market_is_open: bool
    """Nothing says that it mixes markets or is reserved, so its nodes' labels may decide."""
    disk_gib: int
    template: Template
    """As far as it is known."""


def read_outlines(reply: object) -> dict[str, Outline]:
    groups = msgspec.convert(reply, _Reply, strict=False).auto_scaling_groups
    return {group.auto_scaling_group_name: _outline(group) for group in groups}


def _outline(group: _Group) -> Outline:
    launch, managed = group.launch, group.nodegroup
    tags = {tag.key: tag.value for tag in group.tags}
    tagged = tagged_template(tags, (), group.availability_zones)
    given = {
        _NODE_GROUP_LABEL: managed.nodegroup_name,
        keys.MANAGED_MARKET_LABEL: managed.capacity_type,
        keys.OS_LABEL: "windows" if managed.ami_type.startswith("WINDOWS") else "",
    }
    labels = {**{key: value for key, value in given.items() if value}, **managed.labels, **tagged.labels}
    # EKS writes NO_SCHEDULE for NoSchedule.
    taints = tuple(replace(each, effect=each.effect.title().replace("_", "")) for each in managed.taints)
    is_plain = group.mixed_instances_policy is None and group.desired_capacity_type == "units"
    return Outline(
        types=(launch.instance_type,) if launch.instance_type else (),
        market=next((each for each in Market if each == launch.market_type), None) if is_plain else None,
        market_is_open=is_plain and not launch.market_type,
        disk_gib=managed.disk_size,
        template=replace(tagged, labels=labels, taints=(*taints, *tagged.taints)),
    )
