"""Roles for nodes and for pods."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from eks_spot.manifests import Manifest, irsa_trust, node_trust, pod_identity_trust
from eks_spot.model import keys
from pulumi_eks_spot.inputs import derive

_NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy")


@dataclass(frozen=True, slots=True)
class GrantedRole:
    role: aws.iam.Role
    grants: list[pulumi.Resource]
    """What must exist before anything runs under the role."""


def node_role(
    name: str, partition: str, parent: pulumi.Resource, more_policies: Mapping[str, pulumi.Input[str]] | None = None
) -> GrantedRole:
    usual = _managed(_NODE_POLICIES, partition)
    # eksctl's users list the usual ones too. Attached twice, one would be detached when they drop it.
    more = {f"policy-{key}": arn for key, arn in (more_policies or {}).items() if arn not in usual.values()}
    return _role(name, node_trust(), {**usual, **more}, parent)


def pod_role(
    name: str,
    *,
    cluster_name: pulumi.Input[str],
    service_account: str,
    oidc_provider_arn: pulumi.Input[str] | None,
    managed_policies: Sequence[str] = (),
    partition: str,
    parent: pulumi.Resource,
) -> GrantedRole:
    """Through IRSA if there is an OIDC provider, else Pod Identity. A pod only gets credentials as it is created."""
    policies = _managed(managed_policies, partition)
    if oidc_provider_arn is not None:
        # A role apart, so that on a change of way the old pods keep theirs until they have been replaced.
        return _role(f"{name}-irsa", derive(irsa_trust, oidc_provider_arn, service_account), policies, parent)
    granted = _role(name, pod_identity_trust(), policies, parent)
    association = aws.eks.PodIdentityAssociation(
        name,
        cluster_name=cluster_name,
        namespace=keys.NAMESPACE,
        service_account=service_account,
        role_arn=granted.role.arn,
        opts=pulumi.ResourceOptions(parent=parent),
    )
    return GrantedRole(granted.role, [*granted.grants, association])


def _managed(policies: Sequence[str], partition: str) -> dict[str, str]:
    return {policy.rpartition("/")[2]: f"arn:{partition}:iam::aws:policy/{policy}" for policy in policies}


def _role(
    name: str, trust: pulumi.Input[Manifest], policies: Mapping[str, pulumi.Input[str]], parent: pulumi.Resource
) -> GrantedRole:
    child = pulumi.ResourceOptions(parent=parent)
    role = aws.iam.Role(name, assume_role_policy=derive(json.dumps, trust), opts=child)
    attachments: list[pulumi.Resource] = [
        aws.iam.RolePolicyAttachment(f"{name}-{key}", role=role.name, policy_arn=arn, opts=child)
        for key, arn in policies.items()
    ]
    return GrantedRole(role, attachments)
