"""All that is outside the scaler's process, and the calls that the scaler makes on it, as writes.py does."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from msgspec.structs import replace

from eks_spot.controller.actions import (
    Action,
    Announce,
    CompleteHook,
    Defer,
    Evict,
    Expel,
    MarkNode,
    PublishPriorities,
    Release,
    Resize,
    Restore,
    Terminate,
    Write,
)
from eks_spot.model.cluster import Cluster
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Group
from eks_spot.model.notices import Notice
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.ranking import priorities_text, static_ranking
from eks_spot.sim.clock import Clock
from eks_spot.sim.cloud import Cloud
from eks_spot.sim.faults import Faults
from eks_spot.sim.kubernetes import Kubernetes
from eks_spot.sim.state_map import StateMap


class World:
    def __init__(self, start: Snapshot, settings: Settings) -> None:
        self.settings, self.prices, self.state_map = settings, start.prices, StateMap(start.state)
        self.clock = Clock(start.now)
        self.kubernetes = Kubernetes(start.cluster, self.clock)
        self.cloud = Cloud(start.groups, self.kubernetes, self.clock, self.usual_type, self.send)
        self.priorities: str | None = priorities_text(static_ranking(start.groups))
        self.pause: str | None = None
        self.queue: list[Notice] | None = []
        """None is no queue. A notice stays on it until the scaler has settled it."""
        self.events: dict[tuple[str, str, float], Announce] = {}
        self.log: list[tuple[float, str]] = []
        self.faults = Faults()
        self.intercept: Callable[[Action], bool] = lambda _: False
        """Sees each action first. If it returns True the action is lost, as when a call fails."""
        self.around_write: Callable[[Write, float], AbstractContextManager[None]] = lambda *_: nullcontext()
        """Entered for each write that is carried out, with the time of the tick that asked for it."""

    def usual_type(self, group: Group) -> str | None:
        """The cheapest where the strategy promises that, and otherwise one of middling price."""
        prices = {
            name: price for name in group.types if (price := self.prices.of_type(name, group.zones[0], group.market))
        }
        by_price = sorted(prices, key=prices.__getitem__) or list(group.types)
        return by_price[0 if group.launches_cheapest else len(by_price) // 2] if by_price else None

    def send(self, notice: Notice) -> None:
        if self.queue is not None:
            self.queue.append(notice)

    def describe_groups(self) -> Sequence[Group]:
        self._call_aws()
        return () if self.faults.aws_lists_nothing else self.cloud.as_it_was(self.faults.aws_stale_seconds())

    def carry_out(self, write: Write) -> None:
        if self.faults.kubernetes_down and not isinstance(write, Resize | CompleteHook):
            raise Unavailable("the API server does not answer")
        cluster = self.kubernetes.cluster()
        match write:
            case PublishPriorities(text):
                self.priorities = text
            case MarkNode(node, marks):
                self.kubernetes.mark(node, marks)
            case Resize() if (group := self._describe(write.group)) and write.holds_for(group):
                self._call_aws()
                self.cloud.resize(write.group, write.desired)
            case Evict() | Release():
                self._depart(write, cluster)
            case Restore() if (pod := cluster.pod_with_uid.get(write.uid)) and write.holds_for(pod):
                self.kubernetes.restore(pod) if pod.owner in cluster.workload_of else self.kubernetes.evict(pod.uid)
            case Expel() if (pod := cluster.pod_with_uid.get(write.uid)) and write.holds_for(pod):
                if not self.kubernetes.evict(pod.uid):
                    self.kubernetes.remove(pod)
                    self.carry_out(write.record_of_bypass("a budget"))
            case Defer() if (pod := cluster.pod_with_uid.get(write.uid)) and write.holds_for(pod):
                self.kubernetes.pods[pod.uid] = replace(pod, scale_up_delay=write.seconds)
            case CompleteHook():
                self._call_aws()
                self.cloud.complete_hook(write.instance_id)
            case Announce():
                self.events.setdefault((write.uid, write.reason, write.at), write)
            case Terminate() if (group := self._describe(write.group)) and write.is_in_service(group):
                if write.lost or _holds_nothing(write, cluster):
                    self._call_aws()
                    self.cloud.terminate(write.instance_id, refill=write.refills)

    def _depart(self, write: Evict | Release, cluster: Cluster) -> None:
        node = cluster.node_named.get(write.node)
        if not (pod := write.target_among(node, cluster.pods_on(node.name)) if node else None):
            return
        if isinstance(write, Release):
            self.kubernetes.release(pod)
            return
        witness = next((each for each in cluster.pods if each.key == write.witness), None)
        if not write.witness or write.is_borne_out_by(witness):
            self.kubernetes.evict(pod.uid)

    def _describe(self, name: str) -> Group | None:
        return next((group for group in self.describe_groups() if group.name == name), None)

    def _call_aws(self) -> None:
        if self.faults.aws_throttles():
            raise Unavailable("Rate exceeded")


def _holds_nothing(terminate: Terminate, cluster: Cluster) -> bool:
    if terminate.node is None:
        return terminate.has_not_joined(cluster.nodes)
    node = cluster.node_named.get(terminate.node)
    return node is not None and terminate.is_drained(node, cluster.pods_on(node.name))
