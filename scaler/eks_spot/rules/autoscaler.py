"""Mistakes in the Cluster Autoscaler's own pod."""

import re
from collections.abc import Iterator

from eks_spot.rules.mistake import Fault, Mistake, NotChecked

PRICE_EXPANDER = Mistake(
    "price-expander",
    "`--expander=price`",
    "The autoscaler has no prices for AWS, and exits at start-up.",
    broken=True,
)
AUTOSCALER_VERSION = Mistake(
    "autoscaler-version",
    "A minor version other than the cluster's",
    "Each release embeds one version's scheduler, and another may add no node while it looks healthy.",
)
AUTOSCALER_ON_SPOT = Mistake(
    "autoscaler-on-spot",
    "An autoscaler that is not kept off spot nodes",
    "When its node is reclaimed, nothing is left to add the node that it needs.",
)

BY_PRICE = Fault(
    "has --expander=price", "use --expander=priority,least-waste, and a scaler to rank the groups by price"
)
KEEP_OFF_SPOT = "give it a node selector for on-demand nodes"


def minor_of(version: str) -> str:
    """Such as 1.35, of an image's tag or of Kubernetes' own version. Empty if it names none."""
    return found[1] if (found := re.match(r"v?(1\.\d{1,4})(?!\d)", version)) else ""


def minor_number(version: str) -> int:
    return int(minor_of(version).partition(".")[2] or 0)


def other_version(tag: str, kubernetes: str) -> Iterator[Fault]:
    if not (minor := minor_of(tag)):
        raise NotChecked("the image's tag names no version")
    if minor != kubernetes:
        yield Fault(f"runs {tag} on Kubernetes {kubernetes}", f"use the newest v{kubernetes} release")
