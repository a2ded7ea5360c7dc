"""Drives the real tick against the simulated world, jumping between wake times."""

from collections.abc import Callable

from eks_spot.controller import View, tick
from eks_spot.controller.actions import (
    Action,
    Announce,
    Evict,
    MarkNode,
    Pacer,
    PublishPriorities,
    ReadGroups,
    Release,
    Replan,
    Resize,
    Restore,
    Terminate,
)
from eks_spot.model.cluster import Cluster
from eks_spot.model.groups import Group
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.planner import Advice, advise
from eks_spot.ranking import priorities_text, static_ranking
from eks_spot.sim.autoscaler import Autoscaler
from eks_spot.sim.clock import Clock
from eks_spot.sim.cloud import Cloud
from eks_spot.sim.kubernetes import Kubernetes

_SCAN_SECONDS = 10
_ACTION_SECONDS = 0.25


class Simulation:
    def __init__(self, start: Snapshot, settings: Settings) -> None:
        self.settings, self.prices, self.stored_state = settings, start.prices, start.state.dump()
        self.clock = Clock(start.now)
        self.kubernetes = Kubernetes(start.cluster, self.clock)
        self.cloud = Cloud(start.groups, self.kubernetes, self.clock, self._usual_type)
        self.autoscaler = Autoscaler()
        self.priorities: str | None = priorities_text(static_ranking(start.groups))
        self.pause: str | None = None
        self.events: dict[tuple[str, str, float], Announce] = {}
        self.log: list[tuple[float, str]] = []
        self.intercept: Callable[[Action], bool] = lambda _: False
        """Sees each action first. If it returns True the action is lost, as when a call fails."""
        self._next_scan = start.now
        self.restart_scaler()

    def restart_scaler(self) -> None:
        """Only the stored state survives."""
        self._advice: Advice | None = None
        self._pacer = Pacer()
        self._read_groups()

    def snapshot(self) -> Snapshot:
        """The truth, where the scaler's view of the groups may lag."""
        return Snapshot(
            now=self.clock.now,
            cluster=self.kubernetes.cluster(),
            groups=list(self.cloud.groups.values()),
            prices=self.prices,
            state=State.load(self.stored_state),
        )

    @property
    def cost(self) -> float:
        snapshot = self.snapshot()
        return sum(snapshot.price_of(instance_id) or 0 for instance_id in snapshot.members)

    def run(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        end = self.clock.now + seconds
        while self.clock.now < end and not until():
            self.cloud.reconcile()
            self.kubernetes.reconcile()
            wake_at = self._tick()
            if self.clock.now >= self._next_scan:
                self._scan()
            self.clock.advance(min(end, wake_at, self._next_scan))

    def _tick(self) -> float:
        now = self.clock.now
        view = View(
            cluster=self.kubernetes.cluster(),
            groups=self._groups,
            groups_read_at=self._groups_read_at,
            prices=self.prices,
            priorities=self.priorities,
            advice=self._advice,
            pause=self.pause,
        )
        step = tick(view, State.load(self.stored_state), now, self.settings)
        self.stored_state = step.state.dump()
        if step.status and step.status != (self.log[-1][1] if self.log else ""):
            self.log.append((now, step.status))
        due = [each for each in step.actions if isinstance(each, ReadGroups | Replan) or self._pacer.due(each, now)]
        done = False
        for action in due:
            if not self.intercept(action):
                self._carry_out(action)
                done = True
        return now + _ACTION_SECONDS if done else step.wake_at

    def _carry_out(self, action: Action) -> None:
        truth = self.snapshot()
        cluster = truth.cluster
        match action:
            case Replan():
                self._advice = advise(truth, self.settings)
            case PublishPriorities(text):
                self.priorities = text
            case MarkNode(node, marks):
                self.kubernetes.mark(node, marks)
            case Resize() if action.holds_for(truth.group_named[action.group]):
                self.cloud.resize(action.group, action.desired)
            case Evict() | Release():
                self._depart(action, cluster)
            case Restore() if (pod := cluster.pod_with_uid.get(action.uid)) and action.holds_for(pod):
                self.kubernetes.evict(pod.uid) if action.orphaned else self.kubernetes.restore(pod)
            case Announce():
                self.events.setdefault((action.uid, action.reason, action.at), action)
            case Terminate() if action.is_in_service(truth.group_named[action.group]) and _holds_nothing(
                action, cluster
            ):
                self.cloud.terminate(action.instance_id)
        if isinstance(action, ReadGroups | Resize | Terminate):
            self._read_groups()

    def _depart(self, action: Evict | Release, cluster: Cluster) -> None:
        node = cluster.node_named.get(action.node)
        if not (pod := action.target_among(node, cluster.pods_on(node.name)) if node else None):
            return
        if isinstance(action, Release):
            self.kubernetes.release(pod)
            return
        witness = next((each for each in cluster.pods if each.key == action.witness), None)
        if not action.witness or action.is_borne_out_by(witness):
            self.kubernetes.evict(pod.uid)

    def _read_groups(self) -> None:
        self._groups, self._groups_read_at = list(self.cloud.groups.values()), self.clock.now

    def _scan(self) -> None:
        snapshot = self.snapshot()
        if scale_up := self.autoscaler.scale_up(snapshot, self.priorities):
            self.cloud.resize(scale_up.group.name, scale_up.group.desired + scale_up.nodes)
        for node in self.autoscaler.unneeded(snapshot):
            self.cloud.terminate(node.instance_id)
        self._next_scan = self.clock.now + _SCAN_SECONDS

    def _usual_type(self, group: Group) -> str | None:
        """The cheapest where the strategy promises that, and otherwise one of middling price."""
        prices = {
            name: price for name in group.types if (price := self.prices.of_type(name, group.zones[0], group.market))
        }
        by_price = sorted(prices, key=prices.__getitem__) or list(group.types)
        return by_price[0 if group.launches_cheapest else len(by_price) // 2] if by_price else None


def _holds_nothing(terminate: Terminate, cluster: Cluster) -> bool:
    if terminate.node is None:
        return terminate.has_not_joined(cluster.nodes)
    node = cluster.node_named.get(terminate.node)
    return node is not None and terminate.is_drained(node, cluster.pods_on(node.name))
