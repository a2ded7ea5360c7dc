"""SpotNodePool."""

from collections.abc import Mapping, Sequence

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.choice import ShapeRequest
from eks_spot.catalog.labels_and_taints import checked_labels, checked_taints
from eks_spot.catalog.node_template import with_gpu_taint
from eks_spot.catalog.pool_layout import DEFAULT_MAX_NODES, HIGHEST_PRIORITY, PlannedGroup
from eks_spot.catalog.shape import DEFAULT_DISK_GIB, LEAST_DISK_GIB, LEAST_PODS, MOST_DISK_GIB, MOST_PODS
from eks_spot.model.errors import BadInput, listed, one_of
from pulumi_eks_spot.arguments import Ids, as_list, check_flag, check_name, checked_ids, whole_number
from pulumi_eks_spot.arns import Arns, named_arns
from pulumi_eks_spot.cluster_base import Cluster, NodeSite, check_cluster, in_account_of
from pulumi_eks_spot.device_plugin import nvidia_device_plugin
from pulumi_eks_spot.iam import node_role
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.node_groups import auto_scaling_group, group_tags, launch_template
from pulumi_eks_spot.node_images import AmiFamily, NodeImages, checked_image_id, checked_release
from pulumi_eks_spot.node_kinds import NodeKind, NodeSettings
from pulumi_eks_spot.pool_plan import plan_pool
from pulumi_eks_spot.pool_registry import PoolEntry
from pulumi_eks_spot.setting_arguments import SettingsInput, setting_tags
from pulumi_eks_spot.tags import Tags, checked_tags
from pulumi_eks_spot.termination_hooks import termination_hooks
from pulumi_eks_spot.user_data import Joining, check_user_data, checked_texts


