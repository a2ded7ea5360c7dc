"""How a node falls short of what its group's tags promise. One that does is no proof of its launch template."""

from collections.abc import Iterator

from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.groups import Group, Template
from eks_spot.model.resources import RESOURCE_NAMES
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.storage import ATTACHABLE
from eks_spot.scheduling.gates import CORDON

_OF_LEAVING = {keys.AUTOSCALER_DELETION_TAINT, *(taint.key for taint in CORDON)}


def flaw(snapshot: Snapshot, group: Group, instance_id: str, *, grave_only: bool = False) -> str:
    """Words that follow the instance's name, or none. With a flaw that is not grave, it may still do for its pods."""
    cluster, template = snapshot.cluster, group.template
    if not ((node := cluster.node_of_instance.get(instance_id)) and node.ready):
        return "was not Ready"
    if template is None:
        return ""
    found = list(_missing_devices(node, template))
    if not any(pod.ready and not pod.goes_with_node for pod in cluster.pods_on(node.name)):
        found += [*_strange_taints(node, template), *(() if grave_only else _shortfalls(node, template))]
    if not found:
        return ""
    # What all the old nodes share is a fault of the tags, and not of the new version.
    old = (cluster.node_of_instance.get(each.id) for each in group.members if group.has_outgrown(each))
    of_old = [_all_flaws(each, template) for each in old if each and each.ready]
    return next((each for each in found if not (of_old and all(each in flaws for flaws in of_old))), "")


def _all_flaws(node: Node, template: Template) -> set[str]:
    return {*_missing_devices(node, template), *_strange_taints(node, template), *_shortfalls(node, template)}


def _missing_devices(node: Node, template: Template) -> Iterator[str]:
    offered = {keys.GPU: node.allocatable.gpus, **dict(node.extras)}
    for name, promised in ((keys.GPU, template.allocatable.gpus), *template.extras):
        if promised and not offered.get(name) and not name.startswith(ATTACHABLE):
            yield f"offered no {name}"


def _strange_taints(node: Node, template: Template) -> Iterator[str]:
    expected = _OF_LEAVING.union(taint.key for taint in template.taints)
    for taint in node.own_taints:
        if taint.key not in expected and taint.effect != "PreferNoSchedule":
            yield f"still had the taint {taint.key}"


def _shortfalls(node: Node, template: Template) -> Iterator[str]:
    for name, offered, promised in zip(RESOURCE_NAMES, node.allocatable, template.allocatable, strict=True):
        if offered < promised:
            yield f"offered less {name} than its group's tags say"
    for key, value in template.labels.items():
        if node.labels.get(key) != value:
            yield f"lacked the label {key}={value}"
