"""The on-demand nodes that the autoscaler and the add-ons run on."""

from collections.abc import Collection, Mapping, Sequence

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.instance_types import Architecture, InstanceType
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from pulumi_eks_spot.iam import node_role
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.machines import IMDSV2_ONLY, encrypted_disks, latest_version, tagged_instances
from pulumi_eks_spot.tags import Tags

SYSTEM_NODE_COUNT = 2
_DISK_GIB = 20
_LEAST_MEMORY_MIB = 4096
_AMI_TYPES = {Architecture.ARM64: "AL2023_ARM_64_STANDARD", Architecture.X86_64: "AL2023_x86_64_STANDARD"}


def system_nodes(
    name: str,
    *,
    cluster_name: pulumi.Input[str],
    kubernetes_version: pulumi.Input[str],
    instance_type: pulumi.Input[InstanceType],
    subnet_ids: pulumi.Input[Sequence[pulumi.Input[str]]],
    tags: Tags,
    partition: str,
    after: Sequence[pulumi.Resource],
    parent: pulumi.Resource,
) -> aws.eks.NodeGroup:
    """A managed group: AWS spreads it over the zones, makes its access entry, and drains it on an upgrade."""
    granted = node_role(name, partition, parent)
    template = aws.ec2.LaunchTemplate(
        name,
        metadata_options=IMDSV2_ONLY,
        block_device_mappings=encrypted_disks(_DISK_GIB),
        tag_specifications=tagged_instances(name, tags),
        opts=pulumi.ResourceOptions(parent=parent),
    )
    return aws.eks.NodeGroup(
        name,
        cluster_name=cluster_name,
        # With no release_version, EKS picks an image when the version or the template changes, and keeps it.
        version=kubernetes_version,
        node_role_arn=granted.role.arn,
        subnet_ids=subnet_ids,
        capacity_type="ON_DEMAND",
        ami_type=derive(lambda known: _AMI_TYPES[known.architecture], instance_type),
        instance_types=[derive(lambda known: known.name, instance_type)],
        launch_template={"id": template.id, "version": latest_version(template)},
        # EKS gives this group the discovery tags too. Equal sizes leave the autoscaler nothing to do with it.
        scaling_config={
            "min_size": SYSTEM_NODE_COUNT,
            "desired_size": SYSTEM_NODE_COUNT,
            "max_size": SYSTEM_NODE_COUNT,
        },
        labels={keys.SYSTEM_LABEL: "true"},
        taints=[{"key": keys.SYSTEM_TAINT, "value": "true", "effect": "NO_SCHEDULE"}],
        tags=tags,
        # A new zone would otherwise replace the group.
        opts=pulumi.ResourceOptions(parent=parent, depends_on=[*after, *granted.grants], ignore_changes=["subnetIds"]),
    )


def zones_for(instance_type: InstanceType, offered: Mapping[str, Collection[str]]) -> list[str]:
    zones = [zone for zone, types in offered.items() if instance_type.name in types]
    if len(zones) < SYSTEM_NODE_COUNT or instance_type.memory_mib < _LEAST_MEMORY_MIB:
        raise BadInput(
            f"system_instance_type is {instance_type.name!r}; choose a type with at least 4 GiB of memory "
            f"that is offered in two of {listed(offered)}"
        )
    return zones
