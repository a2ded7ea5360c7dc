"""What a region is part of, and what its zones offer."""

from collections.abc import Sequence

from eks_spot.aws.session import ATTENDED, Session, aws_errors, check_credentials
from eks_spot.model.errors import BadInput, Unavailable, listed


def partition_of(session: Session) -> str:
    """From botocore's own table, with no call."""
    try:
        with aws_errors():
            return session.get_partition_for_region(session.region_name)
    except Unavailable:
        raise BadInput(f"the region is {session.region_name!r}; give --region a name such as us-east-1") from None


def offered_types(session: Session, zones: Sequence[str]) -> dict[str, set[str]]:
    check_credentials(session)
    offered: dict[str, set[str]] = {zone: set() for zone in zones}
    with aws_errors():
        paginator = session.client("ec2", config=ATTENDED).get_paginator("describe_instance_type_offerings")
        for page in paginator.paginate(
            LocationType="availability-zone", Filters=[{"Name": "location", "Values": list(zones)}]
        ):
            for each in page["InstanceTypeOfferings"]:
                offered[each["Location"]].add(each["InstanceType"])
    if unknown := [zone for zone, types in offered.items() if not types]:
        raise BadInput(f"AWS offers this account nothing in {listed(unknown)}; give --zones of the cluster's subnets")
    return offered
