"""Groups that Pulumi is deleting. Its provider sets every size to 0, and then lifts the instances' protection.

Nothing tells which other groups the same update will delete, until their turn comes.
"""

from eks_spot.model.groups import Group, Instance
from eks_spot.model.notices import Cause
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Loss

# A tenth of the hook's time. A pool's groups are deleted side by side, but only so many at once.
_SIBLING_SECONDS = 30
# While AWS does not answer. Room that may not last is better than a deadline that forces every pod at once.
_LONGEST_SECONDS = 90


def is_dropped(group: Group) -> bool:
    return bool(group.pool) and group.max_size == 0


def goes_with(group: Group, instance: Instance) -> bool:
    """Auto Scaling is ending it, or is about to."""
    return is_dropped(group) and not (instance.protected and instance.counts)


def is_called_off(loss: Loss, group: Group, instance: Instance) -> bool:
    """The group was put back before Auto Scaling acted, so no hook has given a deadline."""
    return loss.cause is Cause.HOOK and loss.deadline is None and instance.counts and not goes_with(group, instance)


def must_wait(loss: Loss, snapshot: Snapshot, groups_read_at: float) -> bool:
    """Whether it is too soon to tell what room will last. A read from before the termination says nothing."""
    if loss.cause is not Cause.HOOK or snapshot.now - loss.noticed_at > _LONGEST_SECONDS:
        return False
    group, instance = snapshot.members[loss.instance_id]
    return instance.counts or (is_dropped(group) and groups_read_at - loss.noticed_at < _SIBLING_SECONDS)


def may_follow(group: Group, first: Group) -> bool:
    """Either a shape is being dropped, or the whole pool."""
    return is_dropped(first) and group.pool == first.pool
