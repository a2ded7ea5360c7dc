"""What a rule is, and running one: findings, exemptions, and what could not be checked."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from eks_spot.model import keys
from eks_spot.model.errors import listed
from eks_spot.rules.mistake import Fault, Mistake, NotChecked
from pulumi_eks_spot_policies.resources import Resource, Stack

_NAMES_SHOWN = 3


@dataclass(frozen=True, slots=True)
class Threshold:
    key: str
    default: int
    description: str


@dataclass(frozen=True, slots=True)
class Rule:
    mistake: Mistake
    _: KW_ONLY
    read: Callable[[Resource], Any]
    """Returns what the rule is about, such as a group, or None for any other resource."""
    check: Callable[..., Iterator[Fault]]
    """Takes that, then the stack and the threshold if the rule has them."""
    needs_stack: bool = False
    threshold: Threshold | None = None

    @property
    def id(self) -> str:
        return self.mistake.id

    @property
    def finds(self) -> str:
        return self.mistake.finds

    @property
    def reason(self) -> str:
        return self.mistake.reason

    @property
    def mandatory(self) -> bool:
        return self.mistake.broken

    @property
    def exemption_key(self) -> str:
        return keys.EXEMPTION_PREFIX + self.id


@dataclass
class Verdict:
    findings: list[tuple[Resource, str]] = field(default_factory=list)
    unchecked: dict[str, list[Resource]] = field(default_factory=lambda: defaultdict(list))
    """By the reason."""

    @property
    def doubts(self) -> str:
        return "; ".join(f"not checked for {_names(each)}: {why}" for why, each in self.unchecked.items())


def judge(rule: Rule, stack: Stack, config: Mapping[str, Any], *, self_exemption: bool = True) -> Verdict:
    extra: list[object] = [stack] if rule.needs_stack else []
    if rule.threshold:
        extra.append(config.get(rule.threshold.key, rule.threshold.default))
    verdict, exempt = Verdict(), config.get("exempt", {})
    for resource in stack.resources:
        marked, note = _own_exemption(rule, resource) if self_exemption else (False, "")
        if marked or resource.name in exempt or resource.urn in exempt:
            continue
        try:
            subject = rule.read(resource)
            for fault in () if subject is None else rule.check(subject, *extra):
                verdict.findings.append((resource, f"{resource.name} {fault}.{note}"))
        except NotChecked as reason:
            verdict.unchecked[str(reason)].append(resource)
        except Exception as error:  # noqa: BLE001 - the engine would drop every other rule's findings
            verdict.unchecked[f"the rule failed with {error!r}"].append(resource)
    return verdict


def _own_exemption(rule: Rule, resource: Resource) -> tuple[bool, str]:
    """Whether it has one, and what to add to a finding if it may have been meant to."""
    tags, key = resource.inputs["tags"], rule.exemption_key
    try:
        listed_tags = [tag["value"] for tag in tags.each() if tag["key"].raw == key]
        for place in (*listed_tags, tags[key], resource.inputs["metadata"]["annotations"][key]):
            if place.raw is not None:
                return bool(place.text().strip()), f" (Its {key} counts only with a reason as its value.)"
    except NotChecked as reason:
        return False, f" (Only the pack's config can exempt it for now, as {reason}.)"
    return False, ""


def _names(resources: Sequence[Resource]) -> str:
    names = sorted(resource.name for resource in resources)
    more = len(names) - _NAMES_SHOWN
    return listed([*names[:_NAMES_SHOWN], f"{more} more"] if more > 1 else names)
