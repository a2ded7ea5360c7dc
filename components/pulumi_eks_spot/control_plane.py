"""A SpotCluster's control plane."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from importlib.metadata import version as release_of
from ipaddress import IPv4Network

import pulumi
import pulumi_aws as aws
import pulumi_eks as eks

from eks_spot.model import keys
from eks_spot.model.errors import BadInput, one_of
from pulumi_eks_spot.arguments import as_list, check_flag
from pulumi_eks_spot.arns import checked_arn
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.tags import Tags
from pulumi_eks_spot.vpc import Vpc

DEFAULT_KUBERNETES_VERSION = "1.36"
_OLDEST_MINOR = 32
_MOST_PUBLIC_RANGES = 40
_OPEN_BY_DEFAULT = {
    f"{keys.EXEMPTION_PREFIX}open-endpoint": "Pulumi must reach it from anywhere until public_access_cidrs is given"
}

Cidrs = pulumi.Input[Sequence[pulumi.Input[str]]]


class LogType(StrEnum):
    API = "api"
    AUDIT = "audit"
    AUTHENTICATOR = "authenticator"
    CONTROLLER_MANAGER = "controllerManager"
    SCHEDULER = "scheduler"


class Scoring(StrEnum):
    LEAST_ALLOCATED = "LeastAllocated"
    MOST_ALLOCATED = "MostAllocated"


@dataclass(kw_only=True)
class ControlPlane:
    """Its arguments, which are checked as it is made. `create` then declares it."""

    version: pulumi.Input[str]
    public_endpoint: bool
    public_access_cidrs: Cidrs | None
    private_access_cidrs: Cidrs | None
    kms_key_arn: pulumi.Input[str] | None
    log_types: pulumi.Input[Sequence[pulumi.Input[str]]] | None
    scheduler_scoring: pulumi.Input[str] | None

    def __post_init__(self) -> None:
        check_flag("public_endpoint", self.public_endpoint)
        if self.public_access_cidrs is not None:
            if not self.public_endpoint:
                raise BadInput("public_access_cidrs is given, but public_endpoint is False; give private_access_cidrs")
            self.public_access_cidrs = derive(_public_ranges, self.public_access_cidrs)
        if self.private_access_cidrs is not None:
            self.private_access_cidrs = derive(_ranges, "private_access_cidrs", self.private_access_cidrs)
        if self.kms_key_arn is not None:
            self.kms_key_arn = derive(checked_arn, "kms_key_arn", self.kms_key_arn, "key")
        if self.scheduler_scoring is not None:
            self.scheduler_scoring = derive(_scoring, self.scheduler_scoring)
        if self.log_types is not None:
            self.log_types = derive(_log_types, self.log_types)

    def check_region(self, region: str) -> None:
        if self.kms_key_arn is not None:
            self.kms_key_arn = derive(_key_in, region, self.kms_key_arn)

    def create(self, name: str, vpc: Vpc, tags: Tags, parent: pulumi.Resource) -> eks.Cluster:
        is_open = self.public_endpoint and self.public_access_cidrs is None
        return eks.Cluster(
            name,
            version=self.version,
            vpc_id=vpc.id,
            private_subnet_ids=vpc.subnets_in(list(vpc.subnet_ids)),
            authentication_mode=eks.AuthenticationMode.API,
            endpoint_private_access=True,
            endpoint_public_access=self.public_endpoint,
            # Given even so: left out, the provider would keep the last list.
            public_access_cidrs=["0.0.0.0/0"] if is_open else self.public_access_cidrs,
            cluster_security_group=self._private_access(name, vpc, tags, parent),
            encryption_config_key_arn=self.kms_key_arn,
            enabled_cluster_log_types=self.log_types or None,
            tags=tags,
            cluster_tags=_OPEN_BY_DEFAULT if is_open else None,
            skip_default_node_group=True,
            # Nodes use the group that EKS makes. A second one with the cluster's tag would break load balancers.
            skip_default_security_groups=True,
            # Its own add-ons follow the newest version, and so show a diff whenever AWS releases one.
            use_default_vpc_cni=True,
            kube_proxy_addon_options=eks.KubeProxyAddonOptionsArgs(enabled=False),
            bootstrap_self_managed_addons=False,
            # Left out, it would write each colleague's AWS_PROFILE into the state.
            provider_credential_opts=eks.KubeconfigOptionsArgs(),
            opts=pulumi.ResourceOptions(parent=parent, transforms=[self._adjust]),
        )

    def _private_access(self, name: str, vpc: Vpc, tags: Tags, parent: pulumi.Resource) -> aws.ec2.SecurityGroup:
        """Inside the VPC the endpoint's name gives private addresses, which EKS opens to the nodes alone."""
        sources = derive(lambda own, more: sorted({*own, *(more or ())}), vpc.cidrs, self.private_access_cidrs)
        return aws.ec2.SecurityGroup(
            # EC2 refuses a name that begins with sg-, as a cluster's may.
            f"api-{name}",
            vpc_id=vpc.id,
            description="Who may reach the Kubernetes API at its private addresses",
            ingress=[{"protocol": "tcp", "from_port": 443, "to_port": 443, "cidr_blocks": sources}],
            tags=tags,
            opts=pulumi.ResourceOptions(parent=parent),
        )

    def _adjust(self, args: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
        """For what eks.Cluster has no argument."""
        if args.type_ != "aws:eks/cluster:Cluster":
            return None
        props = dict(args.props)
        if self.scheduler_scoring is not None:
            props["kubeSchedulerConfig"] = {"nodeResourcesFit": {"scoringStrategy": {"type": self.scheduler_scoring}}}
        # EKS refuses subnets of a zone that the cluster did not start with. Nodes can still be in one.
        fixed = ["vpcConfig.subnetIds"]
        # A key cannot be taken off, so the provider would replace the cluster.
        fixed += [] if "encryptionConfig" in props else ["encryptionConfig"]
        # The release of the AWS provider that pulumi-eks brings has no kubeSchedulerConfig.
        own = pulumi.ResourceOptions(ignore_changes=fixed, version=release_of("pulumi-aws"))
        return pulumi.ResourceTransformResult(props, pulumi.ResourceOptions.merge(args.opts, own))


def checked_version(version: object) -> str:
    minor = re.fullmatch(r"1\.([0-9]+)", version) if isinstance(version, str) else None
    if not minor or int(minor[1]) < _OLDEST_MINOR:
        raise BadInput(
            f'kubernetes_version is {version!r}; give a string such as "{DEFAULT_KUBERNETES_VERSION}", '
            f"from 1.{_OLDEST_MINOR} on"
        )
    return minor[0]


def _ranges(field: str, cidrs: str | Sequence[str]) -> list[str]:
    try:
        ranges = {str(IPv4Network(each.strip())) for each in ([cidrs] if isinstance(cidrs, str) else cidrs)}
    except (ValueError, TypeError, AttributeError):
        ranges = set()
    if not ranges:
        raise BadInput(f"{field} is {cidrs!r}; give IPv4 networks, such as ['203.0.113.0/24']")
    return sorted(ranges)


def _public_ranges(cidrs: str | Sequence[str]) -> list[str]:
    if len(ranges := _ranges("public_access_cidrs", cidrs)) > _MOST_PUBLIC_RANGES:
        raise BadInput(
            f"public_access_cidrs has {len(ranges)} networks; EKS takes {_MOST_PUBLIC_RANGES}, so merge some"
        )
    private = [IPv4Network(each) for each in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]
    if refused := [each for each in ranges if any(map(IPv4Network(each).subnet_of, private))]:
        raise BadInput(f"public_access_cidrs has {refused[0]}, which is private; move it to private_access_cidrs")
    return ranges


def _key_in(region: str, key: str) -> str:
    if key.split(":")[3] != region:
        raise BadInput(f"kms_key_arn is {key!r}; give a key of the cluster's region, {region}")
    return key


def _log_types(given: str | Sequence[str]) -> list[str]:
    return sorted(str(one_of(LogType, "one of log_types", each)) for each in as_list("log_types", given, str))


def _scoring(given: str) -> str:
    return str(one_of(Scoring, "scheduler_scoring", given))
