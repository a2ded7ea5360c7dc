"""SpotCluster."""

from collections.abc import Sequence
from functools import partial

import pulumi
import pulumi_aws as aws

from eks_spot import manifests
from eks_spot.catalog.choice import ShapeRequest, choose_shapes, find_type
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Mode
from pulumi_eks_spot import machines
from pulumi_eks_spot.addons import Addons
from pulumi_eks_spot.arguments import as_list, check_flag, check_name, whole_number
from pulumi_eks_spot.autoscaler import (
    ClusterAutoscaler,
    Priorities,
    checked_limit,
    checked_priorities,
    checked_settings,
)
from pulumi_eks_spot.cluster_base import Cluster, NodeSite, PodSite
from pulumi_eks_spot.control_plane import DEFAULT_KUBERNETES_VERSION, checked_cidrs, checked_version, control_plane
from pulumi_eks_spot.image import require_docker
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.kubeconfig import chosen_profile, with_identity
from pulumi_eks_spot.network import Network
from pulumi_eks_spot.node_images import checked_release
from pulumi_eks_spot.node_pool import SpotNodePool
from pulumi_eks_spot.pool_limits import DEFAULT_MAX_NODES, MOST_NODES
from pulumi_eks_spot.scaler_settings import ScalerSettings
from pulumi_eks_spot.setting_arguments import SettingsInput, setting_tags
from pulumi_eks_spot.subnet_plan import choose_zones, parse_vpc_cidr
from pulumi_eks_spot.system_nodes import SYSTEM_NODE_COUNT, system_nodes, zones_for


