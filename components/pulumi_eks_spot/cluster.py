"""SpotCluster."""

import re
from collections.abc import Sequence
from functools import partial

import pulumi
import pulumi_aws as aws
import pulumi_eks as eks
import pulumi_kubernetes as k8s

from eks_spot import manifests
from eks_spot.catalog.choice import ShapeRequest, choose_shapes, find_type
from eks_spot.model.errors import BadInput, listed
from pulumi_eks_spot import machines
from pulumi_eks_spot.addons import Addons
from pulumi_eks_spot.arguments import as_list, check_name, check_whole_number
from pulumi_eks_spot.autoscaler import ClusterAutoscaler
from pulumi_eks_spot.image import require_docker
from pulumi_eks_spot.kubeconfig import chosen_profile, with_identity
from pulumi_eks_spot.network import Network
from pulumi_eks_spot.node_pool import DEFAULT_MAX_NODES, MOST_NODES, SpotNodePool
from pulumi_eks_spot.pool_registry import PoolRegistry
from pulumi_eks_spot.scaler import Scaler
from pulumi_eks_spot.subnet_plan import choose_zones, parse_vpc_cidr
from pulumi_eks_spot.system_nodes import SYSTEM_NODE_COUNT, system_nodes

DEFAULT_KUBERNETES_VERSION = "1.36"
_OLDEST_MINOR = 32
_LEAST_SYSTEM_MEMORY_MIB = 4096


