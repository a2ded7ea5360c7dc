"""What the doctor makes of a cluster."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from eks_spot.rules.mistake import Fault, Mistake


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Finding(NamedTuple):
    mistake: Mistake
    severity: Severity
    subject: str
    """Such as `group spot-a` or `Deployment kube-system/karpenter`."""
    fault: Fault
    command: Sequence[str]
    """The words of one that mends it or shows more, if any."""


class Unchecked(NamedTuple):
    rule: str
    reason: str


class Diagnosis(NamedTuple):
    cluster: str
    findings: Sequence[Finding]
    """Errors first."""
    unchecked: Sequence[Unchecked]
    passed: Sequence[str]
    """The rules that saw all that they need, and found nothing."""

    @property
    def is_healthy(self) -> bool:
        return not (self.findings or self.unchecked)

    def with_options(self, by_program: Mapping[str, Mapping[str, object]]) -> "Diagnosis":
        """So that a command reaches the cluster that was examined, and not the current one."""

        def completed(command: Sequence[str]) -> list[str]:
            options = by_program.get(command[0], {}) if command else {}
            return [*command, *(f"--{name}={value}" for name, value in options.items() if value)]

        return self._replace(findings=[each._replace(command=completed(each.command)) for each in self.findings])

    def number_of(self, severity: Severity) -> int:
        return sum(each.severity is severity for each in self.findings)
