"""SpotNodePool."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.choice import GENERAL_FALLBACK_SIZES, GENERAL_SIZES, ShapeRequest, choose_shapes
from eks_spot.catalog.instance_types import Lookup, Trait
from eks_spot.catalog.shape import DEFAULT_DISK_GIB, Shape
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.groups import Group, Market, Template
from pulumi_eks_spot import machines
from pulumi_eks_spot.arguments import as_list, check_flag, check_name, whole_number
from pulumi_eks_spot.cluster_base import Cluster, check_cluster, in_account_of
from pulumi_eks_spot.device_plugin import nvidia_device_plugin
from pulumi_eks_spot.iam import node_role
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.node_images import NodeImages, checked_release
from pulumi_eks_spot.node_kinds import (
    NodeKind,
    NodeSettings,
    checked_labels,
    checked_taints,
    real_group_name,
    with_gpu_taint,
)
from pulumi_eks_spot.pool_limits import DEFAULT_MAX_NODES, PoolLimits, checked_limits
from pulumi_eks_spot.pool_registry import PoolEntry
from pulumi_eks_spot.setting_arguments import SettingsInput, setting_tags
from pulumi_eks_spot.termination_hooks import termination_hooks
from pulumi_eks_spot.user_data import user_data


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
    :param ami_release: A release of EKS's image, such as "v20260930", or "latest" for the one recommended at each
        update. By default the cluster's. With neither, the pool keeps its image until the Kubernetes version changes.
    :param ami_id: An image of your own choosing instead. Any change of image makes nodes outdated.
    :param device_plugin: With False, a GPU pool counts on an NVIDIA device plugin that the cluster already runs.
    :param settings: Overrides of the scaler's settings for this pool's nodes, such as {"movable_kinds": ["Job"]}.
    :param termination_hook: Holds each instance that a group ends until the scaler has drained it. By default only if
        this program runs the cluster's scaler, in mode `on` and with its queue. Give True if another stack does.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: Cluster,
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
        max_nodes: pulumi.Input[int] = DEFAULT_MAX_NODES,
        max_vcpus: pulumi.Input[int] | None = None,
        max_gpus: pulumi.Input[int] | None = None,
        priority: pulumi.Input[int] = 0,
        labels: pulumi.Input[Mapping[str, pulumi.Input[str]]] | None = None,
        taints: pulumi.Input[Mapping[str, pulumi.Input[str]]] | None = None,
        disk_gib: pulumi.Input[int] = DEFAULT_DISK_GIB,
        max_pods: pulumi.Input[int] | None = None,
        ami_release: pulumi.Input[str] | None = None,
        ami_id: pulumi.Input[str] | None = None,
        device_plugin: bool = True,
        settings: SettingsInput | None = None,
        termination_hook: bool | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        check_name(name, longest=48)
        check_cluster(cluster)
        self._priority = derive(whole_number, "priority", priority, -1_000_000, 1_000_000)
        self._disk_gib = derive(whole_number, "disk_gib", disk_gib, 20, 16_384)
        user_labels = derive(checked_labels, {} if labels is None else labels)
        user_taints = derive(checked_taints, {} if taints is None else taints)
        overrides = derive(setting_tags, "settings", settings)
        if ami_release is not None and ami_id is not None:
            raise BadInput("ami_release and ami_id are given, and each says which image to run; keep one")
        release = cluster.ami_release if ami_release is None else derive(checked_release, ami_release)
        check_flag("on_demand_fallback", on_demand_fallback)
        check_flag("device_plugin", device_plugin)
        if termination_hook is not None:
            check_flag("termination_hook", termination_hook)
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
        self._limits = derive(checked_limits, max_nodes, max_vcpus, max_gpus, [shape for _, shape in shapes])
        if max_pods is not None:
            max_pods = derive(
                whole_number, "max_pods", max_pods, 8, min(250, *(shape.most_pods for _, shape in shapes))
            )
        if ami_id is not None and len({shape.architecture for _, shape in shapes}) > 1:
            raise BadInput("ami_id is given, but the pool has two architectures; make a pool for each")
        shared = derive(NodeSettings, user_labels, user_taints, self._disk_gib, max_pods, overrides)
        kinds = [derive(_launchable_kind, name, market, shape, shared) for market, shape in shapes]
        self._cluster, self._site = cluster, cluster.node_site
        offered = [_offered_by_zone(shape, cluster) for _, shape in shapes]

        super().__init__("eks-spot:index:SpotNodePool", name, None, in_account_of(cluster, opts))
        has_gpus = any(shape.gpus for _, shape in shapes)
        self.name = name
        self.taints = derive(with_gpu_taint, user_taints) if has_gpus else user_taints
        self._create_identity(f"{name}-node")

        self.launch_templates: dict[str, aws.ec2.LaunchTemplate] = {}
        self.groups: dict[str, aws.autoscaling.Group] = {}
        images = NodeImages(
            f"{name}-image",
            kubernetes_version=cluster.kubernetes_version,
            region=cluster.region,
            release=release,
            after=self._site.after,
            parent=self,
        )
        described = []
        for (market, shape), kind, types_by_zone in zip(shapes, kinds, offered, strict=True):
            kind_name = f"{name}-{market}-{shape.name}"
            image_id = ami_id or images.id_for(shape.architecture, nvidia=bool(shape.gpus))
            self.launch_templates[kind_name] = template = self._launch_template(kind_name, kind, image_id)
            for zone, types in types_by_zone.items():
                group = Group(
                    name=f"{kind_name}-{zone}",
                    zones=(zone,),
                    types=tuple(types),
                    market=market,
                    template=Template(shape.allocatable()),
                    max_size=0,
                    pool=name,
                )
                self.groups[group.name] = self._group(group, kind, template)
                described.append(group)
        self.termination_hooks: dict[str, aws.autoscaling.LifecycleHook] = {}
        if termination_hook is None:
            cluster.hook_demand.when_completed(self._create_hooks)
        elif termination_hook:
            self._create_hooks()
        if has_gpus and device_plugin:
            nvidia_device_plugin(name, pulumi.ResourceOptions(parent=self, provider=cluster.provider_for(opts)))
        cluster.pools.add(name, derive(PoolEntry.of, described, self._limits, self._priority), self)
        self.group_names = pulumi.Output.all(*(self.groups[key].name for key in sorted(self.groups)))
        self.register_outputs({"group_names": self.group_names})

    def _create_hooks(self) -> None:
        self.termination_hooks.update(termination_hooks(self.groups, self))

    def _create_identity(self, name: str) -> None:
        cluster, child = self._cluster, pulumi.ResourceOptions(parent=self)
        self._needed_to_join = list(self._site.after)
        self.role: aws.iam.Role | None = None
        if self._site.role_arn is None:
            granted = node_role(name, cluster.partition, self)
            self.role = granted.role
            access = aws.eks.AccessEntry(
                name,
                cluster_name=self._site.cluster_name,
                principal_arn=self.role.arn,
                type="EC2_LINUX",
                opts=child,
            )
            self._needed_to_join += [access, *granted.grants]
        role_name = self.role.name if self.role else derive(lambda arn: arn.rpartition("/")[2], self._site.role_arn)
        self._profile = aws.iam.InstanceProfile(name, role=role_name, opts=child)

    def _launch_template(
        self, name: str, kind: pulumi.Input[NodeKind], image_id: pulumi.Input[str]
    ) -> aws.ec2.LaunchTemplate:
        cluster = self._cluster
        joining = (cluster.cluster_name, cluster.endpoint, cluster.certificate_authority, self._site.service_cidr)
        return aws.ec2.LaunchTemplate(
            name,
            image_id=image_id,
            iam_instance_profile={"arn": self._profile.arn},
            vpc_security_group_ids=self._site.security_group_ids,
            metadata_options=machines.IMDSV2_ONLY,
            block_device_mappings=machines.encrypted_root_disk(self._disk_gib),
            tag_specifications=machines.named_instances(name),
            user_data=derive(lambda *known: base64.b64encode(user_data(*known).encode()).decode(), kind, *joining),
            opts=pulumi.ResourceOptions(parent=self),
        )

    def _group(
        self, group: Group, kind: pulumi.Input[NodeKind], template: aws.ec2.LaunchTemplate
    ) -> aws.autoscaling.Group:
        (zone,), cluster_name = group.zones, self._cluster.cluster_name
        return aws.autoscaling.Group(
            group.name,
            name=cluster_name.apply(partial(real_group_name, group.name)),
            vpc_zone_identifiers=self._site.subnet_ids[zone],
            # No desired capacity: an update would write it over the autoscaler's.
            min_size=0,
            max_size=derive(lambda limits, known: limits.nodes_of(known.shape), self._limits, kind),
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
                    "on_demand_allocation_strategy": "lowest-price",
                    "spot_allocation_strategy": "price-capacity-optimized",
                },
            },
            # AWS drains nothing. With these, it never picks a node to end when the size falls or the zones tilt.
            protect_from_scale_in=True,
            suspended_processes=["AZRebalance"],
            # A spot shortage must not fail an update.
            wait_for_capacity_timeout="0",
            # The provider then lifts the instances' protection and empties the group, so that its hooks are honoured.
            force_delete=False,
            tags=derive(_tags, kind, zone, cluster_name, self._limits, self._priority),
            opts=pulumi.ResourceOptions(
                parent=self,
                depends_on=self._needed_to_join,
                ignore_changes=["desiredCapacity"],
                delete_before_replace=True,
                # Room for a hook that nobody completes, and then for the instances to shut down.
                custom_timeouts=pulumi.CustomTimeouts(delete="20m"),
            ),
        )


def _tags(
    kind: NodeKind, zone: str, cluster_name: str, limits: PoolLimits, priority: int
) -> list[aws.autoscaling.GroupTagArgsDict]:
    on_instances = {f"kubernetes.io/cluster/{cluster_name}": "owned", keys.POOL_TAG: kind.pool}
    tags = {
        **on_instances,
        keys.ENABLED_TAG: "true",
        keys.cluster_tag(cluster_name): "owned",
        **limits.tags(),
        keys.PRIORITY_TAG: str(priority),
        **kind.settings.setting_tags,
        **kind.template_tags(zone),
    }
    return [{"key": key, "value": tags[key], "propagate_at_launch": key in on_instances} for key in sorted(tags)]


def pool_shapes(request: ShapeRequest, on_demand_fallback: bool, lookup: Lookup | None) -> list[tuple[Market, Shape]]:
    spot = choose_shapes(request, lookup).shapes
    fallback = [] if request.is_general else list(spot)
    # The general pool falls back on two shapes that between them take any of its pods. It keeps them when it is given
    # more sizes, as their groups would otherwise be deleted.
    if request.is_general or {*GENERAL_SIZES} <= {*request.sizes}:
        usual = choose_shapes(replace(request, sizes=GENERAL_FALLBACK_SIZES)).shapes
        fallback += [each for each in usual if each.name not in {shape.name for shape in fallback}]
    return [
        *((Market.SPOT, shape) for shape in spot),
        *((Market.ON_DEMAND, shape) for shape in fallback if on_demand_fallback),
    ]


def _launchable_kind(pool: str, market: Market, shape: Shape, settings: NodeSettings) -> NodeKind:
    kind = NodeKind(pool=pool, shape=shape, market=market, settings=settings)
    if market is Market.ON_DEMAND:
        return kind
    if unsold := [member.name for member in kind.shape.types if not member.spot]:
        raise BadInput(f"the pool has {listed(unsold)}, which AWS does not sell as spot; choose another type")
    if not kind.allocatable.memory:
        raise BadInput(
            f"a node of the shape {kind.shape.name} would reserve all its memory for the system, with "
            f"{kind.allocatable.pods} pod slots; choose a larger shape, or lower max_pods"
        )
    if special := [member.name for member in kind.shape.types if Trait.ACCELERATOR in member.traits]:
        pulumi.log.warn(f"{kind.pool} has {listed(special)}. Its nodes will not offer their accelerators to pods.")
    return kind


def _offered_by_zone(shape: Shape, cluster: Cluster) -> dict[str, list[str]]:
    """AWS refuses a group that lists a type which its region lacks."""
    zones = cluster.node_site.subnet_ids
    offered = {zone: [name for name in shape.type_names if name in cluster.offered_types(zone)] for zone in zones}
    if not any(offered.values()):
        raise BadInput(
            f"the shape {shape.name} has {listed(shape.type_names)}, none of which is offered in "
            f"{listed(zones, 'or')}; choose another shape"
        )
    return {zone: types for zone, types in offered.items() if types}
