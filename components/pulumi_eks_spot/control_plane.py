"""A SpotCluster's control plane."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Network

import pulumi
import pulumi_eks as eks

from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from pulumi_eks_spot.network import Network

DEFAULT_KUBERNETES_VERSION = "1.36"
_OLDEST_MINOR = 32
_OPEN_BY_DEFAULT = {
    f"{keys.EXEMPTION_PREFIX}open-endpoint": "Pulumi must reach it from anywhere until public_access_cidrs is given"
}


def control_plane(
    name: str,
    *,
    version: pulumi.Input[str],
    network: Network,
    public_access_cidrs: pulumi.Input[Sequence[str]] | None,
    parent: pulumi.Resource,
) -> eks.Cluster:
    return eks.Cluster(
        name,
        version=version,
        vpc_id=network.vpc.id,
        private_subnet_ids=[subnet.id for subnet in network.private_subnets.values()],
        authentication_mode=eks.AuthenticationMode.API,
        endpoint_private_access=True,
        endpoint_public_access=True,
        # Always given: left out, the provider would keep the last list.
        public_access_cidrs=["0.0.0.0/0"] if public_access_cidrs is None else public_access_cidrs,
        cluster_tags=_OPEN_BY_DEFAULT if public_access_cidrs is None else None,
        skip_default_node_group=True,
        # Nodes use the group that EKS makes. A second one with the cluster's tag would break load balancers.
        skip_default_security_groups=True,
        # Its own add-ons follow the newest version, and so show a diff whenever AWS releases one.
        use_default_vpc_cni=True,
        kube_proxy_addon_options=eks.KubeProxyAddonOptionsArgs(enabled=False),
        bootstrap_self_managed_addons=False,
        opts=pulumi.ResourceOptions(parent=parent, transforms=[_keep_first_zones]),
    )


def checked_version(version: object) -> str:
    minor = re.fullmatch(r"1\.([0-9]+)", version) if isinstance(version, str) else None
    if not minor or int(minor[1]) < _OLDEST_MINOR:
        raise BadInput(
            f'kubernetes_version is {version!r}; give a string such as "{DEFAULT_KUBERNETES_VERSION}", '
            f"from 1.{_OLDEST_MINOR} on"
        )
    return minor[0]


def checked_cidrs(cidrs: str | Sequence[str]) -> list[str]:
    try:
        ranges = {str(IPv4Network(each.strip())) for each in ([cidrs] if isinstance(cidrs, str) else cidrs)}
    except (ValueError, TypeError, AttributeError):
        ranges = set()
    if not ranges:
        raise BadInput(f"public_access_cidrs is {cidrs!r}; give IPv4 networks, such as ['203.0.113.0/24']")
    return sorted(ranges)


def _keep_first_zones(args: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
    """EKS refuses subnets of a zone that the cluster did not start with. Nodes can still be in one."""
    if args.type_ != "aws:eks/cluster:Cluster":
        return None
    keeping = pulumi.ResourceOptions(ignore_changes=["vpcConfig.subnetIds"])
    return pulumi.ResourceTransformResult(args.props, pulumi.ResourceOptions.merge(args.opts, keeping))
