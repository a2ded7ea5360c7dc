"""What a tick may ask for.

A tick asks again until it sees the result, and its view can lag. So each action carries the condition under which it
is still right, and whoever carries it out checks that against a fresh read. Doing one twice is harmless,
but for a termination, which terminations.py guards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from eks_spot.model.cluster import Mark, Node
from eks_spot.model.groups import Group
from eks_spot.model.pods import Plea, Pod

RETRY_SECONDS = 5
"""The same action is not carried out more often than this."""


class Outcome(StrEnum):
    DONE = "done"
    SKIPPED = "skipped"
    """Its condition no longer held."""
    FAILED = "failed"
    BYPASSED = "bypassed"
    """A pod was deleted after its eviction had been refused."""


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
class _Departure:
    """Only if the node is cordoned and holds no pod that the tick has not seen, and the pod has made no new plea."""

    pod: str
    uid: str
    node: str
    seen: frozenset[str]
    pleas: tuple[Plea, ...] = ()
    involuntary: bool = field(default=False, kw_only=True)
    """AWS is about to take the node, so a pause does not stop it."""

    def target_among(self, node: Node, pods: Sequence[Pod]) -> Pod | None:
        if not node.cordoned or node.opt_out or any(pod.uid not in self.seen for pod in pods):
            return None
        return next(
            (pod for pod in pods if (pod.uid, pod.pleas) == (self.uid, self.pleas) and not pod.terminating), None
        )


@dataclass(frozen=True, slots=True)
class Evict(_Departure):
    witness: str = ""
    """Another replica, which must still be ready."""
    unready: bool = False
    """The pod was let go because it served nobody, so that must still be so."""

    def target_among(self, node: Node, pods: Sequence[Pod]) -> Pod | None:
        pod = _Departure.target_among(self, node, pods)
        return None if pod and pod.ready and self.unready else pod

    @staticmethod
    def is_borne_out_by(witness: Pod | None) -> bool:
        return witness is not None and witness.serves


@dataclass(frozen=True, slots=True)
class Release(_Departure):
    """Takes a single replica from its ReplicaSet, which then makes a successor."""


@dataclass(frozen=True, slots=True)
class Expel:
    """For a pod whose time on a doomed node is up: evicts it and, if that is refused, deletes it."""

    pod: str
    uid: str
    why: str

    def holds_for(self, pod: Pod) -> bool:
        return pod.uid == self.uid and not pod.terminating

    def record_of_bypass(self, refusal: str) -> "Announce":
        message = f"Its eviction was refused, and {self.why}. The refusal: {refusal}"
        return Announce("Pod", self.pod, self.uid, "BudgetBypassed", message, 0, warning=True)


@dataclass(frozen=True, slots=True)
class Defer:
    """Tells the autoscaler to buy nothing for a pending pod until it is this old. Only if it is still pending."""

    pod: str
    uid: str
    seconds: int

    def holds_for(self, pod: Pod) -> bool:
        return pod.uid == self.uid and not pod.node and pod.scale_up_delay < self.seconds


@dataclass(frozen=True, slots=True)
class CompleteHook:
    group: str
    instance_id: str


@dataclass(frozen=True, slots=True)
class Restore:
    """Gives a released pod back to its ReplicaSet or, if that has gone, evicts it. Only if it is still released."""

    pod: str
    uid: str

    def holds_for(self, pod: Pod) -> bool:
        return pod.uid == self.uid and pod.still_released


@dataclass(frozen=True, slots=True)
class Announce:
    """A Kubernetes event. One with the same subject, reason and time is only recorded once."""

    kind: str
    name: str
    """With its namespace, for a pod."""
    uid: str
    reason: str
    message: str
    at: float
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Terminate:
    """Only if the instance is in service and its node is cordoned and empty; or, with no node, has not joined."""

    group: str
    instance_id: str
    node: str | None
    lost: bool = False
    """AWS is ending it in any case, and its pods have been told to stop. So its node is not looked at."""
    refills: bool = False
    """The desired capacity stays, as it must in a group at its minimum."""

    def is_in_service(self, group: Group) -> bool:
        return any(each.id == self.instance_id and each.state == "InService" for each in group.instances)

    def has_not_joined(self, nodes: Sequence[Node]) -> bool:
        return all(node.instance_id != self.instance_id for node in nodes)

    def is_drained(self, node: Node, pods: Sequence[Pod]) -> bool:
        ours_to_end = (
            node.instance_id == self.instance_id and node.cordoned and not (node.being_deleted or node.opt_out)
        )
        return ours_to_end and all(pod.goes_with_node for pod in pods)


_OnPod = Evict | Release | Restore | Expel | Defer
Write = PublishPriorities | MarkNode | Resize | Terminate | CompleteHook | Announce | _OnPod
Action = ReadGroups | Replan | Write


class Pacer:
    """Drops the repeats of a write that come too soon."""

    def __init__(self) -> None:
        self._latest: dict[object, tuple[Write, float]] = {}
        """The oldest first."""

    def due(self, write: Write, now: float) -> bool:
        latest, subject = self._latest, subject_of(write)
        while latest and now - latest[oldest := next(iter(latest))][1] >= RETRY_SECONDS:
            del latest[oldest]
        if subject in latest and latest[subject][0] == write:
            return False
        latest.pop(subject, None)
        latest[subject] = write, now
        return True


def subject_of(write: Write) -> object:
    """Going back to the priorities or the marks of a moment ago is a change, not a repeat."""
    match write:
        case MarkNode(node):
            return node
        case PublishPriorities():
            return None
        case Defer():
            return Defer, write.uid
    return write
