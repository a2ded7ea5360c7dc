"""Carrying out a tick's writes, each after checking its condition against a fresh read."""

import logging

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.controller.actions import (
    Announce,
    Evict,
    MarkNode,
    PublishPriorities,
    Release,
    Resize,
    Restore,
    Terminate,
    Write,
)
from eks_spot.kube.api import Api, NotFound
from eks_spot.kube.events import record_event
from eks_spot.kube.nodes import get_node, list_nodes, mark_node
from eks_spot.kube.pause import is_paused
from eks_spot.kube.pod_calls import evict_pod, get_pod, list_pods, release_pod
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.released_pods import give_back
from eks_spot.model.pods import Pod

log = logging.getLogger(__name__)


def carry_out(write: Write, api: Api, auto_scaling: AutoScaling, priority_map: PriorityMap) -> None:
    match write:
        case PublishPriorities(text):
            priority_map.publish(text)
            log.info("Published new priorities, led by %s", text.splitlines()[1].strip(" -'^$"))
        case MarkNode(node, marks):
            mark_node(api, node, marks)
        case Resize():
            _resize(write, auto_scaling)
        case Evict():
            _evict(write, api)
        case Release():
            if pod := _free_to_go(write, api):
                release_pod(api, pod)
        case Restore():
            _restore(write, api)
        case Announce():
            record_event(api, write)
        case Terminate():
            _terminate(write, api, auto_scaling)


def _resize(resize: Resize, auto_scaling: AutoScaling) -> None:
    group = auto_scaling.group(resize.group)
    if group and resize.holds_for(group):
        auto_scaling.set_desired(group.name, resize.desired)
        log.info("Resized %s from %d to %d", group.name, resize.expected, resize.desired)


def _free_to_go(departure: Evict | Release, api: Api) -> Pod | None:
    pod = departure.target_among(get_node(api, departure.node), list_pods(api, departure.node))
    # The watch may have yet to deliver a pause.
    return pod if pod and not is_paused(api) else None


def _evict(evict: Evict, api: Api) -> None:
    pod = _free_to_go(evict, api)
    if pod and (not evict.witness or evict.is_borne_out_by(get_pod(api, evict.witness))):
        evict_pod(api, pod)


def _restore(write: Restore, api: Api) -> None:
    if (pod := get_pod(api, write.pod)) and write.holds_for(pod):
        give_back(api, pod)


def _terminate(terminate: Terminate, api: Api, auto_scaling: AutoScaling) -> None:
    group = auto_scaling.group(terminate.group)
    # The node is looked at last, since AWS may have been slow to answer.
    if group and terminate.is_in_service(group) and _holds_nothing(terminate, api):
        auto_scaling.terminate(terminate.instance_id)
        log.info("Terminated %s (%s) of %s", terminate.instance_id, terminate.node or "never joined", terminate.group)


def _holds_nothing(terminate: Terminate, api: Api) -> bool:
    if terminate.node is None:
        return terminate.has_not_joined(list_nodes(api))
    try:
        node = get_node(api, terminate.node)
    except NotFound:
        return False
    return terminate.is_drained(node, list_pods(api, node.name))