class SpotCluster(Cluster):
    """A VPC, an EKS cluster with its add-ons, two on-demand system nodes, a general spot pool, and the autoscaler.

    :param ami_release: As a SpotNodePool's, for each pool that names no image itself. Not for the system nodes.
    :param zones: By default, the region's first three that EKS supports. Zones can be added later, and not removed.
    :param nat_gateways: One is cheapest. With one for each zone, the cluster keeps its way out when a zone fails.
    :param general_pool: With False, the only pools are those that the program adds.
    :param sizes: The general pool's shapes, such as "4x16". By default, six that suit most workloads.
    :param max_nodes: The general pool's limit.
    :param general_pool_settings: Overrides of the scaler's settings for the general pool's nodes alone.
    :param autoscaler: With False, the program declares a ClusterAutoscaler itself.
    :param autoscaler_image: By default, the release that matches `kubernetes_version`.
    :param priorities: Patterns for the names of groups that no pool made, on the same scale as a pool's `priority`.
    :param max_nodes_total: By default, the system nodes plus the `max_nodes` of each pool in this program.
    :param public_access_cidrs: Who may reach the API's public endpoint. By default anyone, who must still sign in.
    :param kubeconfig_role_arn: If the AWS provider assumes a role, that role. It will be the cluster's only admin.
    """

    system_node_count = SYSTEM_NODE_COUNT
    usual_scaler_mode = Mode.ON

    def __init__(
        self,
        name: str,
        *,
        kubernetes_version: pulumi.Input[str] = DEFAULT_KUBERNETES_VERSION,
        ami_release: pulumi.Input[str] | None = None,
        zones: Sequence[str] | None = None,
        vpc_cidr: pulumi.Input[str] = "10.0.0.0/16",
        nat_gateways: int = 1,
        system_instance_type: pulumi.Input[str] = "t3.medium",
        general_pool: bool = True,
        sizes: Sequence[str] | None = None,
        max_nodes: pulumi.Input[int] = DEFAULT_MAX_NODES,
        general_pool_settings: SettingsInput | None = None,
        autoscaler: bool = True,
        autoscaler_image: pulumi.Input[str] | None = None,
        scaler: ScalerSettings | None = None,
        priorities: Priorities | None = None,
        max_nodes_total: pulumi.Input[int] | None = None,
        public_access_cidrs: pulumi.Input[Sequence[pulumi.Input[str]]] | None = None,
        kubeconfig_role_arn: pulumi.Input[str] | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        check_name(name, longest=32)
        check_flag("general_pool", general_pool)
        check_flag("autoscaler", autoscaler)
        self.kubernetes_version = derive(checked_version, kubernetes_version)
        self.ami_release = None if ami_release is None else derive(checked_release, ami_release)
        cidr, asked_zones = derive(parse_vpc_cidr, vpc_cidr), as_list("zones", zones, str)
        cidrs = None if public_access_cidrs is None else derive(checked_cidrs, public_access_cidrs)
        # The children check these too, but only after the network and the control plane are registered.
        scaler = checked_settings(scaler)
        derive(whole_number, "max_nodes", max_nodes, 1, MOST_NODES)
        choose_shapes(ShapeRequest(sizes=as_list("sizes", sizes, str)))
        derive(setting_tags, "general_pool_settings", general_pool_settings)
        if general_pool_settings is not None and not general_pool:
            raise BadInput("general_pool is False; give general_pool_settings to a SpotNodePool, as its settings")
        checked_priorities(priorities)
        checked_limit(max_nodes_total)
        if autoscaler:
            autoscaler_image = autoscaler_image or derive(manifests.autoscaler_image, self.kubernetes_version)
        elif priorities is not None or max_nodes_total is not None:
            raise BadInput("autoscaler is False; give priorities and max_nodes_total to your ClusterAutoscaler instead")
        self.docker_checked = autoscaler and scaler.builds_image
        if self.docker_checked:
            require_docker()

        # The lookups need the component, to find its provider. They all come before its first real resource.
        super().__init__("eks-spot:index:SpotCluster", name, opts)
        child = pulumi.ResourceOptions(parent=self)
        self.zones = choose_zones(asked_zones, _zone_ids(self._asking))
        nat_gateways = whole_number("nat_gateways", nat_gateways, 1, len(self.zones))
        lookup = partial(machines.look_up_instance_type, options=self._asking)
        system_type = derive(find_type, "system_instance_type", system_instance_type, lookup)
        system_zones = derive(zones_for, system_type, {zone: self.offered_types(zone) for zone in self.zones})
        self.system_vcpus = derive(lambda known: known.vcpus * SYSTEM_NODE_COUNT, system_type)
        self.system_architecture = derive(lambda known: known.architecture, system_type)

        self.network = Network(
            name, cidr=cidr, zones=self.zones, nat_gateways=nat_gateways, region=self.region, opts=child
        )
        self.eks = control_plane(
            name, version=self.kubernetes_version, network=self.network, public_access_cidrs=cidrs, parent=self
        )
        self._read_control_plane(kubeconfig_role_arn)
        self._system_provider = self._new_provider(f"{name}-system", for_components=True)
        addons = Addons(name, self.cluster_name, self)
        self._before_nodes: list[pulumi.Resource] = [self.network, *addons.install_before_nodes()]
        self.system_nodes = system_nodes(
            f"{name}-system",
            cluster_name=self.cluster_name,
            kubernetes_version=self.kubernetes_version,
            instance_type=system_type,
            subnet_ids=derive(lambda known: [self.network.private_subnets[zone].id for zone in known], system_zones),
            partition=self.partition,
            after=self._before_nodes,
            parent=self,
        )
        addons.install_after_nodes(self.system_nodes, self.partition)
        self.addons = addons.installed
        self.storage_class = addons.default_storage_class(self.system_provider)

        self.general_pool: SpotNodePool | None = None
        self.autoscaler: ClusterAutoscaler | None = None
        if general_pool:
            self.general_pool = SpotNodePool(
                f"{name}-general",
                cluster=self,
                sizes=sizes,
                max_nodes=max_nodes,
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
        needed = [self.storage_class, *self.addons.values(), self.general_pool, self.autoscaler]
        self.kubernetes_provider = self._new_provider(name, for_components=False, after=list(filter(None, needed)))
        self.register_outputs({"cluster_name": self.cluster_name, "kubeconfig": self.kubeconfig})

    @property
    def system_provider(self) -> pulumi.ProviderResource:
        return self._system_provider

    @property
    def node_site(self) -> NodeSite:
        return NodeSite(
            cluster_name=self.cluster_name,
            subnet_ids={zone: [subnet.id] for zone, subnet in self.network.private_subnets.items()},
            security_group_ids=[self.security_group_id],
            service_cidr=self.service_cidr,
            after=self._before_nodes,
        )

    @property
    def pod_site(self) -> PodSite:
        return PodSite(
            cluster_name=self.cluster_name, placement=manifests.SYSTEM_PLACEMENT, after=[self.addons["coredns"]]
        )

    def _read_control_plane(self, role_arn: pulumi.Input[str] | None) -> None:
        resource = self.eks.eks_cluster
        self.cluster_name, self.cluster_arn, self.endpoint = resource.name, resource.arn, resource.endpoint
        self.certificate_authority = resource.certificate_authority.data
        self.service_cidr: pulumi.Output[str] = resource.kubernetes_network_config.service_ipv4_cidr
        self.security_group_id: pulumi.Output[str] = resource.vpc_config.cluster_security_group_id
        identity = pulumi.Output.all(self.eks.kubeconfig_json, chosen_profile(self), role_arn)
        self.kubeconfig = identity.apply(lambda known: with_identity(*known))


def _zone_ids(options: pulumi.InvokeOptions) -> dict[str, str]:
    # Not filtered by state: a zone that is impaired during an update must not drop out of the cluster.
    filters: list[aws.GetAvailabilityZonesFilterArgsDict] = [{"name": "zone-type", "values": ["availability-zone"]}]
    found = aws.get_availability_zones(filters=filters, opts=options)
    return dict(zip(found.names, found.zone_ids, strict=True))
