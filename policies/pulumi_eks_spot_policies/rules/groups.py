"""Rules about how a group buys and scales."""

import re
from collections.abc import Iterator

from eks_spot.catalog.instance_types import InstanceType
from eks_spot.catalog.shape import MEMORY_TOLERANCE
from eks_spot.model import keys
from eks_spot.model.errors import listed
from pulumi_eks_spot_policies.reading.groups import PERCENTAGE, Group, read_group, read_self_managed_group
from pulumi_eks_spot_policies.reading.kubernetes import is_automatic
from pulumi_eks_spot_policies.resources import Stack, any_of
from pulumi_eks_spot_policies.rule import Rule, Threshold

_DEFAULT_HEARTBEAT_SECONDS = 3600


def fragile_allocation_strategy(group: Group) -> Iterator[str]:
    strategy = group.distribution["spotAllocationStrategy"]
    if group.on_demand_percentage < 100 and strategy.text("lowest-price") == "lowest-price":
        how = "has" if strategy.is_given else "defaults to"
        yield f"{how} the spotAllocationStrategy lowest-price; use price-capacity-optimized"


def spot_group_buys_no_spot(group: Group, stack: Stack) -> Iterator[str]:
    mixed = group.inputs["mixedInstancesPolicy"].is_given
    if group.buys_spot(stack):
        if 0 < group.max_size <= (base := group.distribution["onDemandBaseCapacity"].count() or 0):
            yield f"can never grow past its onDemandBaseCapacity of {base}; set that to 0"
    elif _is_labelled_spot(group, stack):
        if group.is_managed:
            yield "labels its nodes as spot, but its capacityType is ON_DEMAND; set it to SPOT"
        elif mixed or group.template(stack):
            yield f"labels its nodes as spot, but buys on-demand; give it a mixedInstancesPolicy with {PERCENTAGE} 0"


def market_unstated(group: Group) -> Iterator[str]:
    if group.inputs["mixedInstancesPolicy"].is_given and not group.distribution[PERCENTAGE].is_given:
        yield f"leaves out {PERCENTAGE}; set it to 0 for spot, or to 100 for on-demand"


def _is_labelled_spot(group: Group, stack: Stack) -> bool:
    labels = {key: {value} for key, value in group.tags_under(keys.LABEL_TAG_PREFIX).items()}
    if (group.is_managed or not labels) and (kubelet := group.kubelet(stack)):
        labels = kubelet.labels
    return any(key in labels and labels[key] <= set(values) for key, values in keys.SPOT_LABELS.items())


def mixed_purchase_options(group: Group) -> Iterator[str]:
    if (share := group.on_demand_percentage) == 100:
        return
    if (base := group.distribution["onDemandBaseCapacity"].count()) or share:
        yield (
            f"mixes spot with on-demand (a base of {base or 0}, then {share}%); "
            "make one group wholly spot and another wholly on-demand"
        )


def zone_rebalancing(group: Group, stack: Stack) -> Iterator[str]:
    if "AZRebalance" in group.inputs["suspendedProcesses"].texts():
        return
    subnets = group.inputs["vpcZoneIdentifiers"].each()
    zones = {zone.raw for zone in group.inputs["availabilityZones"].each() if isinstance(zone.raw, str)}
    declared = [
        each.setting("availabilityZone")
        for each in stack.of_type("aws:ec2/subnet:Subnet")
        if each.urn in group.resource.depends_on
    ]
    in_one_zone = len(declared) >= len(subnets) > 1 and len({zone.text() for zone in declared}) == 1
    if len(zones) > 1 or (len(subnets) > 1 and not in_one_zone):
        yield (
            f"has {f'{len(subnets)} subnets' if subnets else f'{len(zones)} zones'} with AZRebalance on; "
            "make a group for each zone, or add AZRebalance to suspendedProcesses"
        )


def slow_termination_hook(group: Group, stack: Stack, longest: int) -> Iterator[str]:
    for hook in group.termination_hooks(stack):
        if (seconds := hook["heartbeatTimeout"].count() or _DEFAULT_HEARTBEAT_SECONDS) > longest:
            yield (
                f"has a termination hook that holds an instance for {seconds} s if nothing completes it; "
                f"set its heartbeatTimeout to {longest:.0f} or less"
            )


def desired_capacity_set(group: Group) -> Iterator[str]:
    path = "scalingConfig.desiredSize" if group.is_managed else "desiredCapacity"
    given = group.sizes[path.rpartition(".")[2]].raw is not None
    if given and not group.resource.ignores(path) and group.can_grow:
        remedy = "" if group.is_managed else "leave it out, or "
        yield f"sets {path}; {remedy}give the group itself ignore_changes=[{path!r}]"


