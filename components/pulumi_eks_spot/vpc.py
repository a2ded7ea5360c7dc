"""What a SpotCluster needs of its VPC, whether it builds that or is given subnets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pulumi
import pulumi_aws as aws

from eks_spot.model.errors import BadInput
from pulumi_eks_spot.arguments import Ids
from pulumi_eks_spot.existing_subnets import look_up_subnets
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.network import Network


@dataclass(frozen=True, kw_only=True)
class Vpc:
    id: pulumi.Input[str]
    cidrs: pulumi.Input[Sequence[str]]
    subnet_ids: Mapping[str, Ids]
    """By zone."""

    def subnets_in(self, zones: pulumi.Input[Sequence[str]]) -> pulumi.Input[Sequence[str]]:
        return derive(lambda known, ids: [each for zone in known for each in ids[zone]], zones, self.subnet_ids)


def built_vpc(network: Network, cidr: object) -> Vpc:
    subnet_ids = {zone: [subnet.id] for zone, subnet in network.private_subnets.items()}
    return Vpc(id=network.vpc.id, cidrs=derive(lambda known: [str(known)], cidr), subnet_ids=subnet_ids)


def users_vpc(subnet_ids: object, zones: Sequence[str], parent: pulumi.Resource) -> Vpc:
    vpc_id, by_zone = look_up_subnets(subnet_ids, zones, parent)
    return Vpc(id=vpc_id, cidrs=derive(partial(_usable_ranges, parent=parent), vpc_id), subnet_ids=by_zone)


def _usable_ranges(vpc_id: str, parent: pulumi.Resource) -> list[str]:
    vpc = aws.ec2.get_vpc(id=vpc_id, opts=pulumi.InvokeOptions(parent=parent))
    for attribute, is_on in (("support", vpc.enable_dns_support), ("hostnames", vpc.enable_dns_hostnames)):
        if not is_on:
            raise BadInput(
                f"subnet_ids are in {vpc_id}, whose DNS {attribute} setting is off, so nodes could not join; run "
                f"`aws ec2 modify-vpc-attribute --vpc-id {vpc_id} --enable-dns-{attribute}`"
            )
    return [each.cidr_block for each in vpc.cidr_block_associations if each.state == "associated"]
