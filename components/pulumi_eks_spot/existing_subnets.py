"""Sorting a user's subnets by zone. Zones decide which groups exist, so they cannot wait for an Output."""

from collections.abc import Sequence
from functools import partial

import pulumi
import pulumi_aws as aws

from eks_spot.model.errors import BadInput, listed
from pulumi_eks_spot.arguments import checked_ids
from pulumi_eks_spot.inputs import derive, holds_output


def subnets_by_zone(
    subnet_ids: object, zones: Sequence[str], parent: pulumi.Resource
) -> dict[str, pulumi.Input[Sequence[str]]]:
    def look_up(ids: object) -> dict[str, str]:
        asking = pulumi.InvokeOptions(parent=parent)
        checked = checked_ids("subnet_ids", ids, "subnet")
        return {each: aws.ec2.get_subnet(id=each, opts=asking).availability_zone for each in checked}

    if not zones:
        if holds_output(subnet_ids):
            raise BadInput("subnet_ids holds an Output, so its zones are not known yet; list them in zones")
        known = look_up(subnet_ids)
        return {zone: _in_zone(zone, known) for zone in sorted(set(known.values()))}
    zone_of = derive(look_up, subnet_ids)
    return {zone: derive(partial(_in_zone, zone), zone_of) for zone in sorted(zones)}


def _in_zone(zone: str, zone_of: dict[str, str]) -> list[str]:
    if not (found := [subnet for subnet in zone_of if zone_of[subnet] == zone]):
        raise BadInput(
            f"zones has {zone!r}, but subnet_ids are in {listed(sorted(set(zone_of.values())))}; "
            "add a subnet of that zone, or drop it"
        )
    return found
