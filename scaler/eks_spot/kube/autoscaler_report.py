"""What the autoscaler's status says of the cluster's health and of each group, in YAML or in the older text."""

import re

import msgspec
from msgspec import Struct, field

from eks_spot.files import parse_json
from eks_spot.files.yaml_documents import yaml_as_json
from eks_spot.kube import wire

_OLD_HEALTH = re.compile(r"^Cluster-wide:\s+Health:\s+(\w+)", re.M)
_OLD_GROUP = re.compile(
    r"^  Name: +(.+)\n  Health: .*longUnregistered=(\d{1,9})(?:.*\n   )*.*(\n  ScaleUp: +Backoff)?", re.M
)
_NO_REASON = "it gives no reason"


class GroupReport(Struct, frozen=True, omit_defaults=True):
    long_unregistered: int = 0
    """Instances that have had no Node for its --max-node-provision-time."""
    backoff: str = ""
    """Why it has stopped growing the group for now."""


class Report(Struct, frozen=True, omit_defaults=True):
    unhealthy: bool = False
    """So many nodes are unready that it does nothing."""
    groups: dict[str, GroupReport] = {}


class _Counts(wire.Wire):
    long_unregistered: int = 0


class _Backoff(wire.Wire):
    error_code: str = ""
    error_message: str = ""


class _Condition(wire.Wire):
    status: str = ""
    node_counts: _Counts = field(default_factory=_Counts)
    backoff_info: _Backoff = field(default_factory=_Backoff)


class _Part(wire.Wire):
    name: str | int = ""
    health: _Condition = field(default_factory=_Condition)
    scale_up: _Condition = field(default_factory=_Condition)


class _Status(wire.Wire):
    cluster_wide: _Part = field(default_factory=_Part)
    node_groups: tuple[_Part, ...] = ()


def read_report(text: str) -> Report | None:
    """None if it cannot be read."""
    if text.startswith("Cluster-autoscaler status at"):
        groups = {
            name.strip(): GroupReport(int(late), _NO_REASON if backoff else "")
            for name, late, backoff in _OLD_GROUP.findall(text)
        }
        return Report(_OLD_HEALTH.findall(text) == ["Unhealthy"], groups)
    try:
        (document,) = yaml_as_json(text.encode())
        status = msgspec.convert(parse_json(document), _Status)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
    groups = {str(each.name): _group(each) for each in status.node_groups}
    return Report(status.cluster_wide.health.status == "Unhealthy", groups)


def _group(part: _Part) -> GroupReport:
    info = part.scale_up.backoff_info
    why = " ".join((info.error_message or info.error_code or _NO_REASON).split())
    return GroupReport(part.health.node_counts.long_unregistered, why if part.scale_up.status == "Backoff" else "")
