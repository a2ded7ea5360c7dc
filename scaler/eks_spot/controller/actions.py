"""What a tick may ask for.

A tick asks again until it sees the result, and its view can lag. So each action carries the condition under which it
is still right, and whoever carries it out checks that against a fresh read. Doing one twice is harmless.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from eks_spot.model.cluster import Mark, Node, Pod
from eks_spot.model.groups import Group

RETRY_SECONDS = 5
"""The same action is not carried out more often than this."""


@dataclass(frozen=True, slots=True)
class ReadGroups:
    pass


@dataclass(frozen=True, slots=True)
class Replan:
    pass


@dataclass(frozen=True, slots=True)
class PublishPriorities:
    text: str


@dataclass(frozen=True, slots=True)
class MarkNode:
    """Gives the node exactly these marks, short of taking over a cordon or annotation that someone else has set."""

    node: str
    marks: frozenset[Mark]


@dataclass(frozen=True, slots=True)
class Resize:
    """Only if the desired capacity is still `expected`, and never to fewer than the instances that the group has."""

    group: str
    expected: int
    desired: int

    def holds_for(self, group: Group) -> bool:
        return group.desired == self.expected and self.desired >= len(group.members)


@dataclass(frozen=True, slots=True)
class Evict:
    """Only if the node is cordoned, and holds no pod that the tick has not seen."""

    pod: str
    uid: str
    node: str
    seen: frozenset[str]

    def target_among(self, node: Node, pods: Sequence[Pod]) -> Pod | None:
        if not node.cordoned or any(pod.uid not in self.seen for pod in pods):
            return None
        return next((pod for pod in pods if pod.uid == self.uid and not pod.terminating and not pod.opt_out), None)


@dataclass(frozen=True, slots=True)
class Terminate:
    """Only if the instance is in service and its node is cordoned and empty; or, with no node, has not joined."""

    group: str
    instance_id: str
    node: str | None

    def is_in_service(self, group: Group) -> bool:
        return any(each.id == self.instance_id and each.state == "InService" for each in group.instances)

    def has_not_joined(self, nodes: Sequence[Node]) -> bool:
        return all(node.instance_id != self.instance_id for node in nodes)

    def is_drained(self, node: Node, pods: Sequence[Pod]) -> bool:
        ours_to_end = (
            node.instance_id == self.instance_id and node.cordoned and not (node.being_deleted or node.opt_out)
        )
        return ours_to_end and all(pod.goes_with_node for pod in pods)


Write = PublishPriorities | MarkNode | Resize | Evict | Terminate
Action = ReadGroups | Replan | Write


class Pacer:
    """Drops the repeats of a write that come too soon."""

    def __init__(self) -> None:
        self._recent: dict[Write, float] = {}

    def due(self, write: Write, now: float) -> bool:
        self._recent = {each: at for each, at in self._recent.items() if now - at < RETRY_SECONDS}
        if write in self._recent:
            return False
        if isinstance(write, PublishPriorities):
            # Going back to the order of a moment ago is a change, not a repeat.
            self._recent = {each: at for each, at in self._recent.items() if not isinstance(each, PublishPriorities)}
        self._recent[write] = now
        return True
