"""What the user data of both families says, and what a pool's own may not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from eks_spot.model.errors import BadInput


@dataclass(frozen=True, slots=True)
class Joining:
    cluster_name: str
    endpoint: str
    certificate_authority: str
    service_cidr: str


def table_at(document: Mapping[str, Any], path: str) -> Mapping[str, Any]:
    for key in path.split("."):
        if not isinstance(document := document.get(key) or {}, Mapping):
            raise BadInput(f"user_data has a {type(document).__name__} for {key}, in {path}; give keys and values")
    return document


def refuse_ours(given: Iterable[str], ours: Iterable[str]) -> None:
    if taken := sorted({*given} & {*ours}):
        raise BadInput(
            f"user_data sets {taken[0]}, so nodes would not be what the autoscaler is told; leave it out, and use "
            "the pool's labels, taints, max_pods and disk_gib"
        )
