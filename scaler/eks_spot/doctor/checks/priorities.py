"""Rules about the priority expander's ConfigMap."""

from collections.abc import Iterator
from contextlib import suppress

from eks_spot.doctor.checks.check import Check, Found, Results, kubectl
from eks_spot.doctor.evidence import Evidence, SeenGroup
from eks_spot.doctor.examination import PriorityMap, Topic
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.tiers import Tiers
from eks_spot.rules import priorities
from eks_spot.rules.mistake import Fault, Mistake

SEVERAL_PRIORITIES = Mistake(
    "several-priorities",
    "A group that patterns of several priorities match, a catch-all below them aside",
    "Only the highest counts, and a pattern matches any part of a name.",
)

_NO_GROUPS_NAME = "~"


def subject_of(config_map: PriorityMap) -> str:
    return f"ConfigMap {config_map.namespace}/{keys.PRIORITY_CONFIG_MAP}"


def priorities_missing(evidence: Evidence) -> Results:
    for autoscaler in evidence.autoscalers:
        if "priority" in autoscaler.expanders and not _maps(evidence):
            yield Found(str(autoscaler.id), priorities.missing(autoscaler.home))


def priorities_malformed(evidence: Evidence) -> Results:
    for config_map in _maps(evidence):
        subject, edit = subject_of(config_map), _edit(config_map)
        if not config_map.text.strip():
            yield Found(subject, priorities.NO_TEXT, edit)
        for text in filter(str.strip, (config_map.text, config_map.users_text)):
            try:
                Tiers.parse(text)
            except BadInput as error:
                yield Found(subject, priorities.unreadable(error), edit)


def priorities_misplaced(evidence: Evidence) -> Results:
    if maps := _maps(evidence):
        for autoscaler in evidence.autoscalers:
            if "priority" in autoscaler.expanders and all(each.namespace != autoscaler.home for each in maps):
                yield from (
                    Found(subject_of(each), priorities.misplaced(each.namespace, autoscaler.home)) for each in maps
                )


def priorities_unused(evidence: Evidence) -> Results:
    for config_map in _maps(evidence):
        if not any("priority" in each.expanders for each in evidence.autoscalers):
            yield Found(subject_of(config_map), priorities.unused(str(evidence.autoscalers[0].id)))


def priorities_quoted(evidence: Evidence) -> Results:
    for config_map in (each for each in _maps(evidence) if priorities.is_quoted(each.text)):
        if not all(priorities.reads_quoted(each.tag) for each in evidence.autoscalers):
            yield Found(subject_of(config_map), priorities.QUOTED, _edit(config_map))


def unmatched_group(evidence: Evidence) -> Results:
    for config_map, group in _ranked(evidence):
        with suppress(BadInput):  # another rule's finding
            for fault in priorities.unmatched(group.name, Tiers.parse(config_map.text), keys.PRIORITY_CONFIG_MAP):
                yield Found(group.subject, fault, _edit(config_map))


def several_priorities(evidence: Evidence) -> Results:
    for config_map, group in _ranked(evidence):
        with suppress(BadInput):
            tiers = Tiers.parse(config_map.users_text or config_map.text)
            highest = tiers.priority_of(group.name)
            if lost := [str(each) for each in _meant_for(group.name, tiers) if each != highest]:
                problem = f"has the priority {highest}, though it also matches a pattern of {listed(lost)}"
                remedy = "anchor the patterns with ^ and $, so that one priority matches it"
                yield Found(group.subject, Fault(problem, remedy), _edit(config_map))


def _meant_for(name: str, tiers: Tiers) -> Iterator[int]:
    """The priorities that match it other than by a catch-all."""
    for priority, patterns in sorted(tiers.patterns.items(), reverse=True):
        alone = (Tiers({priority: [each]}) for each in patterns)
        if any(each.priority_of(name) is not None and each.priority_of(_NO_GROUPS_NAME) is None for each in alone):
            yield priority


def _maps(evidence: Evidence) -> list[PriorityMap]:
    evidence.need(Topic.PRIORITIES)
    return evidence.examination.priority_maps


def _ranked(evidence: Evidence) -> Iterator[tuple[PriorityMap, SeenGroup]]:
    known = evidence.known_autoscalers
    for config_map in _maps(evidence):
        readers = [each for each in known if each.home == config_map.namespace and "priority" in each.expanders]
        for group in filter(evidence.is_autoscaled, evidence.groups):
            if not known or any(group.name in each.groups for each in readers):
                yield config_map, group


def _edit(config_map: PriorityMap) -> list[str]:
    return kubectl("edit", config_map.namespace, f"configmap/{keys.PRIORITY_CONFIG_MAP}")


CHECKS = (
    Check(priorities.PRIORITIES_MISSING, priorities_missing),
    Check(priorities.PRIORITIES_MALFORMED, priorities_malformed),
    Check(priorities.PRIORITIES_MISPLACED, priorities_misplaced),
    Check(priorities.PRIORITIES_UNUSED, priorities_unused),
    Check(priorities.PRIORITIES_QUOTED, priorities_quoted),
    Check(priorities.UNMATCHED_GROUP, unmatched_group),
    Check(SEVERAL_PRIORITIES, several_priorities),
)
