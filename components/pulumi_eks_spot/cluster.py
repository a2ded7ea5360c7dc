"""SpotCluster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pulumi
import pulumi_aws as aws

from eks_spot import manifests
from eks_spot.catalog.choice import ShapeRequest, find_type
from eks_spot.catalog.pool_layout import DEFAULT_MAX_NODES, plan_groups
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Mode
from pulumi_eks_spot import machines
from pulumi_eks_spot.addons import Addons, checked_pins
from pulumi_eks_spot.admins import admin_entries, other_than_creator
from pulumi_eks_spot.arguments import Ids, as_list, check_flag, check_name, whole_number
from pulumi_eks_spot.arns import Arns, checked_arn, named_arns
from pulumi_eks_spot.autoscaler import (
    ClusterAutoscaler,
    Priorities,
    checked_limit,
    checked_priorities,
    checked_settings,
)
from pulumi_eks_spot.cluster_base import Cluster, NodeSite, PodSite
from pulumi_eks_spot.control_plane import DEFAULT_KUBERNETES_VERSION, Cidrs, ControlPlane, checked_version
from pulumi_eks_spot.dynamic_providers import require_dynamic_providers
from pulumi_eks_spot.iam import IRSA_AUDIENCE
from pulumi_eks_spot.image import require_docker
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.kubeconfig import chosen_profile, with_identity
from pulumi_eks_spot.leftovers import Leftovers
from pulumi_eks_spot.network import Network
from pulumi_eks_spot.node_images import checked_release
from pulumi_eks_spot.node_pool import SpotNodePool
from pulumi_eks_spot.pool_limits import check_floor, checked_floor, checked_limits
from pulumi_eks_spot.scaler_settings import ScalerSettings
from pulumi_eks_spot.setting_arguments import SettingsInput, setting_tags
from pulumi_eks_spot.subnet_plan import DEFAULT_VPC_CIDR, choose_zones, parse_vpc_cidr
from pulumi_eks_spot.system_nodes import SYSTEM_NODE_COUNT, system_nodes, zones_for
from pulumi_eks_spot.tags import Tags, checked_tags
from pulumi_eks_spot.unchangeable import require_same_key, same_vpc
from pulumi_eks_spot.vpc import built_vpc, users_vpc

# The rest of a group's 50 are left for its pool.
_MOST_TAGS = 20


class SpotCluster(Cluster):
    """A VPC, an EKS cluster with its add-ons, two on-demand system nodes, a general spot pool, and the autoscaler.

    :param addon_versions: By add-on. Any other keeps EKS's default version until `kubernetes_version` changes.
    :param ami_release: As a SpotNodePool's, for each al2023 pool that names no image. Not for the system nodes.
    :param zones: By default, the region's first three that EKS supports, or those of `subnet_ids`. Zones can be added
        later, and not removed.
    :param subnet_ids: Of a VPC of your own, with a way out. Without them, the cluster builds a VPC.
    :param vpc_cidr: Of the VPC that it builds. By default 10.0.0.0/16.
    :param nat_gateways: By default one. With one for each zone, the cluster keeps its way out when a zone fails.
    :param public_endpoint: With False, Pulumi must run where it can reach the VPC.
    :param public_access_cidrs: Who may reach the API's public endpoint. By default anyone, who must still sign in.
    :param private_access_cidrs: Who may reach its private one, beside the VPC itself.
    :param admin_arns: Roles and users that are admins too: a list, or a dict by name if any is an Output.
    :param kubeconfig_role_arn: If the AWS provider assumes a role, that role.
    :param irsa: The components' pods get their roles through an OIDC provider, instead of Pod Identity.
    :param kms_key_arn: A key of your own for the API's data. EKS can neither change it nor take it off.
    :param log_types: Of the control plane, for CloudWatch, such as ["api", "audit"].
    :param scheduler_scoring: "MostAllocated" has the scheduler fill nodes, and not spread over them.
    :param tags: For the network, the control plane, and the nodes of every pool.
    :param general_pool: With False, the only pools are those that the program adds.
    :param sizes: The general pool's shapes, such as "4x16". By default, six that suit most workloads.
    :param min_on_demand_nodes: Like `max_nodes` and `max_vcpus`, the general pool's.
    :param general_pool_settings: Overrides of the scaler's settings for the general pool's nodes alone.
    :param autoscaler: With False, the program declares a ClusterAutoscaler itself.
    :param autoscaler_image: By default, the release that matches `kubernetes_version`.
    :param priorities: Patterns for the names of groups that no pool made, on the same scale as a pool's `priority`.
    :param max_nodes_total: By default, the system nodes plus the `max_nodes` of each pool in this program.
    :param check_leftovers: With False, a destroy does not look for what Kubernetes has left in AWS.
    """

    system_node_count = SYSTEM_NODE_COUNT
    usual_scaler_mode = Mode.ON

    def __init__(
        self,
        name: str,
        *,
        kubernetes_version: pulumi.Input[str] = DEFAULT_KUBERNETES_VERSION,
        addon_versions: Mapping[str, pulumi.Input[str]] | None = None,
        ami_release: pulumi.Input[str] | None = None,
        zones: Sequence[str] | None = None,
        subnet_ids: Ids | None = None,
        vpc_cidr: pulumi.Input[str] | None = None,
        nat_gateways: int | None = None,
        public_endpoint: bool = True,
        public_access_cidrs: Cidrs | None = None,
        private_access_cidrs: Cidrs | None = None,
        admin_arns: Arns | None = None,
        kubeconfig_role_arn: pulumi.Input[str] | None = None,
        irsa: bool = False,
        kms_key_arn: pulumi.Input[str] | None = None,
        log_types: pulumi.Input[Sequence[pulumi.Input[str]]] | None = None,
        scheduler_scoring: pulumi.Input[str] | None = None,
        tags: Tags | None = None,
        system_instance_type: pulumi.Input[str] = "t3.medium",
        general_pool: bool = True,
        sizes: Sequence[str] | None = None,
        min_on_demand_nodes: int = 0,
        max_nodes: pulumi.Input[int] = DEFAULT_MAX_NODES,
        max_vcpus: pulumi.Input[int] | None = None,
        general_pool_settings: SettingsInput | None = None,
        autoscaler: bool = True,
        autoscaler_image: pulumi.Input[str] | None = None,
        scaler: ScalerSettings | None = None,
        priorities: Priorities | None = None,
        max_nodes_total: pulumi.Input[int] | None = None,
        check_leftovers: bool = True,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        check_name(name, longest=32)
        flags = {
            "general_pool": general_pool,
            "autoscaler": autoscaler,
            "irsa": irsa,
            "check_leftovers": check_leftovers,
        }
        for field, flag in flags.items():
            check_flag(field, flag)
        if subnet_ids is not None:
            _refuse("subnet_ids bring a VPC of their own", vpc_cidr=vpc_cidr, nat_gateways=nat_gateways)
        if not general_pool:
            _refuse(
                "general_pool is False, and a SpotNodePool takes its own",
                sizes=sizes or None,
                min_on_demand_nodes=min_on_demand_nodes or None,
                max_nodes=None if max_nodes == DEFAULT_MAX_NODES else max_nodes,
                max_vcpus=max_vcpus,
                general_pool_settings=general_pool_settings,
            )
        if not autoscaler:
            _refuse(
                "autoscaler is False, and your ClusterAutoscaler takes its own",
                autoscaler_image=autoscaler_image,
                scaler=scaler,
                priorities=priorities,
                max_nodes_total=max_nodes_total,
            )
        self.kubernetes_version = derive(checked_version, kubernetes_version)
        self.ami_release = None if ami_release is None else derive(checked_release, ami_release)
        self.tags = derive(checked_tags, tags, _MOST_TAGS)
        cidr = derive(parse_vpc_cidr, DEFAULT_VPC_CIDR if vpc_cidr is None else vpc_cidr)
        asked_zones, pins = as_list("zones", zones, str), checked_pins(addon_versions)
        admins = named_arns("admin_arns", admin_arns, "principal")
        if kubeconfig_role_arn is not None:
            kubeconfig_role_arn = derive(checked_arn, "kubeconfig_role_arn", kubeconfig_role_arn, "role")
        control_plane = ControlPlane(
            version=self.kubernetes_version,
            public_endpoint=public_endpoint,
            public_access_cidrs=public_access_cidrs,
            private_access_cidrs=private_access_cidrs,
            kms_key_arn=kms_key_arn,
            log_types=log_types,
            scheduler_scoring=scheduler_scoring,
        )
        # The children check these too, but only after the network and the control plane are registered.
        scaler = checked_settings(scaler)
        derive(setting_tags, "general_pool_settings", general_pool_settings)
        checked_priorities(priorities)
        checked_limit(max_nodes_total)
        if autoscaler:
            autoscaler_image = autoscaler_image or derive(manifests.autoscaler_image, self.kubernetes_version)
        self.docker_checked = autoscaler and scaler.builds_image
        if self.docker_checked:
            require_docker()
        if check_leftovers:
            require_dynamic_providers()

        # The lookups need the component, to find its provider. They all come before its first real resource.
        super().__init__("eks-spot:index:SpotCluster", name, opts)
        child = pulumi.ResourceOptions(parent=self)
        control_plane.check_region(self.region)
        given = None if subnet_ids is None else users_vpc(subnet_ids, asked_zones, self)
        field, asked_zones = ("subnet_ids", list(given.subnet_ids)) if given else ("zones", asked_zones)
        self.zones = choose_zones(field, asked_zones, _zone_ids(self._asking))
        nat_gateways = whole_number("nat_gateways", 1 if nat_gateways is None else nat_gateways, 1, len(self.zones))
        offered = {zone: self.offered_types(zone) for zone in self.zones}
        lookup = partial(machines.look_up_instance_type, options=self._asking)
        system_type = derive(find_type, "system_instance_type", system_instance_type, lookup)
        system_zones = derive(zones_for, system_type, offered)
        self.system_vcpus = derive(lambda known: known.vcpus * SYSTEM_NODE_COUNT, system_type)
        self.system_architecture = derive(lambda known: known.architecture, system_type)
        if general_pool:
            request = ShapeRequest(sizes=as_list("sizes", sizes, str))
            groups = plan_groups(f"{name}-general", request, offered, floor=checked_floor(min_on_demand_nodes))
            shapes = [group.shape for group in groups]
            derive(check_floor, groups, derive(checked_limits, max_nodes, max_vcpus, None, shapes))

        admins = other_than_creator(name, admins, self)
        self.network: Network | None = None
        if given is None:
            cidr = derive(parse_vpc_cidr, same_vpc(name, cidr, self.zones, self))
            self.network = Network(
                name,
                cidr=cidr,
                zones=self.zones,
                nat_gateways=nat_gateways,
                region=self.region,
                tags=self.tags,
                opts=child,
            )
            vpc = built_vpc(self.network, cidr)
        else:
            vpc = replace(given, id=same_vpc(name, given.id, (), self))
        self._vpc = vpc
        self.vpc_id = pulumi.Output.from_input(vpc.id)
        self.subnet_ids = pulumi.Output.from_input(vpc.subnets_in(self.zones))
        self.eks = control_plane.create(name, vpc, self.tags, self)
        if kms_key_arn is not None:
            require_same_key(name, kms_key_arn, self.eks, self)
        self._read_control_plane(kubeconfig_role_arn)
        self.oidc_provider_arn = self._oidc_provider(name).arn if irsa else None
        # An admin who destroys the cluster needs that right until its last Kubernetes object has gone.
        access = admin_entries(name, admins, cluster_name=self.cluster_name, partition=self.partition, parent=self)
        self._system_provider = self._new_provider(f"{name}-system", for_components=True, after=access)
        addons = Addons(
            name,
            cluster_name=self.cluster_name,
            kubernetes_version=self.kubernetes_version,
            control_plane=[self.eks],
            pins=pins,
            parent=self,
        )
        self._before_nodes: list[pulumi.Resource] = [*filter(None, [self.network]), *addons.install_before_nodes()]
        if check_leftovers:
            self._before_nodes.append(self._leftovers(name, kubeconfig_role_arn))
        self.system_nodes = system_nodes(
            f"{name}-system",
            cluster_name=self.cluster_name,
            kubernetes_version=self.kubernetes_version,
            instance_type=system_type,
            subnet_ids=vpc.subnets_in(system_zones),
            tags=self.tags,
            partition=self.partition,
            after=self._before_nodes,
            parent=self,
        )
        addons.install_after_nodes(self.system_nodes, self.partition, self.oidc_provider_arn)
        self.addons = addons.installed
        self.storage_class = addons.default_storage_class(self.system_provider)

        self.general_pool: SpotNodePool | None = None
        self.autoscaler: ClusterAutoscaler | None = None
        if general_pool:
            self.general_pool = SpotNodePool(
                f"{name}-general",
                cluster=self,
                sizes=sizes,
                min_on_demand_nodes=min_on_demand_nodes,
                max_nodes=max_nodes,
                max_vcpus=max_vcpus,
                settings=general_pool_settings,
                opts=child,
            )
        if autoscaler:
            self.autoscaler = ClusterAutoscaler(
                f"{name}-autoscaler",
                cluster=self,
                scaler=scaler,
                priorities=priorities,
                autoscaler_image=autoscaler_image,
                max_nodes_total=max_nodes_total,
                opts=child,
            )
        # Workloads come after all that they need, and are destroyed while it is still there to release their volumes.
        needed = [*access, self.storage_class, *self.addons.values(), self.general_pool, self.autoscaler]
        self.kubernetes_provider = self._new_provider(name, for_components=False, after=list(filter(None, needed)))
        self.register_outputs({"cluster_name": self.cluster_name, "kubeconfig": self.kubeconfig})

    @property
    def system_provider(self) -> pulumi.ProviderResource:
        return self._system_provider

    @property
    def node_site(self) -> NodeSite:
        return NodeSite(
            cluster_name=self.cluster_name,
            subnet_ids=self._vpc.subnet_ids,
            security_group_ids=[self.security_group_id],
            service_cidr=self.service_cidr,
            after=self._before_nodes,
        )

    @property
    def pod_site(self) -> PodSite:
        return PodSite(
            cluster_name=self.cluster_name, placement=manifests.SYSTEM_PLACEMENT, after=[self.addons["coredns"]]
        )

    def _leftovers(self, name: str, role_arn: pulumi.Input[str] | None) -> Leftovers:
        return Leftovers(
            name,
            cluster_name=self.cluster_name,
            cluster_arn=self.cluster_arn,
            vpc_id=self.vpc_id,
            security_group_id=self.security_group_id,
            owns_vpc=self.network is not None,
            system_nodes=f"{name}-system",
            profile=chosen_profile(self),
            role_arn=role_arn,
            after=self._before_nodes,
            parent=self,
        )

    def _oidc_provider(self, name: str) -> aws.iam.OpenIdConnectProvider:
        # IAM trusts the issuer's certificate without a thumbprint.
        return aws.iam.OpenIdConnectProvider(
            name,
            url=self.eks.eks_cluster.identities[0].oidcs[0].issuer,
            client_id_lists=[IRSA_AUDIENCE],
            opts=pulumi.ResourceOptions(parent=self),
        )

    def _read_control_plane(self, role_arn: pulumi.Input[str] | None) -> None:
        resource = self.eks.eks_cluster
        self.cluster_name, self.cluster_arn, self.endpoint = resource.name, resource.arn, resource.endpoint
        self.certificate_authority = resource.certificate_authority.data
        self.service_cidr: pulumi.Output[str] = resource.kubernetes_network_config.service_ipv4_cidr
        self.security_group_id: pulumi.Output[str] = resource.vpc_config.cluster_security_group_id
        identity = pulumi.Output.all(self.eks.kubeconfig_json, chosen_profile(self), role_arn)
        self.kubeconfig = identity.apply(lambda known: with_identity(*known))


def _refuse(reason: str, **arguments: object) -> None:
    if given := [field for field, value in arguments.items() if value is not None]:
        raise BadInput(f"{given[0]} is given, but {reason}; leave it out")


def _zone_ids(options: pulumi.InvokeOptions) -> dict[str, str]:
    # Not filtered by state: a zone that is impaired during an update must not drop out of the cluster.
    filters: list[aws.GetAvailabilityZonesFilterArgsDict] = [{"name": "zone-type", "values": ["availability-zone"]}]
    found = aws.get_availability_zones(filters=filters, opts=options)
    return dict(zip(found.names, found.zone_ids, strict=True))
