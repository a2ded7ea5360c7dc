"""Rules about the priority expander's ConfigMap."""

from collections.abc import Iterator

from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.rules import priorities
from eks_spot.rules.mistake import Fault, NotChecked
from pulumi_eks_spot_policies.reading.autoscalers import Autoscaler, PriorityMap, read_autoscaler, read_priority_map
from pulumi_eks_spot_policies.reading.groups import Group, read_group
from pulumi_eks_spot_policies.reading.kubernetes import beside, confirm_same_cluster
from pulumi_eks_spot_policies.resources import Stack, any_of
from pulumi_eks_spot_policies.rule import Rule


def priorities_missing(autoscaler: Autoscaler, stack: Stack) -> Iterator[Fault]:
    maps = beside(autoscaler.resource, stack.all(read_priority_map))
    if "priority" in autoscaler.expanders and not any_of(maps, lambda each: each.is_surely_one):
        if keys.PRIORITY_CONFIG_MAP in str(autoscaler.pod["extraObjects"].raw):
            raise NotChecked("its ConfigMap is among the chart's extraObjects")
        yield priorities.missing(autoscaler.flag("namespace", keys.NAMESPACE))


def priorities_malformed(config_map: PriorityMap) -> Iterator[Fault]:
    try:
        config_map.tiers()
    except BadInput as error:
        # The name is asked for only now, since an unknown one could be that of some other ConfigMap.
        yield priorities.unreadable(error) if config_map.name and config_map.priorities.is_given else priorities.NO_TEXT


def priorities_misplaced(config_map: PriorityMap, stack: Stack) -> Iterator[Fault]:
    autoscalers = beside(config_map.resource, stack.all(read_autoscaler))
    if config_map.name != keys.PRIORITY_CONFIG_MAP:
        others = beside(config_map.resource, stack.all(read_priority_map))
        rightly_named = any_of(others, lambda other: other.name == keys.PRIORITY_CONFIG_MAP)
        if not rightly_named and config_map.priorities.is_given:
            yield Fault(f"is named {config_map.name}", f"set metadata.name to {keys.PRIORITY_CONFIG_MAP}")
    elif autoscalers and not any_of(autoscalers, config_map.is_read_by):
        confirm_same_cluster(config_map.resource, autoscalers[0].resource)
        yield priorities.misplaced(config_map.namespace, autoscalers[0].flag("namespace", keys.NAMESPACE))
    elif not autoscalers and config_map.namespace == "default" and not config_map.names_its_namespace:
        yield Fault("names no namespace, so it goes in default", f"name the autoscaler's, usually {keys.NAMESPACE}")


def priorities_unused(config_map: PriorityMap, stack: Stack) -> Iterator[Fault]:
    autoscalers = beside(config_map.resource, stack.all(read_autoscaler))
    if autoscalers and not any_of(autoscalers, lambda each: "priority" in each.expanders):
        yield priorities.unused(autoscalers[0].resource.name)


def priorities_quoted(config_map: PriorityMap, stack: Stack) -> Iterator[Fault]:
    if priorities.is_quoted(config_map.priorities.text()):
        autoscalers = beside(config_map.resource, stack.all(read_autoscaler))
        if not any_of(autoscalers, lambda each: priorities.reads_quoted(each.tag)):
            yield priorities.QUOTED


def unmatched_group(group: Group, stack: Stack) -> Iterator[Fault]:
    for config_map in stack.all(read_priority_map):
        # Where changes are ignored, the text in the stack is only a seed, and a scaler has the last word.
        if config_map.resource.ignores(f"data.{keys.PRIORITY_KEY}") or not group.is_autoscaled:
            continue
        autoscalers = beside(config_map.resource, stack.all(read_autoscaler))
        if autoscalers and not any_of(autoscalers, lambda each: each.manages(group)):
            continue
        try:
            tiers = config_map.tiers()
        except BadInput:
            continue  # another rule's finding
        for problem, remedy in priorities.unmatched(group.real_name, tiers, config_map.resource.name):
            yield Fault(f"is named {group.real_name} in Auto Scaling, and {problem}", remedy)


RULES = (
    Rule(
        priorities.PRIORITIES_MISSING,
        read=read_autoscaler,
        check=priorities_missing,
        needs_stack=True,
    ),
    Rule(
        priorities.PRIORITIES_MALFORMED,
        read=read_priority_map,
        check=priorities_malformed,
    ),
    Rule(
        priorities.PRIORITIES_MISPLACED,
        read=read_priority_map,
        check=priorities_misplaced,
        needs_stack=True,
    ),
    Rule(
        priorities.PRIORITIES_UNUSED,
        read=read_priority_map,
        check=priorities_unused,
        needs_stack=True,
    ),
    Rule(
        priorities.PRIORITIES_QUOTED,
        read=read_priority_map,
        check=priorities_quoted,
        needs_stack=True,
    ),
    Rule(
        priorities.UNMATCHED_GROUP,
        read=read_group,
        check=unmatched_group,
        needs_stack=True,
    ),
)