class SpotCluster(pulumi.ComponentResource):
    """A VPC, an EKS cluster with its add-ons, two on-demand system nodes, a general spot pool, and the autoscaler.

    :param zones: By default, the region's first three that EKS supports.
    :param nat_gateways: One is cheapest. With one for each zone, the cluster keeps its way out when a zone fails.
    :param general_pool: With False, the only pools are those that the program adds.
    :param sizes: The general pool's shapes, such as "4x16". By default, six that suit most workloads.
    :param max_nodes: The general pool's limit.
    :param autoscaler: With False, the program declares a ClusterAutoscaler itself.
    :param autoscaler_image: By default, the release that matches `kubernetes_version`.
    :param kubeconfig_role_arn: If the AWS provider assumes a role, that role. It will be the cluster's only admin.
    """

    def __init__(
        self,
        name: str,
        *,
        kubernetes_version: str = DEFAULT_KUBERNETES_VERSION,
        zones: Sequence[str] | None = None,
        vpc_cidr: str = "10.0.0.0/16",
        nat_gateways: int = 1,
        system_instance_type: str = "t3.medium",
        general_pool: bool = True,
        sizes: Sequence[str] | None = None,
        max_nodes: int = DEFAULT_MAX_NODES,
        autoscaler: bool = True,
        autoscaler_image: pulumi.Input[str] | None = None,
        scaler: Scaler | None = None,
        kubeconfig_role_arn: pulumi.Input[str] | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        scaler = scaler or Scaler()
        check_name(name, longest=32)
        _check_version(kubernetes_version)
        check_whole_number("max_nodes", max_nodes, 1, MOST_NODES)
        choose_shapes(ShapeRequest(sizes=as_list("sizes", sizes, str)))
        cidr, asked_zones = parse_vpc_cidr(vpc_cidr), as_list("zones", zones, str)
        if autoscaler:
            autoscaler_image = autoscaler_image or manifests.autoscaler_image(kubernetes_version)
        self.docker_checked = autoscaler and scaler.builds_image
        if self.docker_checked:
            require_docker()

        # The lookups need the component, to find its provider. They all come before its first real resource.
        super().__init__("eks-spot:index:SpotCluster", name, None, opts)
        asking, child = pulumi.InvokeOptions(parent=self), pulumi.ResourceOptions(parent=self)
        self.kubernetes_version = kubernetes_version
        self.region = aws.get_region(opts=asking).region
        self.partition = aws.get_partition(opts=asking).partition
        self.zones = choose_zones(asked_zones, _zone_ids(asking))
        check_whole_number("nat_gateways", nat_gateways, 1, len(self.zones))
        self.offered_types = {zone: machines.offered_types(zone, asking) for zone in self.zones}
        system_type = find_type(
            "system_instance_type", system_instance_type, partial(machines.look_up_instance_type, options=asking)
        )
        system_zones = [zone for zone in self.zones if system_type.name in self.offered_types[zone]]
        if len(system_zones) < SYSTEM_NODE_COUNT or system_type.memory_mib < _LEAST_SYSTEM_MEMORY_MIB:
            raise BadInput(
                f"system_instance_type is {system_instance_type!r}; choose a type with at least 4 GiB of memory "
                f"that is offered in two of {listed(self.zones)}"
            )
        self.system_architecture = system_type.architecture

        self.network = Network(
            name, cidr=cidr, zones=self.zones, nat_gateways=nat_gateways, region=self.region, opts=child
        )
        self._create_control_plane(name, kubeconfig_role_arn)
        # The components' own. The usual setting would delete the priority ConfigMap in order to change it.
        self.system_provider = self._new_provider(f"{name}-system", enable_config_map_mutable=True)
        addons = Addons(name, self.cluster_name, self)
        self.node_prerequisites: list[pulumi.Resource] = [self.network, *addons.install_before_nodes()]
        self.system_nodes = system_nodes(
            f"{name}-system",
            cluster_name=self.cluster_name,
            kubernetes_version=kubernetes_version,
            instance_type=system_type,
            subnet_ids=[self.network.private_subnets[zone].id for zone in system_zones],
            partition=self.partition,
            after=self.node_prerequisites,
            parent=self,
        )
        addons.install_after_nodes(self.system_nodes, self.partition)
        self.addons = addons.installed
        self.storage_class = addons.default_storage_class(self.system_provider)

        self.pools = PoolRegistry()
        self.general_pool: SpotNodePool | None = None
        self.autoscaler: ClusterAutoscaler | None = None
        if general_pool:
            self.general_pool = SpotNodePool(
                f"{name}-general", cluster=self, sizes=sizes, max_nodes=max_nodes, opts=child
            )
        if autoscaler:
            self.autoscaler = ClusterAutoscaler(
                f"{name}-autoscaler", cluster=self, scaler=scaler, autoscaler_image=autoscaler_image, opts=child
            )
        # Workloads come after all that they need, and are destroyed while it is still there to release their volumes.
        needed = [self.storage_class, *self.addons.values(), self.general_pool, self.autoscaler]
        self.kubernetes_provider = self._new_provider(name, after=[resource for resource in needed if resource])
        self.register_outputs({"cluster_name": self.cluster_name, "kubeconfig": self.kubeconfig})

    def options_for_dependent(self, opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions | None:
        """A pool or an autoscaler belongs in its cluster's account and region, unless it names a provider itself."""
        provider = self.get_provider("aws:index:Provider")
        if provider is None or (opts and (opts.provider or opts.providers)):
            return opts
        return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(providers=[provider]))

    def _new_provider(
        self, name: str, after: Sequence[pulumi.Resource] = (), enable_config_map_mutable: bool | None = None
    ) -> k8s.Provider:
        return k8s.Provider(
            name,
            kubeconfig=self.kubeconfig,
            # With this, a changed kubeconfig does not replace everything in the cluster.
            cluster_identifier=self.cluster_arn,
            enable_config_map_mutable=enable_config_map_mutable,
            opts=pulumi.ResourceOptions(parent=self, depends_on=list(after)),
        )

    def _create_control_plane(self, name: str, role_arn: pulumi.Input[str] | None) -> None:
        self.eks = eks.Cluster(
            name,
            version=self.kubernetes_version,
            vpc_id=self.network.vpc.id,
            private_subnet_ids=[subnet.id for subnet in self.network.private_subnets.values()],
            authentication_mode=eks.AuthenticationMode.API,
            endpoint_private_access=True,
            endpoint_public_access=True,
            skip_default_node_group=True,
            # Nodes use the group that EKS makes. A second one with the cluster's tag would break load balancers.
            skip_default_security_groups=True,
            # Its own add-ons follow the newest version, and so show a diff whenever AWS releases one.
            use_default_vpc_cni=True,
            kube_proxy_addon_options=eks.KubeProxyAddonOptionsArgs(enabled=False),
            bootstrap_self_managed_addons=False,
            opts=pulumi.ResourceOptions(parent=self),
        )
        control_plane = self.eks.eks_cluster
        self.cluster_name: pulumi.Output[str] = control_plane.name
        self.cluster_arn: pulumi.Output[str] = control_plane.arn
        self.endpoint: pulumi.Output[str] = control_plane.endpoint
        self.certificate_authority: pulumi.Output[str] = control_plane.certificate_authority.data
        self.service_cidr: pulumi.Output[str] = control_plane.kubernetes_network_config.service_ipv4_cidr
        self.security_group_id: pulumi.Output[str] = control_plane.vpc_config.cluster_security_group_id
        identity = pulumi.Output.all(self.eks.kubeconfig_json, chosen_profile(self), role_arn)
        self.kubeconfig = identity.apply(lambda known: with_identity(*known))


def _check_version(version: object) -> None:
    minor = re.fullmatch(r"1\.([0-9]+)", version) if isinstance(version, str) else None
    if not minor or int(minor[1]) < _OLDEST_MINOR:
        raise BadInput(
            f'kubernetes_version is {version!r}; give a string such as "{DEFAULT_KUBERNETES_VERSION}", '
            f"from 1.{_OLDEST_MINOR} on"
        )


def _zone_ids(options: pulumi.InvokeOptions) -> dict[str, str]:
    # Not filtered by state: a zone that is impaired during an update must not drop out of the cluster.
    filters: list[aws.GetAvailabilityZonesFilterArgsDict] = [{"name": "zone-type", "values": ["availability-zone"]}]
    found = aws.get_availability_zones(filters=filters, opts=options)
    return dict(zip(found.names, found.zone_ids, strict=True))
