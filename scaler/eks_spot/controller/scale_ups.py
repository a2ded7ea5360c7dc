"""What it takes to tell a pool's scale-up from a move's launch, and from a launch that never arrives."""

from msgspec.structs import replace

from eks_spot.model.groups import Group
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State

_MOST_KEPT = 1000


def noted(snapshot: Snapshot, settings: Settings) -> State:
    state, now = snapshot.state, snapshot.now

    def wait(group: Group) -> float:
        return settings.with_pool_if_readable(group.settings).scale_up_wait_seconds

    def matters(instance_id: str) -> bool:
        member, node = snapshot.members.get(instance_id), snapshot.cluster.node_of_instance.get(instance_id)
        if member is None:
            return not snapshot.groups
        return (now - node.created_at if node else 0) < wait(member.group)

    own = dict.fromkeys([*state.own_launches, *(state.move.newcomers if state.move else ())])
    growing = (group.name for group in snapshot.groups if wait(group) and snapshot.is_scaling_up(group))
    return replace(
        state,
        own_launches=tuple(filter(matters, own))[-_MOST_KEPT:],
        awaited={name: state.awaited.get(name, now) for name in growing} if snapshot.groups else state.awaited,
    )
