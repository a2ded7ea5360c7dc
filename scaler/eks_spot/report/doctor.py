"""A diagnosis, for people and as JSON."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from rich.console import Console

from eks_spot.model.errors import listed
from eks_spot.report.prose import counted, say, say_command, some_of
from eks_spot.rules.diagnosis import Diagnosis, Finding, Severity

_SUBJECTS_SHOWN, _CASES_SHOWN = 4, 10
_INDENT = "    "
_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow"}


def diagnosis_json(diagnosis: Diagnosis) -> dict[str, object]:
    findings = [
        {
            "rule": each.mistake.id,
            "severity": each.severity,
            "subject": each.subject,
            "problem": each.fault.problem,
            "remedy": each.fault.remedy,
            "command": shlex.join(each.command) or None,
        }
        for each in diagnosis.findings
    ]
    return {
        "cluster": diagnosis.cluster,
        "healthy": diagnosis.is_healthy,
        "findings": findings,
        "unchecked": [each._asdict() for each in diagnosis.unchecked],
        "passed": diagnosis.passed,
    }


def print_diagnosis(diagnosis: Diagnosis, console: Console) -> None:
    sections = defaultdict(list)
    for each in diagnosis.findings:
        sections[each.severity, each.mistake].append(each)
    for (severity, mistake), findings in sections.items():
        console.print(f"{severity}: {mistake.id}", style=_STYLES[severity])
        say(console, mistake.reason, "  ")
        _print_cases(findings, console)
        console.print()
    rules_by_reason = defaultdict(list)
    for rule, reason in diagnosis.unchecked:
        rules_by_reason[reason].append(rule)
    if rules_by_reason:
        console.print("unchecked", style="bold")
        for reason, rules in rules_by_reason.items():
            say(console, f"{listed(rules)}: {reason.rstrip('.')}.", "  - ")
        console.print()
    say(console, _summary(diagnosis))


def _print_cases(findings: Sequence[Finding], console: Console) -> None:
    """Those that differ only in their subject are said once, and so is a remedy that several in a row share."""
    alike = defaultdict(list)
    for each in findings:
        alike[each.fault].append(each)
    cases = list(alike.values())[:_CASES_SHOWN]
    for (first, *others), following in zip(cases, [*cases[1:], None], strict=True):
        also = f" The same goes for {some_of([each.subject for each in others], _SUBJECTS_SHOWN)}." if others else ""
        say(console, f"{first.subject} {first.fault.problem.rstrip('.')}.{also}", "  - ")
        if not following or following[0].fault.remedy != first.fault.remedy:
            say(console, f"Remedy: {_sentence(first.fault.remedy)}", _INDENT)
            if first.command:
                say_command(console, first.command, len(_INDENT) + 2)
    if len(alike) > _CASES_SHOWN:
        say(console, f"{len(alike) - _CASES_SHOWN:,} more, which --json lists.", "  - ")


def _sentence(remedy: str) -> str:
    """A full stop after a flag's value or a pattern would be copied with it."""
    return remedy if {"=", "*"} & set(remedy.rpartition(" ")[2]) else f"{remedy}."


def _summary(diagnosis: Diagnosis) -> str:
    lead = f"{diagnosis.cluster}: " if diagnosis.cluster else ""
    if diagnosis.is_healthy:
        return f"{lead}healthy. All {len(diagnosis.passed)} rules pass."
    found = listed(counted(diagnosis.number_of(each), each) for each in Severity)
    unchecked = len({each.rule for each in diagnosis.unchecked})
    rest = f", and {unchecked} could not be checked in full" if unchecked else ""
    return f"{lead}{found}. {counted(len(diagnosis.passed), 'rule')} passed{rest}."