class SpotNodePool(pulumi.ComponentResource):
    """Spot nodes of a few shapes, with an on-demand fallback: an Auto Scaling group for each shape, market and zone.

    Say which shapes with one of `like`, `sizes`, `vcpus` and `memory_gib`, `gpus`, or `instance_types`. With none, the
    pool has the general pool's. A group's size is the autoscaler's to set.

    :param cluster: A SpotCluster or an ExistingCluster.
    :param like: Instance types. Each stands for all the types that match it.
    :param sizes: vCPUs and GiB, such as "4x16".
    :param vcpus: With `memory_gib`, one size.
    :param memory_gib: With `vcpus`, one size.
    :param gpus: NVIDIA GPU counts. Each gets its smallest shape, unless a size is given too. By default no GPU.
    :param gpu_models: With `gpus` or `like`, only these, such as "L4". By default any of the G families.
    :param gpu_memory_gib: With `gpus` or `like`, the least memory of each GPU. By default any.
    :param instance_types: Exactly these, as one shape. They must be equal.
    :param architecture: "x86_64" or "arm64". By default "x86_64", unless `like` or `instance_types` settles it.
    :param include: Kinds of type that otherwise stay out, such as "burstable".
    :param zones: Some of the cluster's. By default all.
    :param on_demand_fallback: With False, pods wait while there is no spot capacity.
    :param min_on_demand_nodes: So many always run, of the smallest on-demand shape, spread over the zones.
    :param max_nodes: For the whole pool, of which any one zone may have all.
    :param max_vcpus: For the whole pool. By default, as many as `max_nodes` allows.
    :param max_gpus: For the whole pool. By default, as many as `max_nodes` allows.
    :param priority: The autoscaler grows a pool of higher priority first, whatever it costs.
    :param labels: More for its nodes, which always have `eks-spot/pool` and `eks-spot/capacity-type`.
    :param taints: From key to "VALUE:EFFECT". By default none, but `nvidia.com/gpu` on GPU nodes.
    :param tags: For the groups, and for new instances, volumes and network interfaces. By default only the cluster's.
    :param disk_gib: Each node's encrypted gp3 disk. On Bottlerocket, the data disk.
    :param max_pods: For each node, up to 250; each slot reserves 11 MiB. By default, the most that each type of a shape
        holds without prefix delegation.
    :param ami_family: "al2023" or "bottlerocket".
    :param ami_release: A release of that image, or "latest" for the one recommended at each update. For al2023, by
        default the cluster's. With neither, the pool keeps its image until the Kubernetes version changes.
    :param ami_id: Instead of AWS's image, one that you built from the family's. Any change makes nodes outdated.
    :param user_data: For al2023, scripts, cloud-configs and NodeConfigs. For bottlerocket, settings in TOML. By default
        only what a node needs to join.
    :param policy_arns: More policies for the nodes' role, beside EKS's own: a list, or a dict by name if any is an
        Output.
    :param security_group_ids: More groups for the nodes. By default only the cluster's.
    :param device_plugin: With False, a GPU pool counts on an NVIDIA device plugin that the cluster already runs.
        Bottlerocket's image always has one.
    :param settings: Overrides of the scaler's settings for this pool's nodes, such as {"movable_kinds": ["Job"]}. By
        default none.
    :param termination_hook: Holds each instance that a group ends until the scaler has drained it. By default only if
        this program runs the cluster's scaler, in mode `on` and with its queue. Give True if another stack does.
    """

    name: str
    """The value of its nodes' label `eks-spot/pool`."""
    group_names: pulumi.Output[list[str]]
    """Its Auto Scaling groups' names in AWS."""
    groups: Mapping[str, aws.autoscaling.Group]
    """By POOL-MARKET-SHAPE-ZONE."""
    launch_templates: Mapping[str, aws.ec2.LaunchTemplate]
    """By POOL-MARKET-SHAPE."""
    termination_hooks: dict[str, aws.autoscaling.LifecycleHook]
    """By the keys of `groups`. Empty without `termination_hook`."""
    role: aws.iam.Role | None
    """Its nodes'. None if the cluster has a `node_role_arn`."""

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
        zones: str | Sequence[str] | None = None,
        on_demand_fallback: bool = True,
        min_on_demand_nodes: int = 0,
        max_nodes: pulumi.Input[int] = DEFAULT_MAX_NODES,
        max_vcpus: pulumi.Input[int] | None = None,
        max_gpus: pulumi.Input[int] | None = None,
        priority: pulumi.Input[int] = 0,
        labels: pulumi.Input[Mapping[str, pulumi.Input[str]]] | None = None,
        taints: pulumi.Input[Mapping[str, pulumi.Input[str]]] | None = None,
        tags: Tags | None = None,
        disk_gib: pulumi.Input[int] = DEFAULT_DISK_GIB,
        max_pods: pulumi.Input[int] | None = None,
        ami_family: str = "al2023",
        ami_release: pulumi.Input[str] | None = None,
        ami_id: pulumi.Input[str] | None = None,
        user_data: pulumi.Input[str] | Sequence[pulumi.Input[str]] | None = None,
        policy_arns: Arns | None = None,
        security_group_ids: Ids | None = None,
        device_plugin: bool = True,
        settings: SettingsInput | None = None,
        termination_hook: bool | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        check_name(name, longest=48)
        check_cluster(cluster)
        check_flag("on_demand_fallback", on_demand_fallback)
        check_flag("device_plugin", device_plugin)
        if termination_hook is not None:
            check_flag("termination_hook", termination_hook)
        site = cluster._node_site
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
        planned, limits = plan_pool(
            name,
            cluster,
            request,
            _checked_zones(zones, site),
            on_demand_fallback=on_demand_fallback,
            min_on_demand_nodes=min_on_demand_nodes,
            max_nodes=max_nodes,
            max_vcpus=max_vcpus,
            max_gpus=max_gpus,
        )
        shapes = [group.shape for group in planned]
        priority = derive(whole_number, "priority", priority, -HIGHEST_PRIORITY, HIGHEST_PRIORITY)
        family = one_of(AmiFamily, "ami_family", ami_family)
        release = _checked_image_choice(family, ami_release, ami_id, planned, cluster)
        ami_id = None if ami_id is None else derive(checked_image_id, ami_id)
        if max_pods is not None:
            most_pods = min(MOST_PODS, *(shape.most_pods for shape in shapes))
            max_pods = derive(whole_number, "max_pods", max_pods, LEAST_PODS, most_pods)
        user_taints = derive(checked_taints, {} if taints is None else taints)
        shared = derive(
            NodeSettings,
            derive(checked_labels, {} if labels is None else labels),
            user_taints,
            derive(lambda clusters, own: {**clusters, **own}, cluster._tags, derive(checked_tags, tags)),
            derive(whole_number, "disk_gib", disk_gib, LEAST_DISK_GIB, MOST_DISK_GIB),
            max_pods,
            family,
            derive(checked_texts, user_data),
            derive(setting_tags, "settings", settings),
        )
        kinds = {group.kind_name: group for group in planned}
        kind_of = {key: derive(_checked_kind, group, shared) for key, group in kinds.items()}
        tags_of = {
            each.name: derive(group_tags, kind_of[each.kind_name], each.zone, limits, priority) for each in planned
        }
        policies = named_arns("policy_arns", policy_arns, "policy")
        if policies and site.role_arn is not None:
            raise BadInput("policy_arns is given, but nodes have the cluster's node_role_arn; attach them to that role")
        every_security_group = derive(
            _with_more_groups, site.security_group_ids, derive(_more_groups, security_group_ids)
        )
        cluster._claim(f"a pool named {name}", name)

        super().__init__("eks-spot:index:SpotNodePool", name, None, in_account_of(cluster, opts))
        has_gpus = any(shape.gpus for shape in shapes)
        self.name = name
        self._taints = derive(with_gpu_taint, user_taints) if has_gpus else user_taints
        profile, needed_to_join = self._create_identity(f"{name}-node", cluster, policies)
        images = NodeImages(
            f"{name}-image",
            family=family,
            kubernetes_version=cluster.kubernetes_version,
            region=cluster.region,
            release=release,
            after=site.after,
            parent=self,
        )
        joining = derive(
            Joining, cluster.cluster_name, cluster.endpoint, cluster.certificate_authority, site.service_cidr
        )
        self.launch_templates = {
            key: launch_template(
                key,
                kind_of[key],
                joining=joining,
                image_id=ami_id or images.id_for(group.shape.architecture, nvidia=bool(group.shape.gpus)),
                profile=profile,
                security_group_ids=every_security_group,
                parent=self,
            )
            for key, group in kinds.items()
        }
        largest = derive(lambda known: known.size, limits)
        self.groups = {
            group.name: auto_scaling_group(
                group,
                self.launch_templates[group.kind_name],
                cluster_name=cluster.cluster_name,
                subnet_ids=site.subnet_ids[group.zone],
                max_size=derive(group.max_size, largest),
                tags=tags_of[group.name],
                after=needed_to_join,
                parent=self,
            )
            for group in planned
        }
        self.termination_hooks = {}
        if termination_hook is None:
            cluster._hook_demand.when_completed(self._create_hooks)
        elif termination_hook:
            self._create_hooks()
        # Bottlerocket's NVIDIA image has one of its own.
        if has_gpus and device_plugin and family is AmiFamily.AL2023:
            nvidia_device_plugin(name, pulumi.ResourceOptions(parent=self, provider=cluster._provider_for(opts)))
        cluster._pools.add(name, derive(PoolEntry.of, [group.described() for group in planned], limits, priority), self)
        cluster._warnings.note_pool(planned, limits, self)
        self.group_names = pulumi.Output.all(*(self.groups[key].name for key in sorted(self.groups)))
        self.register_outputs({"group_names": self.group_names})

    def _create_hooks(self) -> None:
        self.termination_hooks.update(termination_hooks(self.groups, self))

    def _create_identity(
        self, name: str, cluster: Cluster, policies: Mapping[str, pulumi.Input[str]]
    ) -> tuple[aws.iam.InstanceProfile, list[pulumi.Resource]]:
        """With all that a node needs in order to join."""
        site, child = cluster._node_site, pulumi.ResourceOptions(parent=self)
        needed = list(site.after)
        self.role = None
        if site.role_arn is None:
            granted = node_role(name, cluster.partition, self, policies)
            self.role = granted.role
            access = aws.eks.AccessEntry(
                name, cluster_name=site.cluster_name, principal_arn=self.role.arn, type="EC2_LINUX", opts=child
            )
            needed += [access, *granted.grants]
        role_name = self.role.name if self.role else derive(lambda arn: arn.rpartition("/")[2], site.role_arn)
        return aws.iam.InstanceProfile(name, role=role_name, opts=child), needed


