"""Names, addresses and versions, as users type them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from eks_spot.model.errors import BadInput, listed
from eks_spot.model.regions import REGION

_IN_IAM = r"arn:[a-z-]+:iam::[0-9]{12}"
_FORMS = {
    "--cluster": (r"[A-Za-z0-9][\w-]{0,99}", "the cluster's name, such as prod, and no ARN"),
    "--pool": (r"(?=.{1,48}$)[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", "up to 48 letters and digits, with single - or _"),
    "--zones": (rf"({REGION})(?:[a-z]|(?:-[a-z0-9]+)+)", "a zone's name, such as us-east-1a, and no id"),
    "--queue": (
        rf"https?://(?:sqs\.({REGION})\.)?[\w.:-]+/([0-9]{{12}})/([\w-]{{1,64}})",
        "a standard queue's URL, as in https://sqs.us-east-1.amazonaws.com/123456789012/NAME, with a NAME of up to "
        "64 characters",
    ),
    "--irsa-role-arn": (rf"{_IN_IAM}:role/[!-~]+", "one such as arn:aws:iam::123456789012:role/NAME"),
    "--oidc-provider-arn": (
        rf"{_IN_IAM}:oidc-provider/[!-~]+",
        "one such as arn:aws:iam::123456789012:oidc-provider/ISSUER",
    ),
    "--image": (r"[!-~]+", "an image reference"),
    "--autoscaler-image": (r"[!-~]+", "an image reference"),
    "--kubernetes-version": (r"v?(1\.[0-9]{2})(?:\.[0-9][!-~]*)?", "the cluster's version, such as 1.35"),
}


class Queue(NamedTuple):
    url: str
    arn: str
    rule_arn: str
    """Of the EventBridge rule that fills it, which has the queue's name."""


def checked(option: str, text: str) -> re.Match[str]:
    pattern, wanted = _FORMS[option]
    if not (found := re.fullmatch(pattern, text.strip(), re.ASCII)):
        raise BadInput(f"{option} is {text!r}; give {wanted}")
    return found


def region_of(zones: Sequence[str]) -> str:
    region, *others = sorted({checked("--zones", zone)[1] for zone in zones})
    if others:
        raise BadInput(f"--zones are in {listed([region, *others])}; give those of the cluster's one region")
    return region


def queue_at(url: str, region: str, partition: str) -> Queue:
    found = checked("--queue", url)
    named, account, name = found.groups()
    if named not in (None, region):
        raise BadInput(f"--queue is in {named} and the cluster in {region}; make it there, or correct --region")
    place = f"{region}:{account}"
    return Queue(found[0], f"arn:{partition}:sqs:{place}:{name}", f"arn:{partition}:events:{place}:rule/{name}")
