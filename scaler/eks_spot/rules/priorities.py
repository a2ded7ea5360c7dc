"""Mistakes in the priority expander's ConfigMap. With any of them the autoscaler carries on in silence."""

import re
from collections.abc import Iterator

from eks_spot.model import keys
from eks_spot.model.errors import BadInput
from eks_spot.model.tiers import Tiers
from eks_spot.rules.mistake import Fault, Mistake

PRIORITIES_MISSING = Mistake(
    "priorities-missing",
    "The priority expander, and no ConfigMap",
    "Without its ConfigMap the priority expander passes every group.",
)
PRIORITIES_MALFORMED = Mistake(
    "priorities-malformed",
    "A wrong key, bad YAML, a repeated priority or a bad pattern",
    "One fault in the text, such as a pattern that Go's RE2 refuses, voids some or all of the priorities.",
    broken=True,
)
PRIORITIES_MISPLACED = Mistake(
    "priorities-misplaced",
    "A wrong name or namespace",
    "The expander reads one name, in the autoscaler's own namespace.",
    broken=True,
)
PRIORITIES_UNUSED = Mistake(
    "priorities-unused",
    "The ConfigMap, and no priority expander",
    "The autoscaler reads priorities only with the priority expander.",
)
PRIORITIES_QUOTED = Mistake(
    "priorities-quoted",
    "Priorities in quotes, unless the autoscaler is 1.35.2 or later",
    "Older releases cannot read them, and then pass every group.",
)
UNMATCHED_GROUP = Mistake(
    "unmatched-group",
    "A group that no pattern matches, or with a priority below -1",
    "A group that no pattern matches grows only when no matched group can.",
)

NO_TEXT = Fault(f"has no text under the key {keys.PRIORITY_KEY}", "put the priorities there")
QUOTED = Fault("has its priorities in quotes, as JSON writes them", "write YAML with plain numbers")


def missing(namespace: str) -> Fault:
    return Fault(
        f"uses the priority expander, and has no ConfigMap {keys.PRIORITY_CONFIG_MAP}",
        f"declare it in {namespace}, with the key {keys.PRIORITY_KEY}",
    )


def unreadable(error: BadInput) -> Fault:
    return Fault.of("cannot be read", error)


def misplaced(namespace: str, autoscalers_namespace: str) -> Fault:
    return Fault(f"is in {namespace}, and the autoscaler's --namespace is {autoscalers_namespace}", "move it there")


def unused(autoscaler: str) -> Fault:
    return Fault(f"is not read by {autoscaler}", "give it --expander=priority,least-waste")


def is_quoted(text: str) -> bool:
    return bool(re.search(r"""(?m)(^|[{,])\s*["']-?\d+["']\s*:""", text))


def reads_quoted(autoscalers_tag: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", autoscalers_tag)[:3])) >= (1, 35, 2)


def unmatched(group: str, tiers: Tiers, config_map: str) -> Iterator[Fault]:
    if (priority := tiers.priority_of(group)) is None:
        yield Fault(
            f"has no priority, as nothing in {config_map} matches its name",
            "add a pattern for that name, or '.*' at the lowest priority",
        )
    elif priority < -1:
        yield Fault(f"has the priority {priority} in {config_map}, which never wins", "use -1 or more")