def missing_discovery_tags(group: Group, _: Stack) -> Iterator[str]:
    """A rule of the stack, since a new cluster's groups all have unknown tags, and one message should say so."""
    if not group.can_grow:
        return
    missing = [] if keys.ENABLED_TAG in group.tags else [keys.ENABLED_TAG]
    if not group.discovered_for or (group.member_of and not group.member_of & group.discovered_for):
        missing.append(keys.cluster_tag(min(group.member_of, default="CLUSTER")))
    if missing:
        yield f"can grow, but lacks {listed(missing)}; tag it so, or make minSize and maxSize equal"


def no_on_demand_fallback(group: Group, stack: Stack) -> Iterator[str]:
    def stands_in(other: Group) -> bool:
        if other.buys_spot(stack) or not other.can_grow or (group.is_autoscaled and not other.is_autoscaled):
            return False
        return _takes_pods_of(other, group, stack)

    if group.buys_spot(stack) and group.can_grow and not any_of(stack.all(read_group), stands_in):
        yield (
            "buys spot, and no on-demand group in the stack could take its pods; "
            "add one with the same labels, taints, architecture and size, at a lower priority"
        )


def _takes_pods_of(fallback: Group, spot: Group, stack: Stack) -> bool:
    needed, offered = (group.types(stack) for group in (spot, fallback))
    if needed and offered and not _is_as_good(offered[0], needed[0]):
        return False
    if spot.discovered_for and fallback.discovered_for and not spot.discovered_for & fallback.discovered_for:
        return False
    (labels, taints), (own_labels, own_taints) = spot.node(stack), fallback.node(stack)
    # No pod that could use a fallback selects on the market, or on the name of a spot group.
    wanted = {
        key: value
        for key, value in labels.items()
        if not is_automatic(key) and not re.search("spot|nodegroup", f"{key.removeprefix('eks-spot/')}={value}", re.I)
    }
    wanted |= {key: labels[key] for key in [keys.POOL_LABEL] if key in labels}
    return wanted.items() <= own_labels.items() and set(own_taints) <= set(taints)


def _is_as_good(offered: InstanceType, needed: InstanceType) -> bool:
    large_enough = offered.vcpus >= needed.vcpus and offered.memory_mib * (1 + MEMORY_TOLERANCE) >= needed.memory_mib
    return large_enough and offered.architecture is needed.architecture and offered.gpus >= needed.gpus


RULES = (
    Rule(
        id="fragile-allocation-strategy",
        finds="`lowest-price` for spot, which is the default",
        reason="The cheapest spot pools are the ones that are reclaimed most, and all at once.",
        read=read_self_managed_group,
        check=fragile_allocation_strategy,
    ),
    Rule(
        id="spot-group-buys-no-spot",
        finds="Nodes labelled as spot that are bought on-demand, or an on-demand base that fills the group",
        reason="A group that is meant for spot pays the on-demand price.",
        read=read_group,
        check=spot_group_buys_no_spot,
        needs_stack=True,
        mandatory=True,
    ),
    Rule(
        id="market-unstated",
        finds="A mixed instances policy with no on-demand percentage",
        reason="AWS's default buys no spot, while the provider sends 0, which buys only spot, if given a distribution.",
        read=read_self_managed_group,
        check=market_unstated,
    ),
    Rule(
        id="mixed-purchase-options",
        finds="Spot and on-demand in one group",
        reason="When the autoscaler removes a node, AWS ends another, undrained, to restore the mix.",
        read=read_self_managed_group,
        check=mixed_purchase_options,
    ),
    Rule(
        id="zone-rebalancing",
        finds="Several zones with `AZRebalance` on",
        reason="When the autoscaler removes a node, AWS ends another, undrained, to even out the zones.",
        read=read_self_managed_group,
        check=zone_rebalancing,
        needs_stack=True,
    ),
    Rule(
        id="slow-termination-hook",
        finds="A termination hook with a long timeout, or with the default of an hour",
        reason="Once its handler is gone, as in a destroy, it holds each instance until deleting the group times out.",
        read=read_self_managed_group,
        check=slow_termination_hook,
        needs_stack=True,
        threshold=Threshold("maxSeconds", 480, "The longest heartbeat timeout. The provider waits 600 s for a group."),
    ),
    Rule(
        id="desired-capacity-set",
        finds="A desired size that is not in `ignore_changes`",
        reason="An update would write the program's size over the autoscaler's, and end nodes undrained.",
        read=read_group,
        check=desired_capacity_set,
    ),
    Rule(
        id="missing-discovery-tags",
        finds="A group that can grow, without its two tags",
        reason="The autoscaler and the scaler find their groups by these tags.",
        read=read_self_managed_group,
        check=missing_discovery_tags,
        needs_stack=True,
    ),
    Rule(
        id="no-on-demand-fallback",
        finds="A spot group whose pods no on-demand group could take",
        reason="A spot group never buys on-demand, so pods wait for as long as a shortage lasts.",
        read=read_group,
        check=no_on_demand_fallback,
        needs_stack=True,
    ),
)
