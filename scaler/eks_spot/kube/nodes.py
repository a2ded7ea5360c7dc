"""Fresh reads of nodes, and the write that marks one."""

from contextlib import suppress
from typing import Any

import msgspec

from eks_spot.kube import wire
from eks_spot.kube.api import Api
from eks_spot.kube.objects import KINDS, read_node
from eks_spot.model import keys
from eks_spot.model.cluster import MARK_TAINTS, Mark, Node
from eks_spot.model.errors import Conflict


def get_node(api: Api, name: str) -> Node:
    return read_node(api.get(_path(name), wire.Node))


def list_nodes(api: Api) -> list[Node]:
    return [read_node(item) for items, _ in api.pages(KINDS["Node"].path, wire.Node) for item in items]


def mark_node(api: Api, name: str, wanted: frozenset[Mark]) -> None:
    # The kubelet and the node controller write too, most of all just after a mark has changed.
    with suppress(Conflict):
        return _mark(api, name, wanted)
    return _mark(api, name, wanted)


def _mark(api: Api, name: str, wanted: frozenset[Mark]) -> None:
    # Whole, since a patch replaces the list of taints, and others' taints must come through unchanged.
    whole = api.get(_path(name), dict[str, Any])
    node = read_node(msgspec.convert(whole, wire.Node))
    marks = node.attainable(wanted)
    if not (changing := marks ^ node.marks):
        return
    annotations: dict[str, str | None] = {keys.MARKS: ",".join(sorted(marks)) or None}
    metadata = {"resourceVersion": whole["metadata"]["resourceVersion"], "annotations": annotations}
    ours = {taint.key for taint in MARK_TAINTS.values()}
    taints = [taint for taint in whole.get("spec", {}).get("taints", []) if taint["key"] not in ours]
    taints += [{"key": taint.key, "effect": taint.effect} for mark, taint in MARK_TAINTS.items() if mark in marks]
    spec: dict[str, Any] = {"taints": taints}
    if Mark.HELD in changing:
        annotations[keys.SCALE_DOWN_DISABLED] = "true" if Mark.HELD in marks else None
    if Mark.CORDONED in changing:
        spec["unschedulable"] = Mark.CORDONED in marks
    if Mark.UNLISTED in changing:
        metadata["labels"] = {keys.NO_LOAD_BALANCERS_LABEL: "eks-spot" if Mark.UNLISTED in marks else None}
    api.patch(_path(name), {"metadata": metadata, "spec": spec}, wire.Present)


def _path(name: str) -> str:
    return f"{KINDS['Node'].path}/{name}"
