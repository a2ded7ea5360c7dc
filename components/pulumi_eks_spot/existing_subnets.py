"""Sorting a user's subnets by zone. Zones decide which groups exist, so they cannot wait for an Output."""

from collections.abc import Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from eks_spot.model.errors import BadInput, listed
from pulumi_eks_spot.arguments import checked_ids
from pulumi_eks_spot.inputs import derive, holds_output
from pulumi_eks_spot.lookups import blame_argument


@dataclass(frozen=True, slots=True)
class _Subnets:
    vpc_id: str
    zone_of: dict[str, str]

    def in_zone(self, zone: str) -> list[str]:
        if not (found := [subnet for subnet, own in self.zone_of.items() if own == zone]):
            raise BadInput(
                f"zones has {zone!r}, but subnet_ids are in {listed(sorted(set(self.zone_of.values())))}; "
                "add a subnet of that zone, or drop it"
            )
        return found


def look_up_subnets(
    subnet_ids: object, zones: Sequence[str], parent: pulumi.Resource
) -> tuple[pulumi.Input[str], dict[str, pulumi.Input[Sequence[str]]]]:
    """Their VPC, and their ids by zone."""
    if not zones and holds_output(subnet_ids):
        raise BadInput("subnet_ids holds an Output, so its zones are not known yet; list them in zones")
    subnets = derive(_described, subnet_ids, parent)
    if isinstance(subnets, _Subnets):
        zones = zones or list(subnets.zone_of.values())
    by_zone: dict[str, pulumi.Input[Sequence[str]]] = {
        zone: derive(_Subnets.in_zone, subnets, zone) for zone in sorted(set(zones))
    }
    return derive(lambda known: known.vpc_id, subnets), by_zone


def _described(ids: object, parent: pulumi.Resource) -> _Subnets:
    found = {}
    for each in checked_ids("subnet_ids", ids, "subnet"):
        with blame_argument(f"subnet_ids has {each}, and", "check the id and the provider's region"):
            found[each] = aws.ec2.get_subnet(id=each, opts=pulumi.InvokeOptions(parent=parent))
    if len(vpcs := sorted({subnet.vpc_id for subnet in found.values()})) > 1:
        raise BadInput(f"subnet_ids are in {listed(vpcs)}; give subnets of one VPC")
    return _Subnets(vpcs[0], {each: subnet.availability_zone for each, subnet in found.items()})
