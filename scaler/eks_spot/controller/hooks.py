"""Letting a termination go on, once our hook has no more reason to hold it."""

from collections.abc import Sequence

from msgspec.structs import replace

from eks_spot.controller.actions import CompleteHook
from eks_spot.controller.evacuation import Evacuation
from eks_spot.model.notices import HOOKED, Cause, Notice
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State

# An instance that still waits then may be held by someone else's hook.
_RETRY_SECONDS = 30
_MOST_KEPT = 1000


def completed(
    snapshot: Snapshot, notices: Sequence[Notice], evacuation: Evacuation
) -> tuple[State, list[CompleteHook]]:
    now, members, cluster = snapshot.now, snapshot.members, snapshot.cluster
    told = (notice.instance_id for notice in notices if notice.cause is Cause.HOOK)
    seen = (instance.id for group, instance in members.values() if instance.state == HOOKED and group.pool)
    hooks, writes = dict[str, float](), []
    for instance_id, next_try in {**dict.fromkeys([*told, *seen], 0.0), **snapshot.state.hooks}.items():
        member, loss = members.get(instance_id), snapshot.doomed.get(instance_id)
        if member is None or (0 < next_try <= now and member.instance.state != HOOKED):
            continue
        node = cluster.node_of_instance.get(instance_id)
        done = evacuation.is_done_with(loss) if loss else node is None or cluster.is_empty(node.name)
        if done and next_try <= now:
            writes.append(CompleteHook(member.group.name, instance_id))
            next_try = now + _RETRY_SECONDS
        if len(hooks) < _MOST_KEPT:
            hooks[instance_id] = next_try
    return replace(snapshot.state, hooks=hooks), [write for write in writes if write.instance_id in hooks]
