"""Label selectors, taints and tolerations, with Kubernetes' rules for matching them."""

import re
from collections.abc import Mapping

from msgspec import Struct

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


class Requirement(Struct, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def met_by(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt":
                number, bound = _whole_number(value or ""), _whole_number(self.values[0] if self.values else "")
                if number is not None and bound is not None:
                    return number > bound if self.operator == "Gt" else number < bound
        return False


class VolumeRequirement(Requirement, frozen=True):
    """One that a pod has from its volume. It limits where the pod may go, but not which nodes its spreads count."""


def _whole_number(text: str) -> int | None:
    """As Go reads an int64. Python would also take 1_000."""
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,63}", text) and -(2**63) <= int(text) < 2**63 else None


Selector = tuple[Requirement, ...]
"""All of them must hold, so an empty one selects everything."""

NOTHING: Selector = (Requirement("", "In"),)


def selecting(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    for requirement in selector:  # noqa: SIM110 (a generator costs more than the usual one or two tests)
        if not requirement.met_by(labels):
            return False
    return True


class Taint(Struct, frozen=True):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    @staticmethod
    def parse(key: str, text: str) -> "Taint | None":
        """Reads VALUE:EFFECT. Like the autoscaler, it gives up on anything else."""
        value, colon, effect = text.partition(":")
        return Taint(key, value, effect) if colon and effect in EFFECTS else None


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value))
        )
