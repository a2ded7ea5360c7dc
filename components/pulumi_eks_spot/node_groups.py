"""A pool's launch templates and Auto Scaling groups."""

from collections.abc import Mapping, Sequence
from functools import partial

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.group_tags import MOST_TAGS, cluster_tags, pool_tags, propagated_tags
from eks_spot.catalog.pool_layout import ON_DEMAND_STRATEGY, SPOT_STRATEGY, PlannedGroup, real_group_name
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Market
from pulumi_eks_spot import machines
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.node_images import AmiFamily
from pulumi_eks_spot.node_kinds import NodeKind
from pulumi_eks_spot.pool_limits import PoolLimits
from pulumi_eks_spot.user_data import Joining, encoded_user_data

_BOTTLEROCKET_SYSTEM_GIB = 4


def launch_template(
    name: str,
    kind: pulumi.Input[NodeKind],
    *,
    joining: pulumi.Input[Joining],
    image_id: pulumi.Input[str],
    profile: aws.iam.InstanceProfile,
    security_group_ids: pulumi.Input[Sequence[pulumi.Input[str]]],
    parent: pulumi.Resource,
) -> aws.ec2.LaunchTemplate:
    return aws.ec2.LaunchTemplate(
        name,
        image_id=image_id,
        iam_instance_profile={"arn": profile.arn},
        vpc_security_group_ids=security_group_ids,
        metadata_options=machines.IMDSV2_ONLY,
        block_device_mappings=derive(_disks, kind),
        tag_specifications=machines.tagged_instances(name, derive(lambda known: known.settings.tags, kind)),
        user_data=derive(encoded_user_data, kind, joining),
        opts=pulumi.ResourceOptions(parent=parent),
    )


def auto_scaling_group(
    group: PlannedGroup,
    template: aws.ec2.LaunchTemplate,
    *,
    cluster_name: pulumi.Output[str],
    subnet_ids: pulumi.Input[Sequence[pulumi.Input[str]]],
    max_size: pulumi.Input[int],
    tags: pulumi.Input[Mapping[str, str]],
    after: Sequence[pulumi.Resource],
    parent: pulumi.Resource,
) -> aws.autoscaling.Group:
    return aws.autoscaling.Group(
        group.name,
        name=cluster_name.apply(partial(real_group_name, group.name)),
        vpc_zone_identifiers=subnet_ids,
        # No desired capacity: an update would write it over the autoscaler's. AWS lifts it to a higher minimum.
        min_size=group.min_size,
        max_size=max_size,
        mixed_instances_policy={
            "launch_template": {
                "launch_template_specification": {
                    "launch_template_id": template.id,
                    "version": machines.latest_version(template),
                },
                "overrides": [{"instance_type": instance_type} for instance_type in group.types],
            },
            "instances_distribution": {
                "on_demand_base_capacity": 0,
                "on_demand_percentage_above_base_capacity": 0 if group.market is Market.SPOT else 100,
                "on_demand_allocation_strategy": ON_DEMAND_STRATEGY,
                "spot_allocation_strategy": SPOT_STRATEGY,
            },
        },
        # AWS drains nothing. With these, it never picks a node to end when the size falls or the zones tilt.
        protect_from_scale_in=True,
        suspended_processes=["AZRebalance"],
        # A spot shortage must not fail an update.
        wait_for_capacity_timeout="0",
        # The provider then lifts the instances' protection and empties the group, so that its hooks are honoured.
        force_delete=False,
        tags=derive(_with_clusters_tags, tags, cluster_name),
        opts=pulumi.ResourceOptions(
            parent=parent,
            depends_on=list(after),
            ignore_changes=["desiredCapacity"],
            delete_before_replace=True,
            # Room for a hook that nobody completes, and then for the instances to shut down.
            custom_timeouts=pulumi.CustomTimeouts(delete="20m"),
        ),
    )


def group_tags(kind: NodeKind, zone: str, limits: PoolLimits, priority: int) -> dict[str, str]:
    """All but the two that hold the cluster's name, so that they can be counted before it has one."""
    settings = kind.settings
    tags = {
        **settings.tags,
        **pool_tags(kind.pool, priority, limits.size),
        **settings.setting_tags,
        **kind.template_tags(zone),
    }
    if (excess := len(_with_clusters_tags(tags, "any")) - MOST_TAGS) > 0:
        count = len(settings.labels) + len(settings.taints) + len(settings.setting_tags) + len(settings.tags)
        raise BadInput(
            f"labels, taints, settings and tags have {count} entries, the cluster's tags included, and each is a tag "
            f"on a group; give up to {count - excess}"
        )
    return tags


def _with_clusters_tags(tags: Mapping[str, str], cluster_name: str) -> list[aws.autoscaling.GroupTagArgsDict]:
    every, propagated = {**tags, **cluster_tags(cluster_name)}, propagated_tags(cluster_name)
    # The user's reach instances, and their volumes too, through the launch template.
    return [{"key": key, "value": every[key], "propagate_at_launch": key in propagated} for key in sorted(every)]


def _disks(kind: NodeKind) -> list[aws.ec2.LaunchTemplateBlockDeviceMappingArgsDict]:
    # Bottlerocket keeps images and pods' data on a second disk.
    system = [_BOTTLEROCKET_SYSTEM_GIB] if kind.settings.ami_family is AmiFamily.BOTTLEROCKET else []
    return machines.encrypted_disks(*system, kind.settings.disk_gib)
