"""The nodes as they would stand after the moves planned so far."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from eks_spot.model.cluster import Pod, PodClass
from eks_spot.model.groups import Group
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.blockers import Blockers
from eks_spot.planner.records import Kept, Move, NewNode
from eks_spot.scheduling.hosts import Host, Hosts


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
        cluster, hosts, blockers = snapshot.cluster, Hosts(snapshot.cluster), Blockers(snapshot, settings)
        nodes = sorted(cluster.nodes, key=lambda node: node.name)
        self.hosts = {node.name: hosts.of_node(node) for node in nodes if snapshot.takes_pods(node)}
        self.offers = {
            group.name: Offer(group, host, price)
            for group in sorted(snapshot.groups, key=lambda group: group.name)
            if can_launch(snapshot, group)
            and (group.is_protected or settings.launches_unprotected)
            and (host := hosts.of_group(group))
            and (price := snapshot.launch_price(group))
        }
        self.removable: dict[str, Removable] = {}
        self.blocked: list[Kept] = []
        self.idle: dict[str, float] = {}
        """The prices of nodes on their way out: empty or nearly so, or left by a move that will be tried again."""
        self.cost, self.unpriced = 0.0, 0
        for node in nodes:
            if member := snapshot.members.get(node.instance_id):
                price = snapshot.price_of(node.instance_id) or 0
                self.cost += price
                self.unpriced += not price
                pods = cluster.pods_to_rehome(node.name)
                free_to_go = not node.opt_out and member.group.desired > member.group.min_size
                if free_to_go and (not pods or snapshot.node_backoff(node)):
                    self.idle[node.name] = price
                if kept := blockers.before_a_move(node):
                    self.blocked.append(kept)
                else:
                    self.removable[node.name] = Removable(node.name, member.group, price, pods)
        self._sizes = Counter({group.name: group.desired for group in snapshot.groups})
        self._pool_sizes: Counter[str] = Counter()
        for group in snapshot.groups:
            self._pool_sizes[group.pool] += group.desired
        self._taken_names = set(cluster.node_named)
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

    def new_nodes(self, offers: Sequence[Offer]) -> tuple[NewNode, ...]:
        names = (name for number in count(1) if (name := f"new-{number}") not in self._taken_names)
        return tuple(NewNode(next(names), offer.group.name, offer.price) for offer in offers)

    def hosts_without(self, removed: Sequence[str]) -> list[Host]:
        return [host for name, host in self.hosts.items() if name not in removed]

    def host_of(self, node: NewNode) -> Host:
        return self.offers[node.group].host._replace(name=node.name)

    def true_cost_after(self, move: Move) -> float:
        """An idle node's room is not free: a pod that lands there keeps it from being removed."""
        return move.cost_after + sum(self.idle.get(home, 0) for home in set(move.pods.values()))

    def carry_out(self, move: Move) -> None:
        for new in move.launch:
            group = self.offers[new.group].group
            self.hosts[new.name], self.removable[new.name] = self.host_of(new), Removable(new.name, group, new.price)
            self._taken_names.add(new.name)
            self._resize(group, +1)
        for name in move.remove:
            self.hosts.pop(name, None)
            self.idle.pop(name, None)
            node = self.removable.pop(name)
            self._resize(node.group, -1)
            for pod in node.pods:
                home = move.pods[pod.key]
                self.hosts[home] = self.hosts[home].holding(pod.pod_class.requests)
                self.idle.pop(home, None)
                if home in self.removable:
                    self.removable[home].pods.append(pod)

    def _resize(self, group: Group, change: int) -> None:
        self._sizes[group.name] += change
        self._pool_sizes[group.pool] += change


def can_launch(snapshot: Snapshot, group: Group) -> bool:
    """While a group is changing size, the instance that a move asked for could not be told from the others."""
    steady = group.desired == len(group.members) and not snapshot.nodes_to_come(group)
    return steady and len(group.zones) == 1 and not snapshot.group_backoff(group)
