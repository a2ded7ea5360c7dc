"""Carrying out a tick's writes, each after checking its condition against a fresh read."""

import logging

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.controller.actions import Evict, MarkNode, PublishPriorities, Resize, Terminate, Write
from eks_spot.kube.api import Api, NotFound
from eks_spot.kube.config_maps import publish_priorities
from eks_spot.kube.nodes import evict_pod, get_node, list_nodes, list_pods, mark_node

log = logging.getLogger(__name__)


def carry_out(write: Write, api: Api, auto_scaling: AutoScaling) -> None:
    match write:
        case PublishPriorities(text):
            publish_priorities(api, text)
            log.info("Published new priorities, led by %s", text.splitlines()[1].strip(" -'^$"))
        case MarkNode(node, marks):
            mark_node(api, node, marks)
        case Resize():
            _resize(write, auto_scaling)
        case Evict():
            _evict(write, api)
        case Terminate():
            _terminate(write, api, auto_scaling)


def _resize(resize: Resize, auto_scaling: AutoScaling) -> None:
    group = auto_scaling.group(resize.group)
    if group and group.desired == resize.expected and resize.desired >= len(group.members):
        auto_scaling.set_desired(group.name, resize.desired)
        log.info("Resized %s from %d to %d", group.name, resize.expected, resize.desired)


def _evict(evict: Evict, api: Api) -> None:
    if not get_node(api, evict.node).cordoned:
        return
    pods = {pod.uid: pod for pod in list_pods(api, evict.node)}
    if pods.keys() <= evict.seen and (pod := pods.get(evict.uid)) and not pod.terminating and not pod.opt_out:
        evict_pod(api, pod)


def _terminate(terminate: Terminate, api: Api, auto_scaling: AutoScaling) -> None:
    group = auto_scaling.group(terminate.group)
    in_service = group and any(
        each.id == terminate.instance_id and each.state == "InService" for each in group.instances
    )
    # The node is looked at last, since AWS may have been slow to answer.
    if in_service and _holds_nothing(terminate, api):
        auto_scaling.terminate(terminate.instance_id)
        log.info("Terminated %s (%s) of %s", terminate.instance_id, terminate.node or "never joined", terminate.group)


def _holds_nothing(terminate: Terminate, api: Api) -> bool:
    if terminate.node is None:
        return all(node.instance_id != terminate.instance_id for node in list_nodes(api))
    try:
        node = get_node(api, terminate.node)
    except NotFound:
        return False
    ours_to_end = (
        node.instance_id == terminate.instance_id and node.cordoned and not (node.being_deleted or node.opt_out)
    )
    return ours_to_end and all(pod.goes_with_node for pod in list_pods(api, node.name))
