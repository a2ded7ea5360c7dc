"""Terminating an instance once, although Auto Scaling's reads may not show that it has been."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from eks_spot.controller.actions import Action, MarkNode, Terminate
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State

# How stale a read is taken to be at worst. AWS documents no bound.
_DOUBT_SECONDS = 30


def keeping_minimums(ends: Iterable[Terminate], snapshot: Snapshot) -> Iterator[Terminate]:
    """AWS refuses a decrement at a group's minimum, so those that would pass it have their group refill."""
    decrements = Counter[str]()
    for end in ends:
        group = snapshot.group_named[end.group]
        refills = group.desired - decrements[group.name] <= group.min_size
        # The capacity that was read may show an earlier call already.
        decrements[group.name] += not refills and end.instance_id not in snapshot.state.terminations
        yield dataclasses.replace(end, refills=refills)


def guarded(
    actions: Sequence[Action], snapshot: Snapshot, state: State, groups_read_at: float
) -> tuple[State, list[Action]]:
    """Notes each termination ahead of its call. Until it is known to have failed, its node is left as it is."""
    now, nodes = snapshot.now, snapshot.cluster.node_of_instance
    in_doubt = {each: at for each, at in state.terminations.items() if groups_read_at - at <= _DOUBT_SECONDS}
    # By the clock, since marks must be lifted even while AWS does not answer.
    dying = {nodes[each].name for each, at in in_doubt.items() if each in nodes and now - at <= _DOUBT_SECONDS}
    safe = [
        action
        for action in actions
        if not (isinstance(action, Terminate) and action.instance_id in in_doubt)
        and not (isinstance(action, MarkNode) and action.node in dying)
    ]
    asked = {action.instance_id: now for action in safe if isinstance(action, Terminate)}
    return replace(state, terminations=in_doubt | asked), safe
