"""The on-demand nodes that the autoscaler and the add-ons run on."""

from collections.abc import Sequence

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.instance_types import Architecture, InstanceType
from eks_spot.model import keys
from pulumi_eks_spot.iam import node_role
from pulumi_eks_spot.machines import IMDSV2_ONLY, encrypted_root_disk, latest_version, named_instances

SYSTEM_NODE_COUNT = 2
_DISK_GIB = 20


def system_nodes(
    name: str,
    *,
    cluster_name: pulumi.Input[str],
    kubernetes_version: pulumi.Input[str],
    instance_type: InstanceType,
    subnet_ids: Sequence[pulumi.Input[str]],
    partition: str,
    after: Sequence[pulumi.Resource],
    parent: pulumi.Resource,
) -> aws.eks.NodeGroup:
    """A managed group: AWS spreads it over the zones, makes its access entry, and drains it on an upgrade."""
    granted = node_role(name, partition, parent)
    template = aws.ec2.LaunchTemplate(
        name,
        metadata_options=IMDSV2_ONLY,
        block_device_mappings=encrypted_root_disk(_DISK_GIB),
        tag_specifications=named_instances(name),
        opts=pulumi.ResourceOptions(parent=parent),
    )
    arm = instance_type.architecture is Architecture.ARM64
    return aws.eks.NodeGroup(
        name,
        cluster_name=cluster_name,
        version=kubernetes_version,
        node_role_arn=granted.role.arn,
        subnet_ids=subnet_ids,
        capacity_type="ON_DEMAND",
        ami_type="AL2023_ARM_64_STANDARD" if arm else "AL2023_x86_64_STANDARD",
        instance_types=[instance_type.name],
        launch_template={"id": template.id, "version": latest_version(template)},
        # EKS gives this group the discovery tags too. Equal sizes leave the autoscaler nothing to do with it.
        scaling_config={
            "min_size": SYSTEM_NODE_COUNT,
            "desired_size": SYSTEM_NODE_COUNT,
            "max_size": SYSTEM_NODE_COUNT,
        },
        labels={keys.SYSTEM_LABEL: "true"},
        taints=[{"key": keys.SYSTEM_TAINT, "value": "true", "effect": "NO_SCHEDULE"}],
        opts=pulumi.ResourceOptions(parent=parent, depends_on=[*after, *granted.grants]),
    )
