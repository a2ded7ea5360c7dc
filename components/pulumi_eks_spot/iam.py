"""Roles for nodes and for pods."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from eks_spot.model import keys
from eks_spot.model.errors import BadInput

_NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy")


@dataclass(frozen=True, slots=True)
class GrantedRole:
    role: aws.iam.Role
    grants: list[pulumi.Resource]
    """What must exist before anything runs under the role."""


def node_role(name: str, partition: str, parent: pulumi.Resource) -> GrantedRole:
    return _role(name, "ec2.amazonaws.com", ["sts:AssumeRole"], _NODE_POLICIES, partition, parent)


def checked_role_arn(arn: object) -> str:
    if not isinstance(arn, str) or not re.fullmatch(r"arn:[a-z-]+:iam::\d{12}:role/\S+", arn):
        raise BadInput(f"node_role_arn is {arn!r}; give a role's ARN, such as arn:aws:iam::123456789012:role/nodes")
    return arn


def pod_role(
    name: str,
    *,
    cluster_name: pulumi.Input[str],
    service_account: str,
    managed_policies: Sequence[str] = (),
    partition: str,
    parent: pulumi.Resource,
) -> GrantedRole:
    """Through Pod Identity. A pod gets its credentials only when it is created, so the association must come first."""
    actions = ["sts:AssumeRole", "sts:TagSession"]
    granted = _role(name, "pods.eks.amazonaws.com", actions, managed_policies, partition, parent)
    association = aws.eks.PodIdentityAssociation(
        name,
        cluster_name=cluster_name,
        namespace=keys.NAMESPACE,
        service_account=service_account,
        role_arn=granted.role.arn,
        opts=pulumi.ResourceOptions(parent=parent),
    )
    return GrantedRole(granted.role, [*granted.grants, association])


def _role(
    name: str, service: str, actions: Sequence[str], policies: Sequence[str], partition: str, parent: pulumi.Resource
) -> GrantedRole:
    child = pulumi.ResourceOptions(parent=parent)
    statement = {"Effect": "Allow", "Principal": {"Service": service}, "Action": actions}
    trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    role = aws.iam.Role(name, assume_role_policy=trust, opts=child)
    attachments: list[pulumi.Resource] = [
        aws.iam.RolePolicyAttachment(
            f"{name}-{policy.rpartition('/')[2]}",
            role=role.name,
            policy_arn=f"arn:{partition}:iam::aws:policy/{policy}",
            opts=child,
        )
        for policy in policies
    ]
    return GrantedRole(role, attachments)
