"""Rules about how a group is set up. EKS sets up a managed group's purchases, zones and hooks, and drains for them."""

import json
from collections.abc import Iterator

from eks_spot.aws.group_settings import Requirements
from eks_spot.catalog.instance_types import known_types
from eks_spot.catalog.shape import MEMORY_TOLERANCE
from eks_spot.doctor.checks.check import Check, Found, Results, of_groups
from eks_spot.doctor.checks.template_tags import lasting_taints
from eks_spot.doctor.controllers import tags_lacking
from eks_spot.doctor.evidence import Evidence, SeenGroup, labels_of
from eks_spot.doctor.examination import Topic
from eks_spot.model import keys
from eks_spot.rules import ceiling, groups, shapes
from eks_spot.rules.mistake import Fault, NotChecked


def unequal_shapes(group: SeenGroup, _: Evidence) -> Iterator[Fault]:
    if not group.settings.can_grow:
        return
    for wanted in group.settings.requirements:
        yield from _unequal_attributes(wanted)
    if len(names := group.settings.listed_types) > 1:
        yield from shapes.unequal_types(
            [known_types()[each] for each in names if each in known_types()], MEMORY_TOLERANCE
        )
        for name in names:
            shapes.described(name)


def _unequal_attributes(wanted: Requirements) -> Iterator[Fault]:
    ranges = {shapes.VCPUS: wanted.vcpus, shapes.MEMORY: wanted.memory, shapes.MEMORY_PER_VCPU: wanted.memory_per_vcpu}
    return shapes.unequal_attributes(
        lambda key: (ranges[key].min, ranges[key].max), wanted.allowed_instance_types, MEMORY_TOLERANCE
    )


def instance_weights(group: SeenGroup, _: Evidence) -> Iterator[Fault]:
    if (settings := group.settings).can_grow:
        weights = [str(each.weighted_capacity) for each in settings.overrides]
        yield from shapes.uncounted_nodes(weights, settings.desired_capacity_type)


def too_few_types(group: SeenGroup, _: Evidence) -> Iterator[Fault]:
    if len(set(group.model.types)) < shapes.FEWEST_TYPES and not group.settings.requirements and group.buys_spot:
        yield from shapes.too_few_types(group.types, shapes.FEWEST_TYPES)


def fragile_allocation_strategy(group: SeenGroup, _: Evidence) -> Iterator[Fault]:
    if (mixed := group.settings.distribution) and group.buys_spot and not group.is_managed:
        yield from groups.fragile_strategy(mixed.spot_allocation_strategy)


def spot_group_buys_no_spot(group: SeenGroup, _: Evidence) -> Iterator[Fault]:
    tagged = {key: {value} for key, value in group.outline.template.labels.items()}
    # Nodes from before a change of market would mislead, so the tags come first.
    if groups.says_spot(labels_of(group.nodes) | tagged) and not group.buys_spot:
        yield groups.labelled_spot(managed=group.is_managed)
    elif (mixed := group.settings.distribution) and group.buys_spot:
        yield from groups.filled_by_base(mixed.on_demand_base_capacity, group.settings.max_size)


def mixed_purchase_options(group: SeenGroup, evidence: Evidence) -> Iterator[Fault]:
    if (mixed := group.settings.distribution) and evidence.is_autoscaled(group):
        yield from groups.mixed_markets(mixed.on_demand_base_capacity, mixed.on_demand_percentage_above_base_capacity)


def zone_rebalancing(group: SeenGroup, evidence: Evidence) -> Iterator[Found]:
    if group.model.rebalances_zones and evidence.is_autoscaled(group) and not group.is_managed:
        which = f"--auto-scaling-group-name={group.name}"
        command = evidence.aws("autoscaling", "suspend-processes", which, "--scaling-processes=AZRebalance")
        yield from (Found(group.subject, each, command) for each in groups.rebalanced(len(group.model.zones), "zones"))


def slow_termination_hook(group: SeenGroup, evidence: Evidence) -> Iterator[Fault]:
    if not group.is_managed:
        evidence.need(Topic.HOOKS)
        for seconds in evidence.examination.hooks.get(group.name, {}).values():
            yield from groups.slow_hook(seconds, groups.LONGEST_HOOK_SECONDS)


def missing_discovery_tags(evidence: Evidence) -> Results:
    for group in (each for each in evidence.groups if each.settings.can_grow):
        missing = _tags_missing(group, evidence)
        tags = [
            {"ResourceId": group.name, "ResourceType": "auto-scaling-group", "PropagateAtLaunch": False}
            | {"Key": key, "Value": value or ("true" if key == keys.ENABLED_TAG else "owned")}
            for key, _, value in (each.partition("=") for each in missing)
        ]
        command = evidence.aws(
            "autoscaling", "create-or-update-tags", "--tags", json.dumps(tags, separators=(",", ":"))
        )
        yield from (Found(group.subject, each, command) for each in groups.undiscovered(missing))
    evidence.need(Topic.UNTAGGED_GROUPS)


