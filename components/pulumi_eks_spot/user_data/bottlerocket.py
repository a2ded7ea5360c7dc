"""Bottlerocket takes one TOML document of settings."""

import tomllib
from collections.abc import Sequence
from ipaddress import IPv4Network
from typing import Any

import tomli_w

from eks_spot.model.errors import BadInput
from pulumi_eks_spot.node_kinds import NodeKind
from pulumi_eks_spot.user_data.joining import Joining, refuse_ours, table_at

_CHANGING_ALLOCATABLE = ("system-reserved", "reserved-cpus", "eviction-hard")


def user_data(kind: NodeKind, joining: Joining) -> str:
    ours = {
        "cluster-name": joining.cluster_name,
        "api-server": joining.endpoint,
        "cluster-certificate": joining.certificate_authority,
        "max-pods": kind.allocatable.pods,
        "kube-reserved": kind.kube_reserved.quantities(),
        "node-labels": dict(sorted(kind.labels.items())),
        "node-taints": {taint.key: [f"{taint.value}:{taint.effect}"] for taint in kind.taints},
    }
    document = _users_document(kind.settings.user_data)
    theirs = table_at(document, "settings.kubernetes")
    refuse_ours(theirs, [*ours, *_CHANGING_ALLOCATABLE])
    # The user's may differ, as for a DNS cache on each node.
    dns = {"cluster-dns-ip": str(IPv4Network(joining.service_cidr)[10])}
    kubernetes = dns | dict(theirs) | {key: value for key, value in ours.items() if value}
    return tomli_w.dumps({"settings": {**table_at(document, "settings"), "kubernetes": kubernetes}})


def _users_document(texts: Sequence[str]) -> dict[str, Any]:
    if len(texts) > 1:
        raise BadInput(f"user_data has {len(texts)} texts; for Bottlerocket give one, in TOML")
    try:
        document = tomllib.loads("".join(texts))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"user_data is not TOML ({error}); Bottlerocket runs no script, so give settings") from None
    if strays := sorted(document.keys() - {"settings"}):
        raise BadInput(f"user_data has the key {strays[0]!r}; put it under settings, as in [settings.kubernetes]")
    return document
