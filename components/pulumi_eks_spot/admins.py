"""Who else may administer a SpotCluster."""

from collections.abc import Mapping

import pulumi
import pulumi_aws as aws

from eks_spot.model.errors import BadInput
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.kept import kept


def other_than_creator(
    name: str, admins: Mapping[str, pulumi.Input[str]], parent: pulumi.Resource
) -> dict[str, pulumi.Input[str]]:
    """EKS would refuse the creator a second entry, but only once the cluster stands."""
    # Kept, since whoever runs a later update may well be one of the admins.
    caller = aws.get_caller_identity(opts=pulumi.InvokeOptions(parent=parent)).arn
    creator = kept(f"{name}-creator", caller, parent=parent)
    return {key: derive(_unless_creator, arn, creator) for key, arn in admins.items()}


def admin_entries(
    name: str,
    admins: Mapping[str, pulumi.Input[str]],
    *,
    cluster_name: pulumi.Input[str],
    partition: str,
    parent: pulumi.Resource,
) -> list[aws.eks.AccessPolicyAssociation]:
    child, associations = pulumi.ResourceOptions(parent=parent), []
    for key, arn in admins.items():
        entry = aws.eks.AccessEntry(f"{name}-admin-{key}", cluster_name=cluster_name, principal_arn=arn, opts=child)
        association = aws.eks.AccessPolicyAssociation(
            f"{name}-admin-{key}",
            cluster_name=cluster_name,
            principal_arn=entry.principal_arn,
            policy_arn=f"arn:{partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
            access_scope={"type": "cluster"},
            opts=child,
        )
        associations.append(association)
    return associations


def _unless_creator(arn: str, creator: str) -> str:
    if _identity(arn) == _identity(creator):
        raise BadInput(f"admin_arns has {arn}, which creates the cluster and so is its admin already; leave it out")
    return arn


def _identity(arn: str) -> tuple[str, str, str]:
    """A session's ARN has its role's name, but not the role's path."""
    _, _, _, _, account, resource = arn.split(":", 5)
    kind, *path = resource.split("/")
    return (account, "role", path[0]) if kind == "assumed-role" else (account, kind, "".join(path[-1:]))
