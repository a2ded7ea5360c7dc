"""Carrying out a tick's writes, each after checking its condition against a fresh read."""

import logging
from contextlib import suppress

from eks_spot.aws.auto_scaling import AutoScaling
from eks_spot.controller.actions import (
    Announce,
    CompleteHook,
    Defer,
    Evict,
    Expel,
    MarkNode,
    Outcome,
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
from eks_spot.kube.pod_calls import delay_scale_up, delete_pod, evict_pod, get_pod, list_pods, release_pod
from eks_spot.kube.priority_map import PriorityMap
from eks_spot.kube.released_pods import give_back
from eks_spot.model.errors import Conflict, Unavailable

log = logging.getLogger(__name__)


def carry_out(write: Write, api: Api, auto_scaling: AutoScaling, priority_map: PriorityMap) -> Outcome:
    match write:
        case PublishPriorities(text):
            priority_map.publish(text)
            log.info("Published new priorities, led by %s", text.splitlines()[1].strip(" -'^$"))
        case MarkNode(node, marks):
            mark_node(api, node, marks)
        case Resize():
            return _resize(write, auto_scaling)
        case Evict() | Release():
            return _depart(write, api)
        case Expel():
            return _expel(write, api)
        case Restore() | Defer():
            if not ((pod := get_pod(api, write.pod)) and write.holds_for(pod)):
                return Outcome.SKIPPED
            give_back(api, pod) if isinstance(write, Restore) else delay_scale_up(api, pod, write.seconds)
        case Announce():
            record_event(api, write)
        case Terminate():
            return _terminate(write, api, auto_scaling)
        case CompleteHook(group, instance_id):
            auto_scaling.complete_hook(group, instance_id)
            log.info("Let the termination of %s go on", instance_id)
    return Outcome.DONE


def _resize(resize: Resize, auto_scaling: AutoScaling) -> Outcome:
    if not ((group := auto_scaling.group(resize.group)) and resize.holds_for(group)):
        return Outcome.SKIPPED
    auto_scaling.set_desired(group.name, resize.desired)
    log.info("Resized %s from %d to %d", group.name, resize.expected, resize.desired)
    return Outcome.DONE


def _depart(write: Evict | Release, api: Api) -> Outcome:
    pod = write.target_among(get_node(api, write.node), list_pods(api, write.node))
    # The watch may have yet to deliver a pause.
    if pod is None or (not write.involuntary and is_paused(api)):
        return Outcome.SKIPPED
    if isinstance(write, Release):
        release_pod(api, pod)
    elif not write.witness or write.is_borne_out_by(get_pod(api, write.witness)):
        evict_pod(api, pod)
    else:
        return Outcome.SKIPPED
    return Outcome.DONE


def _expel(expel: Expel, api: Api) -> Outcome:
    if not ((pod := get_pod(api, expel.pod)) and expel.holds_for(pod)):
        return Outcome.SKIPPED
    try:
        evict_pod(api, pod)
    except (NotFound, Conflict):
        return Outcome.SKIPPED
    except Unavailable as refusal:  # by a budget, by two of them, or by an admission webhook
        delete_pod(api, pod)
        record = expel.record_of_bypass(str(refusal))
        log.warning("Deleted %s: %s", pod.key, record.message)
        with suppress(Unavailable):
            record_event(api, record)
        return Outcome.BYPASSED
    return Outcome.DONE


def _terminate(terminate: Terminate, api: Api, auto_scaling: AutoScaling) -> Outcome:
    group = auto_scaling.group(terminate.group)
    # The node is looked at last, since AWS may have been slow to answer.
    if not (group and terminate.is_in_service(group) and (terminate.lost or _holds_nothing(terminate, api))):
        return Outcome.SKIPPED
    auto_scaling.terminate(terminate.instance_id, refill=terminate.refills)
    log.info("Terminated %s (%s) of %s", terminate.instance_id, terminate.node or "never joined", terminate.group)
    return Outcome.DONE


def _holds_nothing(terminate: Terminate, api: Api) -> bool:
    if terminate.node is None:
        return terminate.has_not_joined(list_nodes(api))
    try:
        node = get_node(api, terminate.node)
    except NotFound:
        return False
    return terminate.is_drained(node, list_pods(api, node.name))
