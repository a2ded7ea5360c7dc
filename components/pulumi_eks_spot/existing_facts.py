"""What there is to know of a cluster that something else builds: from its resource, or from AWS by its name."""

from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_aws as aws
import pulumi_eks as eks

from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.lookups import blame_argument


@dataclass(frozen=True, kw_only=True)
class Facts:
    """Each apart, since a preview knows only some of them of a cluster that is yet to be made."""

    name: pulumi.Input[str]
    arn: pulumi.Input[str]
    endpoint: pulumi.Input[str]
    version: pulumi.Input[str]
    certificate_authority: pulumi.Input[str]
    ip_family: pulumi.Input[str]
    service_cidr: pulumi.Input[str]
    authentication_mode: pulumi.Input[str]
    oidc_issuer: pulumi.Input[str]


def facts_of(cluster: eks.Cluster | aws.eks.Cluster | pulumi.Input[str], parent: pulumi.Resource) -> Facts:
    found: Any
    if isinstance(cluster, pulumi.Resource):
        found = cluster.eks_cluster if isinstance(cluster, eks.Cluster) else cluster
        authority, network, access = found.certificate_authority, found.kubernetes_network_config, found.access_config
    else:
        found = _look_up(cluster, parent)
        authority, network = found.certificate_authorities[0], found.kubernetes_network_configs[0]
        access = found.access_configs
    return Facts(
        name=found.name,
        arn=found.arn,
        endpoint=found.endpoint,
        version=found.version,
        certificate_authority=authority.data,
        ip_family=network.ip_family,
        service_cidr=network.service_ipv4_cidr,
        authentication_mode=derive(_mode, access),
        oidc_issuer=derive(_issuer, found.identities),
    )


def _mode(access: Any) -> str:
    """A lookup gives a list of one, and an old cluster has none."""
    config = next(iter(access), None) if isinstance(access, list) else access
    return str((config and config.authentication_mode) or "CONFIG_MAP")


def _issuer(identities: Any) -> str:
    return next((str(oidc.issuer) for identity in identities or () for oidc in identity.oidcs or ()), "")


def _look_up(name: pulumi.Input[str], parent: pulumi.Resource) -> object:
    if not isinstance(name, str):
        # This form waits for a cluster that the same update makes.
        return aws.eks.get_cluster_output(name=name, opts=pulumi.InvokeOutputOptions(parent=parent))
    with blame_argument(f"cluster is {name!r}, and", "check the name and the provider's region"):
        return aws.eks.get_cluster(name=name, opts=pulumi.InvokeOptions(parent=parent))
