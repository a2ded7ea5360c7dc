"""Rules about the priority expander's ConfigMap. With any of these mistakes the autoscaler carries on in silence."""

import re
from collections.abc import Iterator

from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from pulumi_eks_spot_policies.reading.autoscalers import Autoscaler, PriorityMap, read_autoscaler, read_priority_map
from pulumi_eks_spot_policies.reading.groups import Group, read_group
from pulumi_eks_spot_policies.reading.kubernetes import beside, confirm_same_cluster
from pulumi_eks_spot_policies.resources import NotChecked, Stack, any_of
from pulumi_eks_spot_policies.rule import Rule


def priorities_missing(autoscaler: Autoscaler, stack: Stack) -> Iterator[str]:
    maps = beside(autoscaler.resource, stack.all(read_priority_map))
    if "priority" in autoscaler.expanders and not any_of(maps, lambda each: each.is_surely_one):
        if keys.PRIORITY_CONFIG_MAP in str(autoscaler.pod["extraObjects"].raw):
            raise NotChecked("its ConfigMap is among the chart's extraObjects")
        yield (
            f"uses the priority expander, and the stack has no ConfigMap {keys.PRIORITY_CONFIG_MAP}; "
            f"declare it in {autoscaler.flag('namespace', keys.NAMESPACE)}, with the key {keys.PRIORITY_KEY}"
        )


def priorities_malformed(config_map: PriorityMap) -> Iterator[str]:
    try:
        config_map.tiers()
    except BadInput as error:
        # The name is asked for only now, since an unknown one could be that of some other ConfigMap.
        if config_map.name and config_map.priorities.is_given:
            yield f"cannot be read: {error}"
        else:
            yield f"has no text under the key {keys.PRIORITY_KEY}; put the priorities there"


def priorities_misplaced(config_map: PriorityMap, stack: Stack) -> Iterator[str]:
    autoscalers = beside(config_map.resource, stack.all(read_autoscaler))
    if config_map.name != keys.PRIORITY_CONFIG_MAP:
        others = beside(config_map.resource, stack.all(read_priority_map))
        rightly_named = any_of(others, lambda other: other.name == keys.PRIORITY_CONFIG_MAP)
        if not rightly_named and config_map.priorities.is_given:
            yield f"is named {config_map.name}; set metadata.name to {keys.PRIORITY_CONFIG_MAP}"
    elif autoscalers and not any_of(autoscalers, config_map.is_read_by):
        confirm_same_cluster(config_map.resource, autoscalers[0].resource)
        namespace = autoscalers[0].flag("namespace", keys.NAMESPACE)
        yield f"is in {config_map.namespace}, and the autoscaler's --namespace is {namespace}; move it there"
    elif not autoscalers and config_map.namespace == "default" and not config_map.names_its_namespace:
        yield f"names no namespace, so it goes in default; name the autoscaler's, which is usually {keys.NAMESPACE}"


def priorities_unused(config_map: PriorityMap, stack: Stack) -> Iterator[str]:
    autoscalers = beside(config_map.resource, stack.all(read_autoscaler))
    if autoscalers and not any_of(autoscalers, lambda each: "priority" in each.expanders):
        yield f"is not read by {autoscalers[0].resource.name}; give it --expander=priority,least-waste"


def priorities_quoted(config_map: PriorityMap, stack: Stack) -> Iterator[str]:
    def takes_them(autoscaler: Autoscaler) -> bool:
        return tuple(map(int, re.findall(r"\d+", autoscaler.tag)[:3])) >= (1, 35, 2)

    quoted = re.search(r"""(?m)(^|[{,])\s*["']-?\d+["']\s*:""", config_map.priorities.text())
    if quoted and not any_of(beside(config_map.resource, stack.all(read_autoscaler)), takes_them):
        yield "has its priorities in quotes, as JSON writes them; write YAML with plain numbers"


def unmatched_group(group: Group, stack: Stack) -> Iterator[str]:
    for config_map in stack.all(read_priority_map):
        # Where changes are ignored, the text in the stack is only a seed, and a scaler has the last word.
        if config_map.resource.ignores(f"data.{keys.PRIORITY_KEY}") or not group.is_autoscaled:
            continue
        autoscalers = beside(config_map.resource, stack.all(read_autoscaler))
        if autoscalers and not any_of(autoscalers, lambda each: each.manages(group)):
            continue
        try:
            priority = config_map.tiers().priority_of(group.real_name)
        except BadInput:
            continue  # another rule's finding
        if priority is None:
            yield (
                f"is named {group.real_name} in Auto Scaling, which nothing in {config_map.resource.name} matches; "
                "add a pattern for that name, or '.*' at the lowest priority"
            )
        elif priority < -1:
            yield f"has the priority {priority} in {config_map.resource.name}, which never wins; use -1 or more"


RULES = (
    Rule(
        id="priorities-missing",
        finds="The priority expander, and no ConfigMap",
        reason="Without its ConfigMap the priority expander passes every group.",
        read=read_autoscaler,
        check=priorities_missing,
        needs_stack=True,
    ),
    Rule(
        id="priorities-malformed",
        finds="A wrong key, bad YAML, a repeated priority or a bad pattern",
        reason="One fault in the text, such as a pattern that Go's RE2 refuses, voids some or all of the priorities.",
        read=read_priority_map,
        check=priorities_malformed,
        mandatory=True,
    ),
    Rule(
        id="priorities-misplaced",
        finds="A wrong name or namespace",
        reason="The expander reads one name, in the autoscaler's own namespace.",
        read=read_priority_map,
        check=priorities_misplaced,
        mandatory=True,
        needs_stack=True,
    ),
    Rule(
        id="priorities-unused",
        finds="The ConfigMap, and no priority expander",
        reason="The autoscaler reads priorities only with the priority expander.",
        read=read_priority_map,
        check=priorities_unused,
        needs_stack=True,
    ),
    Rule(
        id="priorities-quoted",
        finds="Priorities in quotes, unless the autoscaler is 1.35.2 or later",
        reason="Older releases cannot read them, and then pass every group.",
        read=read_priority_map,
        check=priorities_quoted,
        needs_stack=True,
    ),
    Rule(
        id="unmatched-group",
        finds="A group that no pattern matches, or with a priority below -1",
        reason="A group that no pattern matches grows only when no matched group can.",
        read=read_group,
        check=unmatched_group,
        needs_stack=True,
    ),
)