def _checked_zones(zones: str | Sequence[str] | None, site: NodeSite) -> list[str]:
    asked = as_list("zones", zones, str)
    if others := [zone for zone in asked if zone not in site.subnet_ids]:
        raise BadInput(f"zones has {others[0]!r}; choose from the cluster's, {listed(site.subnet_ids)}")
    return asked or list(site.subnet_ids)


def _checked_image_choice(
    family: AmiFamily, release: object, ami_id: object, planned: Sequence[PlannedGroup], cluster: Cluster
) -> pulumi.Input[str] | None:
    """The release to take, if any."""
    if release is not None and ami_id is not None:
        raise BadInput("ami_release and ami_id are given, and each says which image to run; keep one")
    if ami_id is not None and len({group.shape.architecture for group in planned}) > 1:
        raise BadInput("ami_id is given, but the pool has two architectures; make a pool for each")
    if release is None:
        return cluster._ami_release if family is AmiFamily.AL2023 else None
    return derive(checked_release, release, family)


def _checked_kind(group: PlannedGroup, settings: NodeSettings) -> NodeKind:
    kind = NodeKind(pool=group.pool, shape=group.shape, market=group.market, settings=settings)
    kind.check_launchable()
    check_user_data(kind)
    return kind


def _more_groups(ids: object) -> list[str]:
    return [] if ids is None or ids in ([], ()) else checked_ids("security_group_ids", ids, "sg")


def _with_more_groups(clusters: Sequence[str], more: Sequence[str]) -> list[str]:
    return sorted({*clusters, *more})
