"""The nodes as they would stand after the moves planned so far."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from msgspec.structs import replace

from eks_spot.model.cluster import Node
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod, PodClass
from eks_spot.model.resources import Resources
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.blockers import Blockers
from eks_spot.planner.records import Kept, Move, Reason
from eks_spot.planner.routes import movers_of, open_nodes
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import hardest_first, pack


@dataclass(slots=True)
class Removable:
    name: str
    group: Group
    price: float
    pods: list[Pod] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Offer:
    """A group that a move may launch from."""

    group: Group
    host: Host
    price: float


class Fleet:
    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        self.snapshot, self.settings = snapshot, settings
        self.layout = Layout(snapshot.cluster, snapshot.groups)
        self.offers = {
            group.name: Offer(group, host, price)
            for group in sorted(snapshot.groups, key=lambda group: group.name)
            if can_launch(snapshot, group)
            and (group.is_protected or settings.launches_unprotected)
            and (host := self.layout.launchable.get(group.name))
            and (price := snapshot.launch_price(group))
        }
        self.removable: dict[str, Removable] = {}
        self.blocked: list[Kept] = []
        self.held_by_jobs: dict[str, Removable] = {}
        self.idle: dict[str, float] = {}
        """The prices of nodes on their way out: empty or nearly so, or left by a move that will be tried again."""
        self.cost, self.unpriced = 0.0, 0
        hosts = (*self.layout.hosts.values(), *self.layout.launchable.values())
        self.has_soft_taints = any(host.gate.discouragements(PodClass(Resources())) for host in hosts)
        self._open = set(open_nodes(snapshot, ()))
        self._prices: dict[str, float] = {}
        self._blockers = Blockers(snapshot, settings)
        for node in sorted(snapshot.cluster.nodes, key=lambda node: node.name):
            if node.instance_id in snapshot.members:
                self._take_in(node)
        self._seat_pending_pods()
        self._sizes = Counter({group.name: group.desired for group in snapshot.groups})
        self._pool_sizes: Counter[str] = Counter()
        for group in snapshot.groups:
            self._pool_sizes[group.pool] += group.desired
        self._taken_names = set(snapshot.cluster.node_named)
        self._going_rates: dict[PodClass, float] = {}

    def going_rate(self, pod: PodClass) -> float:
        """Its share of the price of the new node that suits it best. Zero if none would take it."""
        if pod not in self._going_rates:
            offers = (offer for offer in self.offers.values() if offer.host.takes(pod))
            self._going_rates[pod] = min(
                (each.price * pod.requests.share_of(each.host.free) for each in offers), default=0
            )
        return self._going_rates[pod]

    def can_add(self, group: Group, added: Sequence[Group]) -> bool:
        """New nodes come before the old ones go, so the limits must hold for both together."""
        in_group = self._sizes[group.name] + sum(other is group for other in added)
        in_pool = self._pool_sizes[group.pool] + sum(other.pool == group.pool for other in added)
        return in_group < group.max_size and (group.pool_max_nodes is None or in_pool < group.pool_max_nodes)

    def can_remove(self, nodes: Sequence[Removable]) -> bool:
        removed = Counter(node.group.name for node in nodes)
        return all(self._sizes[node.group.name] - removed[node.group.name] >= node.group.min_size for node in nodes)

    def new_names(self) -> Iterator[str]:
        return (name for number in count(1) if (name := f"new-{number}") not in self._taken_names)

    def movers_on(self, sources: Sequence[Removable]) -> list[Mover]:
        return hardest_first(
            mover
            for node in sources
            for mover in movers_of(self.layout, node.pods, self.snapshot, self.settings.with_pool(node.group.settings))
        )

    def destinations(self, sources: Sequence[str]) -> list[str]:
        """Best value first, as those are the likeliest to stay. Names decide last: a plan's are not the real ones."""

        def appeal(name: str) -> tuple[object, ...]:
            host = self.layout.hosts[name]
            return name in self.idle, self._prices.get(name, 0) / max(host.allocatable.size, 0.001), host.free, name

        return sorted(self._open.difference(sources), key=appeal)

    def homes_for(self, move: Move) -> list[str]:
        return [*self.destinations(move.remove), *(new.name for new in move.launch)]

    def set_aside(self, names: Iterable[str]) -> None:
        """No pod is planned onto these."""
        self._open.difference_update(names)

    def true_cost_after(self, move: Move) -> float:
        """An idle node's room is not free: a pod that lands there keeps it from being removed."""
        return move.cost_after + sum(self.idle.get(home, 0) for home in set(move.pods.values()))

    def is_worth_it(self, move: Move) -> bool:
        return self.settings.worth_it(move.cost, self.true_cost_after(move))

    def carry_out(self, move: Move) -> None:
        for new in move.launch:
            offer = self.offers[new.group]
            self.layout.add(offer.host.named(new.name))
            self.removable[new.name], self._prices[new.name] = Removable(new.name, offer.group, new.price), new.price
            self._taken_names.add(new.name)
            self._open.add(new.name)
            self._resize(offer.group, +1)
        for name in move.remove:
            self.layout.remove(name)
            self._open.discard(name)
            self.idle.pop(name, None)
            node = self.removable.pop(name)
            self._resize(node.group, -1)
            for pod in node.pods:
                home = move.pods[pod.key]
                self.layout.place(moved := replace(self.snapshot.cluster.successor_of(pod), node=home), home)
                self.idle.pop(home, None)
                self.held_by_jobs.pop(home, None)
                if home in self.removable:
                    self._lodge(moved, self.removable[home], came_from=node.group)

    def _lodge(self, pod: Pod, home: Removable, came_from: Group) -> None:
        """Under another pool's settings, a pod that could be moved may keep its new node."""
        home.pods.append(pod)
        if home.group.settings != came_from.settings:
            found = self._blockers.of_pods.lasting(pod, self.settings.with_pool(home.group.settings))
            if blocker := next(found, None):
                del self.removable[home.name]
                if home.name in self.snapshot.cluster.node_named:
                    self.blocked.append(Kept(home.name, *blocker))

    def _take_in(self, node: Node) -> None:
        group = self.snapshot.members[node.instance_id].group
        price = self._prices[node.name] = self.snapshot.price_of(node.instance_id) or 0
        self.cost += price
        self.unpriced += not price
        standing = Removable(node.name, group, price, self.snapshot.cluster.pods_to_rehome(node.name))
        free_to_go = not node.opt_out and group.desired > group.min_size
        if free_to_go and (not standing.pods or self.snapshot.node_backoff(node)):
            self.idle[node.name] = price
        if not (kept := self._blockers.before_a_move(node)):
            self.removable[node.name] = standing
            return
        self.blocked.append(kept)
        if any(pod.finishes for pod in standing.pods) and self._blockers.may_run_dry(node):
            self.held_by_jobs[node.name] = standing

    def _seat_pending_pods(self) -> None:
        """The room that they are about to take is not free, and its node is not empty."""
        pending = (pod for pod in self.snapshot.cluster.pending_pods if not pod.pod_class.unjudged)
        movers = hardest_first(Mover.of(self.layout, pod, pod) for pod in pending)
        for mover, name in pack(self.layout, self.destinations(()), movers)[0]:
            self.idle.pop(name, None)
            if self.removable.pop(name, None):
                self.blocked.append(Kept(name, Reason.UNSETTLED, f"{mover.pod.key} is Pending, and has room on it"))

    def _resize(self, group: Group, change: int) -> None:
        self._sizes[group.name] += change
        self._pool_sizes[group.pool] += change


def can_launch(snapshot: Snapshot, group: Group) -> bool:
    """While a group is changing size, the instance that a move asked for could not be told from the others."""
    steady = group.desired == len(group.members) and not snapshot.nodes_to_come(group)
    return steady and len(group.zones) == 1 and not snapshot.group_backoff(group) and _has_readable_settings(group)


def _has_readable_settings(group: Group) -> bool:
    try:
        Settings().with_pool(group.settings)
    except BadInput:
        return False
    return True
