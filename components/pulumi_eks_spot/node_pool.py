"""SpotNodePool."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.choice import GENERAL_FALLBACK_SIZES, ShapeRequest, choose_shapes
from eks_spot.catalog.instance_types import Lookup, Trait
from eks_spot.catalog.shape import DEFAULT_DISK_GIB, Shape
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.groups import Group, Market, Template
from pulumi_eks_spot import machines
from pulumi_eks_spot.arguments import as_list, check_name, check_whole_number
from pulumi_eks_spot.device_plugin import device_plugin
from pulumi_eks_spot.iam import node_role
from pulumi_eks_spot.node_kinds import NodeKind, checked_labels, checked_taints, real_group_name
from pulumi_eks_spot.pool_registry import PoolEntry
from pulumi_eks_spot.user_data import user_data

if TYPE_CHECKING:
    from pulumi_eks_spot.cluster import SpotCluster

DEFAULT_MAX_NODES = 50
MOST_NODES = 10_000
_MOST_LABELS_AND_TAINTS = 30  # a group has 50 tags, and the rest are ours


class SpotNodePool(pulumi.ComponentResource):
    """Spot nodes of a few shapes, with an on-demand fallback: an Auto Scaling group for each shape, market and zone.

    Say which shapes with one of `like`, `sizes`, `vcpus` and `memory_gib`, `gpus`, or `instance_types`. With none, the
    pool has the general pool's. Every group starts empty, and its size is the autoscaler's to set.

    :param like: Instance types. Each stands for all the types that match it.
    :param sizes: vCPUs and GiB, such as "4x16".
    :param gpus: NVIDIA GPU counts. Each gets its smallest shape, unless a size is given too.
    :param instance_types: Exactly these, as one shape. They must be equal.
    :param architecture: "x86_64" (the default) or "arm64".
    :param include: Kinds of type that otherwise stay out, such as "burstable".
    :param on_demand_fallback: With False, pods wait while there is no spot capacity.
    :param priority: The autoscaler grows a pool of higher priority first, whatever it costs.
    :param taints: From key to "VALUE:EFFECT".
    :param max_pods: For each node. By default, the most that each type of a shape holds without prefix delegation.
    :param ami_id: By default EKS's recommended image, as of each update. A change only reaches new nodes.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: SpotCluster,
        like: str | Sequence[str] | None = None,
        sizes: str | Sequence[str] | None = None,
        vcpus: int | None = None,
        memory_gib: float | None = None,
        gpus: int | Sequence[int] | None = None,
        gpu_models: str | Sequence[str] | None = None,
        gpu_memory_gib: float | None = None,
        instance_types: Sequence[str] | None = None,
        architecture: str | None = None,
        include: str | Sequence[str] | None = None,
        on_demand_fallback: bool = True,
        max_nodes: int = DEFAULT_MAX_NODES,
        priority: int = 0,
        labels: Mapping[str, str] | None = None,
        taints: Mapping[str, str] | None = None,
        disk_gib: int = DEFAULT_DISK_GIB,
        max_pods: int | None = None,
        ami_id: pulumi.Input[str] | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        check_name(name, longest=48)
        check_whole_number("max_nodes", max_nodes, 1, MOST_NODES)
        check_whole_number("priority", priority, -1_000_000, 1_000_000)
        check_whole_number("disk_gib", disk_gib, 20, 16_384)
        user_labels, user_taints = checked_labels(labels or {}), checked_taints(taints or {})
        if (count := len(user_labels) + len(user_taints)) > _MOST_LABELS_AND_TAINTS:
            raise BadInput(f"labels and taints have {count} entries; a group has tags for {_MOST_LABELS_AND_TAINTS}")
        request = ShapeRequest(
            like=as_list("like", like, str),
            instance_types=as_list("instance_types", instance_types, str),
            sizes=as_list("sizes", sizes, str),
            vcpus=vcpus,
            memory_gib=memory_gib,
            gpus=as_list("gpus", gpus, int),
            gpu_models=as_list("gpu_models", gpu_models, str),
            gpu_memory_gib=gpu_memory_gib,
            architecture=architecture,
            include=as_list("include", include, str),
        )
        lookup = partial(machines.look_up_instance_type, options=pulumi.InvokeOptions(parent=cluster))
        shapes = pool_shapes(request, on_demand_fallback, lookup)
        if max_pods is not None:
            check_whole_number("max_pods", max_pods, 8, min(250, *(shape.most_pods for _, shape in shapes)))
        if ami_id is not None and len({shape.architecture for _, shape in shapes}) > 1:
            raise BadInput(f"ami_id is {ami_id!r}, but the pool has two architectures; make a pool for each")
        kinds = [
            NodeKind(
                pool=name,
                shape=shape,
                market=market,
                user_labels=user_labels,
                user_taints=user_taints,
                disk_gib=disk_gib,
                max_pods=max_pods,
            )
            for market, shape in shapes
        ]
        for kind in kinds:
            _check_launchable(kind)
        offered = [(kind, _offered_by_zone(kind.shape, cluster)) for kind in kinds]

        super().__init__("eks-spot:index:SpotNodePool", name, None, cluster.options_for_dependent(opts))
        self._cluster, self._max_nodes, self._priority = cluster, max_nodes, priority
        child = pulumi.ResourceOptions(parent=self)
        granted = node_role(f"{name}-node", cluster.partition, self)
        self.role = granted.role
        self._profile = aws.iam.InstanceProfile(f"{name}-node", role=self.role.name, opts=child)
        access = aws.eks.AccessEntry(
            f"{name}-node", cluster_name=cluster.cluster_name, principal_arn=self.role.arn, type="EC2_LINUX", opts=child
        )
        self._needed_to_join = [access, *granted.grants, *cluster.node_prerequisites]

        self.launch_templates: dict[str, aws.ec2.LaunchTemplate] = {}
        self.groups: dict[str, aws.autoscaling.Group] = {}
        recommended_ami = cache(partial(machines.recommended_ami, cluster.kubernetes_version, parent=self))
        described = []
        for kind, types_by_zone in offered:
            image_id = ami_id or recommended_ami(kind.shape.architecture, nvidia=bool(kind.shape.gpus))
            self.launch_templates[kind.name] = self._launch_template(kind, image_id)
            described += [self._group(kind, zone, types) for zone, types in types_by_zone.items()]
        if any(kind.shape.gpus for kind in kinds):
            device_plugin(name, pulumi.ResourceOptions(parent=self, provider=cluster.system_provider))
        cluster.pools.add(PoolEntry(name, max_nodes, described), self)
        self.group_names = pulumi.Output.all(*(group.name for group in self.groups.values()))
        self.register_outputs({"group_names": self.group_names})

    def _launch_template(self, kind: NodeKind, image_id: pulumi.Input[str]) -> aws.ec2.LaunchTemplate:
        cluster = self._cluster
        joining = pulumi.Output.all(
            cluster_name=cluster.cluster_name,
            endpoint=cluster.endpoint,
            certificate_authority=cluster.certificate_authority,
            service_cidr=cluster.service_cidr,
        )
        return aws.ec2.LaunchTemplate(
            kind.name,
            image_id=image_id,
            iam_instance_profile={"arn": self._profile.arn},
            vpc_security_group_ids=[cluster.security_group_id],
            metadata_options=machines.IMDSV2_ONLY,
            block_device_mappings=machines.encrypted_root_disk(kind.disk_gib),
            tag_specifications=machines.named_instances(kind.name),
            user_data=joining.apply(lambda facts: base64.b64encode(user_data(kind, **facts).encode()).decode()),
            opts=pulumi.ResourceOptions(parent=self),
        )

    def _group(self, kind: NodeKind, zone: str, types: Sequence[str]) -> Group:
        name, template = f"{kind.name}-{zone}", self.launch_templates[kind.name]
        spot = kind.market is Market.SPOT
        self.groups[name] = aws.autoscaling.Group(
            name,
            name=self._cluster.cluster_name.apply(partial(real_group_name, name)),
            vpc_zone_identifiers=[self._cluster.network.private_subnets[zone].id],
            # No desired capacity: an update would write it over the autoscaler's.
            min_size=0,
            max_size=self._max_nodes,
            mixed_instances_policy={
                "launch_template": {
                    "launch_template_specification": {
                        "launch_template_id": template.id,
                        "version": machines.latest_version(template),
                    },
                    "overrides": [{"instance_type": instance_type} for instance_type in types],
                },
                "instances_distribution": {
                    "on_demand_base_capacity": 0,
                    "on_demand_percentage_above_base_capacity": 0 if spot else 100,
                    "on_demand_allocation_strategy": "lowest-price",
                    "spot_allocation_strategy": "price-capacity-optimized",
                },
            },
            # AWS drains nothing. With these, it never picks a node to end when the size falls or the zones tilt.
            protect_from_scale_in=True,
            suspended_processes=["AZRebalance"],
            # A spot shortage must not fail an update, nor protected instances hold up a destroy.
            wait_for_capacity_timeout="0",
            force_delete=True,
            tags=self._cluster.cluster_name.apply(partial(self._tags, kind, zone)),
            opts=pulumi.ResourceOptions(
                parent=self,
                depends_on=self._needed_to_join,
                ignore_changes=["desiredCapacity"],
                delete_before_replace=True,
            ),
        )
        return Group(
            name=name,
            zones=(zone,),
            types=tuple(types),
            market=kind.market,
            template=Template(kind.allocatable),
            max_size=self._max_nodes,
            priority=self._priority,
        )

    def _tags(self, kind: NodeKind, zone: str, cluster_name: str) -> list[aws.autoscaling.GroupTagArgsDict]:
        on_instances = {f"kubernetes.io/cluster/{cluster_name}": "owned", keys.POOL_TAG: kind.pool}
        tags = {
            **on_instances,
            keys.ENABLED_TAG: "true",
            keys.cluster_tag(cluster_name): "owned",
            keys.POOL_MAX_NODES_TAG: str(self._max_nodes),
            keys.PRIORITY_TAG: str(self._priority),
            **kind.template_tags(zone),
        }
        return [{"key": key, "value": tags[key], "propagate_at_launch": key in on_instances} for key in sorted(tags)]


