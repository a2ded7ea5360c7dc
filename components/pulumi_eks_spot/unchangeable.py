"""What AWS cannot change in a live cluster. Pulumi would set about it, and stop halfway or do nothing."""

from collections.abc import Sequence
from ipaddress import IPv4Network

import pulumi

from eks_spot.model.errors import BadInput
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.kept import kept


def same_vpc(
    name: str, vpc: pulumi.Input[IPv4Network | str], zones: Sequence[str], parent: pulumi.Resource
) -> pulumi.Input[str]:
    """The range of a VPC that the cluster builds, or the id of the user's, if it is still the first."""
    now = derive(lambda known: " ".join([str(known), *zones]), vpc)
    return derive(_checked_vpc, now, kept(f"{name}-vpc", now, parent=parent))


def require_same_key(
    name: str, key: pulumi.Input[str], control_plane: pulumi.Resource, parent: pulumi.Resource
) -> None:
    # Only once EKS has taken it, so that a key which it refused can be corrected.
    derive(_check_key, key, kept(f"{name}-key", key, after=[control_plane], parent=parent))


def _checked_vpc(now: str, first: str) -> str:
    (vpc, *zones), (first_vpc, *first_zones) = now.split(), first.split()
    if vpc != first_vpc:
        raise BadInput(
            f"vpc_cidr or subnet_ids give the VPC {vpc}, and a cluster cannot leave its own, {first_vpc}; "
            "go back to that, or make another cluster"
        )
    if dropped := [zone for zone in first_zones if zone not in zones]:
        raise BadInput(
            f"zones lacks {dropped[0]}, where the control plane and perhaps its NAT gateway are; put it back, and "
            "give the pools zones of their own"
        )
    return vpc


def _check_key(key: str, first: str) -> None:
    if key != first:
        raise BadInput(f"kms_key_arn is {key}, and EKS cannot change a cluster's key; go back to {first}, and keep it")
