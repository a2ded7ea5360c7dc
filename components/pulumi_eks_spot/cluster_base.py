"""What pools, the autoscaler and the scaler need of a cluster, whoever built it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s

from eks_spot.catalog.instance_types import Architecture, InstanceType
from eks_spot.manifests import Manifest
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Mode
from pulumi_eks_spot.lookups import aws_provider_of
from pulumi_eks_spot.offerings import look_up_instance_type, offered_types
from pulumi_eks_spot.pool_registry import PoolRegistry
from pulumi_eks_spot.preview_warnings import PreviewWarnings
from pulumi_eks_spot.termination_hooks import HookDemand


@dataclass(frozen=True, kw_only=True)
class NodeSite:
    """Where a pool's nodes go."""

    cluster_name: pulumi.Input[str]
    """For an access entry. It resolves only if the cluster takes them, or the pool needs none."""
    subnet_ids: Mapping[str, pulumi.Input[Sequence[pulumi.Input[str]]]]
    """By zone."""
    security_group_ids: pulumi.Input[Sequence[pulumi.Input[str]]]
    service_cidr: pulumi.Input[str]
    role_arn: pulumi.Input[str] | None = None
    """One that the cluster already lets in. Without it, each pool makes its own."""
    after: Sequence[pulumi.Resource] = ()


@dataclass(frozen=True, kw_only=True)
class PodSite:
    """Where the autoscaler's and the scaler's pods go."""

    cluster_name: pulumi.Input[str]
    """It resolves only if the cluster can give a pod an IAM role."""
    placement: Manifest
    after: Sequence[pulumi.Resource]


class Cluster(pulumi.ComponentResource, ABC):
    cluster_name: pulumi.Output[str]
    """Its name in EKS."""
    cluster_arn: pulumi.Output[str]
    """Its ARN."""
    endpoint: pulumi.Output[str]
    """The API's URL."""
    certificate_authority: pulumi.Output[str]
    """The API's, in base64."""
    kubeconfig: pulumi.Output[str]
    """Unless one was given, JSON that runs `aws eks get-token`, and holds no token."""
    kubernetes_version: pulumi.Input[str]
    """Such as "1.36"."""
    region: str
    """That of its AWS provider."""
    partition: str
    """Such as "aws"."""
    zones: list[str]
    """Those that its pools may use."""
    system_architecture: pulumi.Input[Architecture]
    """Of the nodes that the scaler runs on."""
    oidc_provider_arn: pulumi.Input[str] | None = None
    """None unless the components' pods get their roles through IRSA."""

    # For the other components.
    _ami_release: pulumi.Input[str] | None = None  # for the pools that name no image themselves
    _tags: pulumi.Input[Mapping[str, str]] = MappingProxyType({})  # for its pools too
    _system_node_count: int | None = None  # the nodes that belong to no pool, if that is known
    _system_vcpus: pulumi.Input[int] | None = None
    _usual_scaler_mode = Mode.OBSERVE
    _docker_checked = False

    def __init__(self, token: str, name: str, opts: pulumi.ResourceOptions | None) -> None:
        super().__init__(token, name, None, opts)
        self._asking = pulumi.InvokeOptions(parent=self)
        self._offered: dict[str, frozenset[str]] = {}
        self._claims: dict[str, str] = {}
        self.region = aws.get_region(opts=self._asking).region
        self.partition = aws.get_partition(opts=self._asking).partition
        self._pools = PoolRegistry()
        self._hook_demand = HookDemand()
        self._warnings = PreviewWarnings(self.region, self._asking)

    @property
    @abstractmethod
    def _system_provider(self) -> pulumi.ProviderResource:
        """For the components' own Kubernetes objects."""

    @property
    @abstractmethod
    def _node_site(self) -> NodeSite: ...

    @property
    @abstractmethod
    def _pod_site(self) -> PodSite: ...

    def _provider_for(self, opts: pulumi.ResourceOptions | None) -> pulumi.ProviderResource:
        """For the Kubernetes objects of a component with these options."""
        return named_provider(opts, "kubernetes") or self._system_provider

    def _claim(self, role: str, name: str) -> None:
        """Two autoscalers, scalers or pools of one name would take each other's objects."""
        if role in self._claims:
            raise BadInput(f"{name} would be {role} on a cluster that has one in {self._claims[role]}; drop one")
        self._claims[role] = name

    def _offered_types(self, zones: Sequence[str]) -> dict[str, frozenset[str]]:
        for zone in zones:
            if zone not in self._offered:
                self._offered[zone] = offered_types(zone, self._asking)
        return {zone: self._offered[zone] for zone in zones}

    def _look_up_type(self, name: str) -> InstanceType:
        return look_up_instance_type(name, self._asking)

    def _new_provider(self, name: str, *, for_components: bool, after: Sequence[pulumi.Resource] = ()) -> k8s.Provider:
        return k8s.Provider(
            name,
            kubeconfig=self.kubeconfig,
            # With this, a changed kubeconfig does not replace everything in the cluster.
            cluster_identifier=self.cluster_arn,
            # The usual setting would delete the priority ConfigMap in order to change it.
            enable_config_map_mutable=for_components or None,
            opts=pulumi.ResourceOptions(parent=self, depends_on=list(after)),
        )


def check_cluster(cluster: object) -> None:
    if not isinstance(cluster, Cluster):
        raise BadInput(
            f"cluster is of type {type(cluster).__name__}; give a SpotCluster, or wrap any other cluster "
            "or its name once, as ExistingCluster(NAME, cluster=...), and give that"
        )


def named_provider(opts: pulumi.ResourceOptions | None, package: str) -> pulumi.ProviderResource | None:
    """Not one that is inherited from a parent, which may be for another cluster."""
    named = (opts and opts.providers) or ()
    own = [opts and opts.provider, *(named.values() if isinstance(named, Mapping) else named)]
    return next((each for each in own if each and each.package == package), None)


def in_account_of(resource: pulumi.Resource, opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions | None:
    """What belongs to a cluster is in that cluster's account and region, unless it names an AWS provider itself."""
    provider = aws_provider_of(resource)
    if provider is None or named_provider(opts, "aws"):
        return opts
    return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(providers=[provider]))
