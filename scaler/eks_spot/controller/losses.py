"""The record of nodes that AWS is about to take away, from their notices to their end."""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from eks_spot.controller import dropped_groups
from eks_spot.controller.actions import Announce
from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.durations import duration_text
from eks_spot.model.notices import HOOKED, Cause, Notice
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Loss, State

_SURPLUS_SECONDS = 900
_NEAR_SECONDS = 900
_UNDATED_SECONDS = 24 * 3600
_MOST_KEPT = 600
_WORDS = {
    Cause.MAINTENANCE: "AWS has scheduled maintenance",
    Cause.HOOK: "its group is terminating it",
    Cause.RECLAIM: "AWS is taking it back",
    Cause.STOPPED: "its instance has been stopped",
    Cause.TERMINATED: "its instance has been terminated",
}
"""A later cause overrides an earlier one."""


def noted(snapshot: Snapshot, notices: Sequence[Notice]) -> State:
    """The notices are about the groups' instances. Any may come twice."""
    state = snapshot.state
    losses = {loss.instance_id: loss for loss in state.losses}
    called_off = {each: at for each, at in state.called_off.items() if snapshot.now - at < _NEAR_SECONDS}
    for notice in sorted([*_unannounced(snapshot), *notices], key=lambda notice: notice.at):
        known = losses.get(notice.instance_id)
        if notice.cause is Cause.CALLED_OFF:
            called_off[notice.instance_id] = notice.at
            if known and known.cause is Cause.MAINTENANCE:
                del losses[notice.instance_id]
        elif notice.cause is Cause.MAINTENANCE and notice.at <= called_off.get(notice.instance_id, 0):
            continue
        elif notice.cause in _WORDS and known:
            losses[notice.instance_id] = _revised(known, notice)
        elif notice.cause in _WORDS and (new := _new(notice, snapshot)):
            losses[notice.instance_id] = new
    current = (each for loss in losses.values() if (each := _followed(loss, snapshot)))
    return replace(state, losses=tuple(sorted(current, key=_most_urgent_first)[:_MOST_KEPT]), called_off=called_off)


def doomed_nodes(snapshot: Snapshot) -> Iterator[tuple[Loss, Node]]:
    """The most urgent first."""
    for loss in snapshot.state.losses:
        if loss.ended_at is None and (node := snapshot.cluster.node_of_instance.get(loss.instance_id)):
            yield loss, node


def pressing(snapshot: Snapshot) -> str:
    """Why voluntary work must wait. Pods that sit out the days before a maintenance do not hold it up."""
    for loss, node in doomed_nodes(snapshot):
        near = min(snapshot.now - loss.noticed_at, (loss.deadline or math.inf) - snapshot.now) < _NEAR_SECONDS
        if near and snapshot.cluster.pods_to_rehome(node.name):
            return f"{node.name} is being drained, as {why(loss)}"
    return ""


def why(loss: Loss) -> str:
    return _WORDS[loss.cause]


def announcement(loss: Loss) -> Announce:
    left = round((loss.deadline or 0) - loss.noticed_at)
    message = f"Draining {loss.node}: {why(loss)}" + (f", with {duration_text(left)} left" if left > 0 else "")
    return Announce("Node", loss.node, loss.node, "Interrupted", message, loss.noticed_at, warning=True)


def _unannounced(snapshot: Snapshot) -> Iterator[Notice]:
    """The hook's event may have outlived the queue's retention, or be yet to come. Its deadline is then not known."""
    for group, instance in snapshot.members.values():
        if (instance.state == HOOKED and group.pool) or dropped_groups.goes_with(group, instance):
            yield Notice(Cause.HOOK, instance.id, snapshot.now)


def _new(notice: Notice, snapshot: Snapshot) -> Loss | None:
    group, instance = snapshot.members[notice.instance_id]
    node = snapshot.cluster.node_of_instance.get(notice.instance_id)
    if node and keys.SYSTEM_LABEL in node.labels:
        return None
    leaving = notice.cause is Cause.HOOK or not instance.counts or instance.id in snapshot.state.terminations
    # The groups are read seldom, so the end of a node that the autoscaler removes is often heard of first.
    leaving |= notice.cause is Cause.TERMINATED and node is not None and node.being_deleted
    # An empty node of a dropped group is open, and would draw the pods that leave the others.
    needs_nothing = not node or (snapshot.cluster.is_empty(node.name) and not dropped_groups.is_dropped(group))
    # Most such notices are the echo of an ordinary removal. An instance in Standby is in its owner's hands.
    if (leaving and needs_nothing) or "Standby" in instance.state:
        return None
    return Loss(
        instance_id=instance.id,
        node=node.name if node else "",
        cause=notice.cause,
        noticed_at=snapshot.now,
        deadline=notice.deadline,
    )


def _revised(loss: Loss, notice: Notice) -> Loss:
    if loss.cause is notice.cause is Cause.MAINTENANCE:
        return replace(loss, deadline=notice.deadline)
    deadline = min(filter(None, (loss.deadline, notice.deadline)), default=None)
    return replace(loss, cause=max(loss.cause, notice.cause, key=list(_WORDS).index), deadline=deadline)


def _followed(loss: Loss, snapshot: Snapshot) -> Loss | None:
    now, cluster = snapshot.now, snapshot.cluster
    node, member = cluster.node_of_instance.get(loss.instance_id), snapshot.members.get(loss.instance_id)
    if loss.ended_at is not None:
        return loss if now - loss.ended_at < _SURPLUS_SECONDS else None
    if now > (loss.deadline + _NEAR_SECONDS if loss.deadline else loss.noticed_at + _UNDATED_SECONDS):
        return None  # it has not gone after all, and must not stay cordoned
    if member and dropped_groups.is_called_off(loss, *member):
        return None
    holds_pods = node is not None and any(pod.holds_its_node for pod in cluster.pods_on(node.name))
    running = member is not None and (member.instance.counts or member.instance.state == HOOKED)
    if snapshot.groups and not (running or holds_pods):
        return replace(loss, ended_at=now)
    if node is None:
        return loss
    return replace(
        loss,
        node=node.name,
        emptied_at=None if holds_pods else loss.emptied_at or now,
        vacated_at=loss.vacated_at or now if cluster.is_empty(node.name) else None,
    )


def _most_urgent_first(loss: Loss) -> tuple[bool, float, str]:
    return loss.ended_at is not None, loss.deadline or math.inf, loss.instance_id
