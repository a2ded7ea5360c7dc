"""The last look at a cluster that is being destroyed, and what the user is told of it."""

from collections.abc import Sequence
from typing import NamedTuple

import boto3

from eks_spot.aws.leftovers import ClusterSite, Finder, Leftover, Search, searches
from eks_spot.aws.session import READING, aws_errors
from eks_spot.model.errors import Unavailable


class Report(NamedTuple):
    notes: str
    obstacles: str = ""
    """If there are any, the destroy could only wait for them until it timed out."""


def clear_up(site: ClusterSite) -> Report:
    """What cannot be looked at is said, and holds nothing up."""
    try:
        with aws_errors():
            finder = Finder(_signed_in(site), site)
            # The system nodes go first in a destroy. With them there, it is only the check that is being dropped.
            if finder.has_system_nodes():
                return Report(f"{site.name} still has its system nodes, so no leftovers were looked for.")
    except Unavailable as error:
        return Report(_look_yourself(site, "leftovers", searches(site), error))

    found, notes = list[Leftover](), list[str]()
    for search in searches(site):
        try:
            with aws_errors():
                found.extend(search.run(finder))
        except Unavailable as error:
            notes.append(_look_yourself(site, search.subject, [search], error))
    if finder.removed:
        notes.append(f"Deleted the network interfaces that the VPC CNI of {site.name} left: {' '.join(finder.removed)}")
    if staying := [each for each in found if not each.blocks]:
        notes.append(_listing(site, f"These outlast {site.name}. Remove those that you do not need", staying))
    if not (blocking := [each for each in found if each.blocks]):
        return Report("\n".join(notes))
    held = "its VPC" if site.owns_vpc else "its security group"
    heading = f"{site.name} has left these, which keep {held} from being deleted. Remove them, and run Pulumi again"
    way_past = "To go on with them there, take this resource out of the stack with `pulumi state delete`."
    return Report("\n".join(notes), f"{_listing(site, heading, blocking)}\n{way_past}")


def _signed_in(site: ClusterSite) -> boto3.Session:
    session = boto3.Session(profile_name=site.profile, region_name=site.region)
    if site.role_arn:
        sts = session.client("sts", config=READING)
        granted = sts.assume_role(RoleArn=site.role_arn, RoleSessionName="eks-spot-leftovers")["Credentials"]
        session = boto3.Session(
            granted["AccessKeyId"], granted["SecretAccessKey"], granted["SessionToken"], region_name=site.region
        )
    if (account := session.client("sts", config=READING).get_caller_identity()["Account"]) != site.account:
        raise Unavailable(
            f"the credentials at hand are for the account {account}, and the cluster is in {site.account}"
        )
    return session


def _look_yourself(site: ClusterSite, subject: str, failed: Sequence[Search], error: Unavailable) -> str:
    heading = f"Could not look for the {subject} of {site.name}: {str(error).rstrip('.')}. To look yourself"
    return "\n".join([f"{heading}{_as_whom(site)}:", *(f"  {site.shell_line(each.by_hand)}" for each in failed)])


def _listing(site: ClusterSite, heading: str, leftovers: Sequence[Leftover]) -> str:
    """The entries can be pasted into a shell, even where a tag holds a line break."""
    entries = (f"  # {' '.join(each.what.split())}\n  {site.shell_line(each.command)}" for each in leftovers)
    return "\n".join([f"{heading}{_as_whom(site)}:", *entries])


def _as_whom(site: ClusterSite) -> str:
    return f" (as {site.role_arn})" if site.role_arn else ""