def pool_shapes(request: ShapeRequest, on_demand_fallback: bool, lookup: Lookup | None) -> list[tuple[Market, Shape]]:
    spot = choose_shapes(request, lookup).shapes
    # The general pool falls back on two shapes that between them take any of its pods.
    fallback = choose_shapes(replace(request, sizes=GENERAL_FALLBACK_SIZES)).shapes if request.is_general else spot
    return [
        *((Market.SPOT, shape) for shape in spot),
        *((Market.ON_DEMAND, shape) for shape in fallback if on_demand_fallback),
    ]


def _check_launchable(kind: NodeKind) -> None:
    if kind.market is Market.ON_DEMAND:
        return
    if unsold := [member.name for member in kind.shape.types if not member.spot]:
        raise BadInput(f"the pool has {listed(unsold)}, which AWS does not sell as spot; choose another type")
    if not kind.allocatable.memory:
        raise BadInput(
            f"a node of the shape {kind.shape.name} would reserve all its memory for the system, with "
            f"{kind.allocatable.pods} pod slots; choose a larger shape, or lower max_pods"
        )
    if special := [member.name for member in kind.shape.types if Trait.ACCELERATOR in member.traits]:
        pulumi.log.warn(f"{kind.pool} has {listed(special)}. Its nodes will not offer their accelerators to pods.")


def _offered_by_zone(shape: Shape, cluster: SpotCluster) -> dict[str, list[str]]:
    """AWS refuses a group that lists a type which its region lacks."""
    offered = {
        zone: [name for name in shape.type_names if name in cluster.offered_types[zone]] for zone in cluster.zones
    }
    if not any(offered.values()):
        raise BadInput(
            f"the shape {shape.name} has {listed(shape.type_names)}, none of which is offered in "
            f"{listed(cluster.zones, 'or')}; choose another shape"
        )
    return {zone: types for zone, types in offered.items() if types}