def _tags_missing(group: SeenGroup, evidence: Evidence) -> list[str]:
    tags, autoscalers = group.settings.tags, evidence.known_autoscalers
    if autoscalers and not evidence.is_autoscaled(group):
        # One that is given a list of groups has left this one out on purpose.
        return min((tags_lacking(each, tags) for each in autoscalers if each.discovery_tags), key=len, default=[])
    # The scaler goes by the usual tags, however the autoscaler finds the group.
    if (autoscalers or group.name in dict(evidence.group_reports)) and not evidence.examination.scalers:
        return []
    if evidence.name:
        return [key for key in (keys.ENABLED_TAG, keys.cluster_tag(evidence.name)) if key not in tags]
    return groups.usual_tags_missing(tags)


def no_on_demand_fallback(group: SeenGroup, evidence: Evidence) -> Iterator[Fault]:
    if not evidence.is_autoscaled(group) or not group.buys_spot:
        return
    doubt = None
    for other in filter(evidence.is_autoscaled, evidence.groups):
        try:
            if not other.buys_spot and _stands_in(other, group, evidence):
                return
        except NotChecked as reason:
            doubt = reason
    if doubt:
        raise doubt
    yield groups.NO_FALLBACK


def _stands_in(fallback: SeenGroup, spot: SeenGroup, evidence: Evidence) -> bool:
    if not groups.is_as_good(fallback.types[0], spot.types[0]):
        return False
    if groups.takes_pods_of(_node_of(fallback, evidence), _node_of(spot, evidence)):
        return True
    for each in (fallback, spot):
        if each.is_managed and not each.nodes and keys.MANAGED_MARKET_LABEL not in each.outline.template.labels:
            raise NotChecked("a managed group is empty, and its labels and taints were not read from EKS")
    return False


def _node_of(group: SeenGroup, evidence: Evidence) -> groups.NodeOutline:
    """With only the labels that matter to some pod."""
    told, matter = group.outline.template, evidence.selected_labels | {keys.POOL_LABEL}
    labels = {key: min(values) for key, values in labels_of(group.nodes).items()} | dict(told.labels)
    taints = {*told.taints, *lasting_taints(group.nodes)}
    return groups.NodeOutline({key: labels[key] for key in labels.keys() & matter}, taints)


def vcpu_ceiling(evidence: Evidence) -> Results:
    sizes = {}
    for group in filter(evidence.is_autoscaled, evidence.groups):
        by_attribute = [int(each.vcpus.max or 0) for each in group.settings.requirements]
        try:
            vcpus = max(by_attribute) if any(by_attribute) else max(each.vcpus for each in group.types)
            sizes[group] = ceiling.Size(vcpus, group.settings.max_size)
        except NotChecked as reason:
            yield reason
    if ceiling.reach(sizes.values()) > ceiling.MOST_VCPUS:
        total = sum(
            ceiling.reach(
                (sizes[group] for group in sizes if group.name in each.groups), each.max_nodes, each.max_vcpus
            )
            for each in evidence.autoscalers
        )
        largest = max(sizes, key=lambda group: ceiling.reach([sizes[group]]))
        yield from (Found(largest.subject, each) for each in ceiling.above_ceiling(total, ceiling.MOST_VCPUS))


CHECKS = (
    Check(shapes.UNEQUAL_SHAPES, of_groups(unequal_shapes)),
    Check(shapes.INSTANCE_WEIGHTS, of_groups(instance_weights)),
    Check(shapes.TOO_FEW_TYPES, of_groups(too_few_types)),
    Check(groups.FRAGILE_ALLOCATION_STRATEGY, of_groups(fragile_allocation_strategy)),
    Check(groups.SPOT_GROUP_BUYS_NO_SPOT, of_groups(spot_group_buys_no_spot)),
    Check(groups.MIXED_PURCHASE_OPTIONS, of_groups(mixed_purchase_options)),
    Check(groups.ZONE_REBALANCING, of_groups(zone_rebalancing)),
    Check(groups.SLOW_TERMINATION_HOOK, of_groups(slow_termination_hook)),
    Check(groups.MISSING_DISCOVERY_TAGS, missing_discovery_tags),
    Check(groups.NO_ON_DEMAND_FALLBACK, of_groups(no_on_demand_fallback)),
    Check(ceiling.VCPU_CEILING, vcpu_ceiling),
)
