"""Mistakes in how a group buys and scales."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from eks_spot.catalog.instance_types import InstanceType
from eks_spot.catalog.shape import MEMORY_TOLERANCE
from eks_spot.model import keys
from eks_spot.model.errors import listed
from eks_spot.model.selectors import Taint
from eks_spot.rules.mistake import Fault, Mistake
from eks_spot.rules.template_tags import is_automatic

FRAGILE_ALLOCATION_STRATEGY = Mistake(
    "fragile-allocation-strategy",
    "`lowest-price` for spot, which is the default",
    "The cheapest spot pools are the ones that are reclaimed most, and all at once.",
)
SPOT_GROUP_BUYS_NO_SPOT = Mistake(
    "spot-group-buys-no-spot",
    "Nodes labelled as spot that are bought on-demand, or an on-demand base that fills the group",
    "A group that is meant for spot pays the on-demand price.",
    broken=True,
)
MIXED_PURCHASE_OPTIONS = Mistake(
    "mixed-purchase-options",
    "Spot and on-demand in one group",
    "When the autoscaler removes a node, AWS ends another, undrained, to restore the mix.",
)
ZONE_REBALANCING = Mistake(
    "zone-rebalancing",
    "Several zones with `AZRebalance` on",
    "When the autoscaler removes a node, AWS ends another, undrained, to even out the zones.",
)
SLOW_TERMINATION_HOOK = Mistake(
    "slow-termination-hook",
    "A termination hook with a long timeout, or with the default of an hour",
    "Once its handler is gone, as in a destroy, it holds each instance until deleting the group times out.",
)
MISSING_DISCOVERY_TAGS = Mistake(
    "missing-discovery-tags",
    "A group that can grow, without its two tags",
    "The autoscaler and the scaler find their groups by these tags.",
)
NO_ON_DEMAND_FALLBACK = Mistake(
    "no-on-demand-fallback",
    "A spot group whose pods no on-demand group could take",
    "A spot group never buys on-demand, so pods wait for as long as a shortage lasts.",
)

LONGEST_HOOK_SECONDS = 480
PERCENTAGE = "onDemandPercentageAboveBaseCapacity"
MEMBER_TAG_PREFIX = "kubernetes.io/cluster/"
NO_FALLBACK = Fault(
    "buys spot, and no on-demand group could take its pods",
    "add one with the same labels, taints, architecture and size, at a lower priority",
)


class NodeOutline(NamedTuple):
    labels: Mapping[str, str]
    taints: Collection[Taint]


def discovered_for(tags: Iterable[str]) -> set[str]:
    """The clusters whose autoscalers would find a group with these tags."""
    names = (key.removeprefix(keys.cluster_tag("")) for key in tags if key.startswith(keys.cluster_tag("")))
    return {name for name in names if "/" not in name and name != "enabled"}


def member_of(tags: Iterable[str]) -> set[str]:
    return {key.removeprefix(MEMBER_TAG_PREFIX) for key in tags if key.startswith(MEMBER_TAG_PREFIX)}


def usual_tags_missing(tags: Collection[str]) -> list[str]:
    missing, found_by, owners = [], discovered_for(tags), member_of(tags)
    if keys.ENABLED_TAG not in tags:
        missing.append(keys.ENABLED_TAG)
    if not found_by or (owners and not owners & found_by):
        missing.append(keys.cluster_tag(min(owners, default="CLUSTER")))
    return missing


def undiscovered(missing: Collection[str]) -> Iterator[Fault]:
    if missing:
        yield Fault(f"can grow, but lacks {listed(missing)}", "tag it so, or make minSize and maxSize equal")


def fragile_strategy(strategy: str) -> Iterator[Fault]:
    """Of a group that buys spot. Empty if it is left out."""
    if strategy in ("", "lowest-price"):
        how = "has" if strategy else "defaults to"
        yield Fault(f"{how} the spotAllocationStrategy lowest-price", "use price-capacity-optimized")


def filled_by_base(base: int, max_size: int) -> Iterator[Fault]:
    if 0 < max_size <= base:
        yield Fault(f"can never grow past its onDemandBaseCapacity of {base}", "set that to 0")


def says_spot(labels: Mapping[str, Set[str]]) -> bool:
    return any(key in labels and labels[key] <= set(values) for key, values in keys.SPOT_LABELS.items())


def labelled_spot(*, managed: bool) -> Fault:
    if managed:
        return Fault("labels its nodes as spot, but its capacityType is ON_DEMAND", "set it to SPOT")
    return Fault("labels its nodes as spot, but buys on-demand", f"give it a mixedInstancesPolicy with {PERCENTAGE} 0")


def mixed_markets(base: int, percentage: int) -> Iterator[Fault]:
    if percentage < 100 and (base or percentage):
        yield Fault(
            f"mixes spot with on-demand (a base of {base}, then {percentage}%)",
            "make one group wholly spot and another wholly on-demand",
        )


def rebalanced(count: int, places: str) -> Iterator[Fault]:
    """Of a group with AZRebalance on, whose `places` are zones or subnets."""
    if count > 1:
        yield Fault(
            f"has {count} {places} with AZRebalance on",
            "make a group for each zone, or add AZRebalance to suspendedProcesses",
        )


def slow_hook(seconds: int, longest: int) -> Iterator[Fault]:
    if seconds > longest:
        yield Fault(
            f"has a termination hook that holds an instance for {seconds} s if nothing completes it",
            f"set its heartbeatTimeout to {longest:.0f} or less",
        )


def is_as_good(offered: InstanceType, needed: InstanceType) -> bool:
    large_enough = offered.vcpus >= needed.vcpus and offered.memory_mib * (1 + MEMORY_TOLERANCE) >= needed.memory_mib
    return large_enough and offered.architecture is needed.architecture and offered.gpus >= needed.gpus


def takes_pods_of(fallback: NodeOutline, spot: NodeOutline) -> bool:
    # No pod that could use a fallback selects on the market, or on the name of a spot group.
    wanted = {
        key: value
        for key, value in spot.labels.items()
        if not is_automatic(key) and not re.search("spot|nodegroup", f"{key.removeprefix('eks-spot/')}={value}", re.I)
    }
    wanted |= {key: spot.labels[key] for key in [keys.POOL_LABEL] if key in spot.labels}
    return wanted.items() <= fallback.labels.items() and set(fallback.taints) <= set(spot.taints)
