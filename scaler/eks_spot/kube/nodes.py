"""Fresh reads of a node and its pods, and the writes that drain it."""

from typing import Any

from eks_spot.kube import wire
from eks_spot.kube.api import Api
from eks_spot.kube.objects import KINDS, marks_of, read_node, read_pod
from eks_spot.model import keys
from eks_spot.model.cluster import Mark, Node, Pod


class _NodeToMark(wire.Object, kw_only=True):
    spec: dict[str, Any]
    """Whole, since a patch replaces the list of taints, and others' taints must come through unchanged."""


def get_node(api: Api, name: str) -> Node:
    return read_node(api.get(_path(name), wire.Node))


def list_nodes(api: Api) -> list[Node]:
    return [read_node(item) for items, _ in api.pages(KINDS["Node"].path, wire.Node) for item in items]


def list_pods(api: Api, node: str) -> list[Pod]:
    pages = api.pages(KINDS["Pod"].path, wire.Pod, fields=f"spec.nodeName={node}")
    return [pod for items, _ in pages for item in items if (pod := read_pod(item))]


def mark_node(api: Api, name: str, wanted: frozenset[Mark]) -> None:
    node = api.get(_path(name), _NodeToMark)
    present, marks = marks_of(node.metadata.annotations), set(wanted)
    if node.spec.get("unschedulable") and Mark.CORDONED not in present:
        marks.discard(Mark.CORDONED)
    if node.metadata.annotations.get(keys.SCALE_DOWN_DISABLED) == "true" and Mark.HELD not in present:
        marks.discard(Mark.HELD)
    changing = marks ^ present
    annotations: dict[str, str | None] = {keys.MARKS: ",".join(sorted(marks)) or None}
    spec: dict[str, Any] = {}
    if Mark.HELD in changing:
        annotations[keys.SCALE_DOWN_DISABLED] = "true" if Mark.HELD in marks else None
    if Mark.CORDONED in changing:
        others = [taint for taint in node.spec.get("taints", []) if taint["key"] != keys.DRAINING_TAINT]
        ours = [{"key": keys.DRAINING_TAINT, "effect": "NoSchedule"}] if Mark.CORDONED in marks else []
        spec = {"unschedulable": bool(ours), "taints": others + ours}
    if changing:
        metadata = {"resourceVersion": node.metadata.resource_version, "annotations": annotations}
        api.patch(_path(name), {"metadata": metadata, "spec": spec}, wire.Present)


def evict_pod(api: Api, pod: Pod) -> None:
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": pod.namespace, "name": pod.name},
        # A StatefulSet's replacement has the same name.
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    api.create(f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/eviction", eviction, wire.Present)


def _path(name: str) -> str:
    return f"{KINDS['Node'].path}/{name}"
