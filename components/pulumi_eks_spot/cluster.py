"""SpotCluster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Network

import pulumi
import pulumi_aws as aws
import pulumi_eks
import pulumi_kubernetes as k8s

from eks_spot import manifests
from eks_spot.catalog.choice import find_type
from eks_spot.catalog.pool_layout import DEFAULT_MAX_NODES
from eks_spot.model.settings import Mode
from pulumi_eks_spot.addons import Addons, checked_pins
from pulumi_eks_spot.admins import admin_entries, other_than_creator
from pulumi_eks_spot.arguments import Ids, as_list, check_flag, check_name, refuse_given, whole_number
from pulumi_eks_spot.arns import Arns, checked_arn, named_arns
from pulumi_eks_spot.autoscaler import ClusterAutoscaler, Priorities
from pulumi_eks_spot.cluster_base import Cluster, NodeSite, PodSite
from pulumi_eks_spot.control_plane import DEFAULT_KUBERNETES_VERSION, Cidrs, ControlPlane, checked_version
from pulumi_eks_spot.dynamic_providers import require_dynamic_providers
from pulumi_eks_spot.general_pool import GeneralPool
from pulumi_eks_spot.image import require_docker
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.kubeconfig import chosen_profile, with_identity
from pulumi_eks_spot.leftovers import Leftovers
from pulumi_eks_spot.network import Network
from pulumi_eks_spot.node_images import checked_release
from pulumi_eks_spot.node_pool import SpotNodePool
from pulumi_eks_spot.offerings import zone_ids
from pulumi_eks_spot.own_autoscaler import OwnAutoscaler
from pulumi_eks_spot.scaler_settings import ScalerSettings
from pulumi_eks_spot.setting_arguments import SettingsInput
from pulumi_eks_spot.subnet_plan import DEFAULT_VPC_CIDR, choose_zones, parse_vpc_cidr
from pulumi_eks_spot.system_nodes import SYSTEM_NODE_COUNT, system_nodes, zones_for
from pulumi_eks_spot.tags import Tags, checked_tags
from pulumi_eks_spot.unchangeable import require_same_key, same_vpc
from pulumi_eks_spot.vpc import Vpc, built_vpc, users_vpc

# The rest of a group's 50 are left for its pool.
_MOST_TAGS = 20


class SpotCluster(Cluster):
    """A VPC, an EKS cluster with its add-ons, two on-demand system nodes, a general spot pool, and the autoscaler.

    :param kubernetes_version: From 1.32 on. Raise it by one minor version at a time.
    :param addon_versions: By add-on. Any other keeps EKS's default version until `kubernetes_version` changes.
    :param ami_release: As a SpotNodePool's, for each al2023 pool that names no image. Not for the system nodes.
        Without it, a pool keeps its image until `kubernetes_version` changes.
    :param zones: At least two. By default, the region's first three that EKS supports, or those of `subnet_ids`. Zones
        can be added later, and not removed.
    :param subnet_ids: Of a VPC of your own, with a way out. Without them, the cluster builds a VPC.
    :param vpc_cidr: Of the VPC that it builds, from /16 to /20. By default 10.0.0.0/16. It cannot be changed.
    :param nat_gateways: By default one. With one for each zone, the cluster keeps its way out when a zone fails.
    :param public_endpoint: With False, Pulumi must run where it can reach the VPC.
    :param public_access_cidrs: Who may reach the API's public endpoint, in up to 40 networks. Include wherever Pulumi
        runs. By default anyone, who must still sign in.
    :param private_access_cidrs: Who may reach the API's private endpoint, beside the VPC itself. By default nobody.
    :param admin_arns: Roles and users that are admins too: a list, or a dict by name if any is an Output. By default
        only the cluster's creator is one.
    :param kubeconfig_role_arn: If the AWS provider assumes a role, that role. By default the kubeconfig assumes none.
    :param irsa: With True, the components' pods get their roles through an OIDC provider, instead of Pod Identity. A
        change installs the EBS driver anew, and volumes wait to attach meanwhile.
    :param kms_key_arn: A key for the API's data; by default one of AWS's. It can be added later, and EKS can neither
        change it nor take it off.
    :param log_types: The control plane's logs for CloudWatch, of "api", "audit", "authenticator", "controllerManager"
        and "scheduler". By default none.
    :param scheduler_scoring: "MostAllocated" has the scheduler fill nodes. By default it spreads pods; to go back to
        that, give "LeastAllocated".
    :param tags: Up to 20, for the network, the control plane and all nodes; by default none. A change rolls the system
        nodes.
    :param system_instance_type: Of the system nodes, with at least 4 GiB. For several hundred nodes the autoscaler
        needs more.
    :param general_pool: With False, the only pools are those that the program adds.
    :param sizes: The general pool's shapes, such as "4x16". By default, six that suit most workloads.
    :param min_on_demand_nodes: So many of the general pool's on-demand nodes always run.
    :param max_nodes: The most nodes of the general pool, its on-demand ones included.
    :param max_vcpus: The most vCPUs of the general pool. By default, as many as `max_nodes` allows.
    :param general_pool_settings: Overrides of the scaler's settings for the general pool's nodes. By default none.
    :param autoscaler: With False, the program declares a ClusterAutoscaler itself.
    :param autoscaler_image: By default, the release that matches `kubernetes_version`.
    :param scaler: A ScalerSettings. By default the scaler is `on` and `balanced`, and Docker builds its image.
    :param priorities: Patterns for the names of groups that no pool made, on the same scale as a pool's `priority`. By
        default such groups come last.
    :param max_nodes_total: 0 is no limit. By default, the system nodes plus each `max_nodes` in this program.
    :param check_leftovers: With False, a destroy does not look for what Kubernetes has left in AWS.
    """

    kubernetes_provider: k8s.Provider
    """For workloads. What uses it comes after the add-ons, the general pool and the autoscaler."""
    vpc_id: pulumi.Output[str]
    """Of the VPC that it built, or that of `subnet_ids`."""
    subnet_ids: pulumi.Output[Sequence[str]]
    """Those that nodes go in."""
    security_group_id: pulumi.Output[str]
    """The group that EKS makes, which every node has."""
    service_cidr: pulumi.Output[str]
    """The range of Services' addresses."""
    network: Network | None
    """With its `vpc`, and its `public_subnets` and `private_subnets` by zone. None in a VPC of your own."""
    eks: pulumi_eks.Cluster
    """The control plane."""
    addons: Mapping[str, aws.eks.Addon]
    """By name."""
    system_nodes: aws.eks.NodeGroup
    """The two on-demand nodes."""
    storage_class: k8s.storage.v1.StorageClass
    """The default one, of encrypted gp3."""
    general_pool: SpotNodePool | None
    """None with `general_pool=False`."""
    autoscaler: ClusterAutoscaler | None
    """None with `autoscaler=False`."""

    _system_node_count = SYSTEM_NODE_COUNT
    _usual_scaler_mode = Mode.ON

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
        sizes: str | Sequence[str] | None = None,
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
        check_flag("irsa", irsa)
        check_flag("check_leftovers", check_leftovers)
        if subnet_ids is not None:
            refuse_given("subnet_ids bring a VPC of their own", vpc_cidr=vpc_cidr, nat_gateways=nat_gateways)
        self.kubernetes_version = derive(checked_version, kubernetes_version)
        self._ami_release = None if ami_release is None else derive(checked_release, ami_release)
        self._tags = derive(checked_tags, tags, _MOST_TAGS)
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
        own_pool = GeneralPool(
            name=f"{name}-general",
            wanted=general_pool,
            sizes=sizes,
            min_on_demand_nodes=min_on_demand_nodes,
            max_nodes=max_nodes,
            max_vcpus=max_vcpus,
            settings=general_pool_settings,
        )
        own_autoscaler = OwnAutoscaler(
            name=f"{name}-autoscaler",
            wanted=autoscaler,
            kubernetes_version=self.kubernetes_version,
            image=autoscaler_image,
            scaler=scaler,
            priorities=priorities,
            max_nodes_total=max_nodes_total,
        )
        self._docker_checked = own_autoscaler.builds_image
        if self._docker_checked:
            require_docker()
        if check_leftovers:
            require_dynamic_providers()

        # The lookups need the component, to find its provider. They all come before its first real resource.
        super().__init__("eks-spot:index:SpotCluster", name, opts)
        control_plane.check_region(self.region)
        given = None if subnet_ids is None else users_vpc(subnet_ids, asked_zones, self)
        field, asked_zones = ("subnet_ids", list(given.subnet_ids)) if given else ("zones", asked_zones)
        self.zones = choose_zones(field, asked_zones, zone_ids(self._asking))
        nat_gateways = whole_number("nat_gateways", 1 if nat_gateways is None else nat_gateways, 1, len(self.zones))
        system_type = derive(find_type, "system_instance_type", system_instance_type, self._look_up_type)
        system_zones = derive(zones_for, system_type, self._offered_types(self.zones))
        self._system_vcpus = derive(lambda known: known.vcpus * SYSTEM_NODE_COUNT, system_type)
        self.system_architecture = derive(lambda known: known.architecture, system_type)
        own_pool.check_zones(self)

        admins = other_than_creator(name, admins, self)
        self.network, vpc = self._declare_vpc(name, given, cidr, nat_gateways)
        self._vpc = vpc
        self.vpc_id = pulumi.Output.from_input(vpc.id)
        self.subnet_ids = pulumi.Output.from_input(vpc.subnets_in(self.zones))
        self.eks = control_plane.create(name, vpc, self._tags, self)
        if kms_key_arn is not None:
            require_same_key(name, kms_key_arn, self.eks, self)
        self._read_control_plane(kubeconfig_role_arn)
        self.oidc_provider_arn = self._oidc_provider(name).arn if irsa else None
        # An admin who destroys the cluster needs that right until its last Kubernetes object has gone.
        access = admin_entries(name, admins, cluster_name=self.cluster_name, partition=self.partition, parent=self)
        self._own_provider = self._new_provider(f"{name}-system", for_components=True, after=access)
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
            tags=self._tags,
            partition=self.partition,
            after=self._before_nodes,
            parent=self,
        )
        addons.install_after_nodes(self.system_nodes, self.partition, self.oidc_provider_arn)
        self.addons = addons.installed
        self.storage_class = addons.default_storage_class(self._system_provider)

        self.general_pool = own_pool.create(self)
        self.autoscaler = own_autoscaler.create(self)
        # Workloads come after all that they need, and are destroyed while it is still there to release their volumes.
        needed = [*access, self.storage_class, *self.addons.values(), self.general_pool, self.autoscaler]
        self.kubernetes_provider = self._new_provider(name, for_components=False, after=list(filter(None, needed)))
        self.register_outputs({"cluster_name": self.cluster_name, "kubeconfig": self.kubeconfig})

    @property
    def _system_provider(self) -> pulumi.ProviderResource:
        return self._own_provider

    @property
    def _node_site(self) -> NodeSite:
        return NodeSite(
            cluster_name=self.cluster_name,
            subnet_ids=self._vpc.subnet_ids,
            security_group_ids=[self.security_group_id],
            service_cidr=self.service_cidr,
            after=self._before_nodes,
        )

    @property
    def _pod_site(self) -> PodSite:
        return PodSite(
            cluster_name=self.cluster_name, placement=manifests.SYSTEM_PLACEMENT, after=[self.addons["coredns"]]
        )

    def _declare_vpc(
        self, name: str, given: Vpc | None, cidr: pulumi.Input[IPv4Network], nat_gateways: int
    ) -> tuple[Network | None, Vpc]:
        if given:
            return None, replace(given, id=same_vpc(name, given.id, (), self))
        cidr = derive(parse_vpc_cidr, same_vpc(name, cidr, self.zones, self))
        network = Network(
            name,
            cidr=cidr,
            zones=self.zones,
            nat_gateways=nat_gateways,
            region=self.region,
            tags=self._tags,
            opts=pulumi.ResourceOptions(parent=self),
        )
        return network, built_vpc(network, cidr)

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
            client_id_lists=[manifests.IRSA_AUDIENCE],
            opts=pulumi.ResourceOptions(parent=self),
        )

    def _read_control_plane(self, role_arn: pulumi.Input[str] | None) -> None:
        resource = self.eks.eks_cluster
        self.cluster_name, self.cluster_arn, self.endpoint = resource.name, resource.arn, resource.endpoint
        self.certificate_authority = resource.certificate_authority.data
        self.service_cidr = resource.kubernetes_network_config.service_ipv4_cidr
        self.security_group_id = resource.vpc_config.cluster_security_group_id
        identity = pulumi.Output.all(self.eks.kubeconfig_json, chosen_profile(self), role_arn)
        self.kubeconfig = identity.apply(lambda known: with_identity(*known))
