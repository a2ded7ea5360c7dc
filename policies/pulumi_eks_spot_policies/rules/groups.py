"""Rules about how a group buys and scales."""

from collections.abc import Iterator

from eks_spot.model import keys
from eks_spot.rules import groups
from eks_spot.rules.groups import PERCENTAGE
from eks_spot.rules.mistake import Fault, Mistake
from pulumi_eks_spot_policies.reading.groups import Group, read_group, read_self_managed_group
from pulumi_eks_spot_policies.resources import Stack, any_of
from pulumi_eks_spot_policies.rule import Rule, Threshold

_DEFAULT_HEARTBEAT_SECONDS = 3600


def fragile_allocation_strategy(group: Group) -> Iterator[Fault]:
    if group.on_demand_percentage < 100:
        yield from groups.fragile_strategy(group.distribution["spotAllocationStrategy"].text())


def spot_group_buys_no_spot(group: Group, stack: Stack) -> Iterator[Fault]:
    mixed = group.inputs["mixedInstancesPolicy"].is_given
    if group.buys_spot(stack):
        yield from groups.filled_by_base(group.on_demand_base, group.max_size)
    elif _is_labelled_spot(group, stack) and (group.is_managed or mixed or group.template(stack)):
        yield groups.labelled_spot(managed=group.is_managed)


def market_unstated(group: Group) -> Iterator[Fault]:
    if group.inputs["mixedInstancesPolicy"].is_given and not group.distribution[PERCENTAGE].is_given:
        yield Fault(f"leaves out {PERCENTAGE}", "set it to 0 for spot, or to 100 for on-demand")


def _is_labelled_spot(group: Group, stack: Stack) -> bool:
    labels = {key: {value} for key, value in group.tags_under(keys.LABEL_TAG_PREFIX).items()}
    if (group.is_managed or not labels) and (kubelet := group.kubelet(stack)):
        labels = kubelet.labels
    return groups.says_spot(labels)


def mixed_purchase_options(group: Group) -> Iterator[Fault]:
    if group.on_demand_percentage < 100:
        yield from groups.mixed_markets(group.on_demand_base, group.on_demand_percentage)


def zone_rebalancing(group: Group, stack: Stack) -> Iterator[Fault]:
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
    if len(zones) > 1:
        yield from groups.rebalanced(len(zones), "zones")
    elif not in_one_zone:
        yield from groups.rebalanced(len(subnets), "subnets")


def slow_termination_hook(group: Group, stack: Stack, longest: int) -> Iterator[Fault]:
    for hook in group.termination_hooks(stack):
        yield from groups.slow_hook(hook["heartbeatTimeout"].count() or _DEFAULT_HEARTBEAT_SECONDS, longest)


def desired_capacity_set(group: Group) -> Iterator[Fault]:
    path = "scalingConfig.desiredSize" if group.is_managed else "desiredCapacity"
    given = group.sizes[path.rpartition(".")[2]].raw is not None
    if given and not group.resource.ignores(path) and group.can_grow:
        remedy = "" if group.is_managed else "leave it out, or "
        yield Fault(f"sets {path}", f"{remedy}give the group itself ignore_changes=[{path!r}]")


def missing_discovery_tags(group: Group, _: Stack) -> Iterator[Fault]:
    """A rule of the stack, since a new cluster's groups all have unknown tags, and one message should say so."""
    if group.can_grow:
        yield from groups.undiscovered(groups.usual_tags_missing(group.tags))


def no_on_demand_fallback(group: Group, stack: Stack) -> Iterator[Fault]:
    def stands_in(other: Group) -> bool:
        if other.buys_spot(stack) or not other.can_grow or (group.is_autoscaled and not other.is_autoscaled):
            return False
        return _takes_pods_of(other, group, stack)

    if group.buys_spot(stack) and group.can_grow and not any_of(stack.all(read_group), stands_in):
        yield groups.NO_FALLBACK


def _takes_pods_of(fallback: Group, spot: Group, stack: Stack) -> bool:
    needed, offered = (group.types(stack) for group in (spot, fallback))
    if needed and offered and not groups.is_as_good(offered[0], needed[0]):
        return False
    if spot.discovered_for and fallback.discovered_for and not spot.discovered_for & fallback.discovered_for:
        return False
    return groups.takes_pods_of(fallback.node(stack), spot.node(stack))


RULES = (
    Rule(
        groups.FRAGILE_ALLOCATION_STRATEGY,
        read=read_self_managed_group,
        check=fragile_allocation_strategy,
    ),
    Rule(
        groups.SPOT_GROUP_BUYS_NO_SPOT,
        read=read_group,
        check=spot_group_buys_no_spot,
        needs_stack=True,
    ),
    Rule(
        Mistake(
            "market-unstated",
            "A mixed instances policy with no on-demand percentage",
            "AWS's default buys no spot, while the provider sends 0, which buys only spot, if given a distribution.",
        ),
        read=read_self_managed_group,
        check=market_unstated,
    ),
    Rule(
        groups.MIXED_PURCHASE_OPTIONS,
        read=read_self_managed_group,
        check=mixed_purchase_options,
    ),
    Rule(
        groups.ZONE_REBALANCING,
        read=read_self_managed_group,
        check=zone_rebalancing,
        needs_stack=True,
    ),
    Rule(
        groups.SLOW_TERMINATION_HOOK,
        read=read_self_managed_group,
        check=slow_termination_hook,
        needs_stack=True,
        threshold=Threshold(
            "maxSeconds",
            groups.LONGEST_HOOK_SECONDS,
            "The longest heartbeat timeout. The provider waits 600 s for a group.",
        ),
    ),
    Rule(
        Mistake(
            "desired-capacity-set",
            "A desired size that is not in `ignore_changes`",
            "An update would write the program's size over the autoscaler's, and end nodes undrained.",
        ),
        read=read_group,
        check=desired_capacity_set,
    ),
    Rule(
        groups.MISSING_DISCOVERY_TAGS,
        read=read_self_managed_group,
        check=missing_discovery_tags,
        needs_stack=True,
    ),
    Rule(
        groups.NO_ON_DEMAND_FALLBACK,
        read=read_group,
        check=no_on_demand_fallback,
        needs_stack=True,
    ),
)
