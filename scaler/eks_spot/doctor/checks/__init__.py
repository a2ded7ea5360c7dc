"""Every rule of the doctor, and running them."""

from collections.abc import Collection

from eks_spot.doctor.checks import (
    autoscaler,
    groups,
    instances,
    interruptions,
    priorities,
    rights,
    scaler,
    template_tags,
    workloads,
)
from eks_spot.doctor.checks.check import Check, Found
from eks_spot.doctor.evidence import Evidence, exemptions_in
from eks_spot.rules.diagnosis import Diagnosis, Finding, Severity, Unchecked
from eks_spot.rules.mistake import NotChecked

CHECKS = tuple(
    check
    for part in (autoscaler, scaler, rights, interruptions, instances, groups, template_tags, priorities, workloads)
    for check in part.CHECKS
)
RULE_IDS = tuple(each.mistake.id for each in CHECKS)


def diagnose(evidence: Evidence, ignored: Collection[str] = ()) -> Diagnosis:
    exemptions = {
        **evidence.exemptions,
        **{each.subject: exemptions_in(each.settings.tags) for each in evidence.seen_groups},
        **{priorities.subject_of(each): each.exempt_from for each in evidence.examination.priority_maps},
    }
    findings, unchecked, passed = [], [], []
    for check in (each for each in CHECKS if each.mistake.id not in ignored):
        mistake, (found, reasons) = check.mistake, _results(check, evidence)
        found = [each for each in found if mistake.id not in exemptions.get(each.subject, ())]
        for subject, fault, command, mild in found:
            severity = Severity.ERROR if mistake.broken and not mild else Severity.WARNING
            findings.append(Finding(mistake, severity, subject, fault, command))
        unchecked += [Unchecked(mistake.id, reason) for reason in reasons]
        if not (found or reasons):
            passed.append(mistake.id)
    findings.sort(key=lambda each: each.severity is not Severity.ERROR)
    return Diagnosis(evidence.name, findings, unchecked, passed)


def _results(check: Check, evidence: Evidence) -> tuple[list[Found], list[str]]:
    results: list[Found | NotChecked] = []
    try:
        for each in check.run(evidence):
            results.append(each)  # noqa: PERF402 (what came before a gap is kept)
    except NotChecked as reason:
        results.append(reason)
    found = {(each.subject, each.fault): each for each in results if isinstance(each, Found)}
    reasons = {str(each) for each in results if isinstance(each, NotChecked)}
    return [found[key] for key in sorted(found)], sorted(reasons)
