"""A cost that no plan can go below."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.pods import NODE_NAME, PodClass
from eks_spot.model.resources import Resources
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.invariants import held_to_zones, kept_apart_by
from eks_spot.planner.lp import Demand, Measure, Problem, Supply, least_cost
from eks_spot.scheduling.gates import Gate
from eks_spot.scheduling.hosts import Hosts

_ROUNDING = 1e-9


def lower_bound(snapshot: Snapshot) -> float:
    """In dollars an hour, on the group nodes of any fleet that moves can make for the pods now on group nodes.

    Such a fleet keeps any of the standing nodes and launches any number of new ones. What counts is room, labels,
    taints, one-per-node rules and even zone spreads. Blockers, limits and all other rules can only add to its cost.
    """
    cluster = snapshot.cluster
    in_groups = (node for node in cluster.nodes if node.instance_id in snapshot.members)
    pods = [pod for node in in_groups for pod in cluster.pods_to_rehome(node.name)]
    classes, residents = held_to_zones(pods, snapshot), defaultdict(list)
    for pod, asked in zip(pods, classes, strict=True):
        residents[pod.node].append(asked)
    counts = Counter(zip(classes, kept_apart_by(pods), strict=True))
    supplies = _Supplies(snapshot, [asked for asked, _ in counts])
    demands = [
        Demand(supplies.measure.of_pod(asked), supplies.rule_numbers[asked], count, 1 if apart else math.inf)
        for (asked, apart), count in counts.items()
    ]
    problem, _ = Problem.of(demands, [*supplies.new(), *supplies.standing(residents)])
    return least_cost(problem) * (1 - _ROUNDING) if problem else 0.0


class _Supplies:
    def __init__(self, snapshot: Snapshot, classes: Sequence[PodClass]) -> None:
        self._snapshot, self.measure = snapshot, Measure(classes)
        rules = {pod: PodClass(Resources(), pod.node_terms, pod.tolerations) for pod in classes}
        self._rules = {rule: number for number, rule in enumerate(sorted(set(rules.values()), key=repr))}
        self.rule_numbers = {pod: self._rules[rule] for pod, rule in rules.items()}
        self._keys = sorted({each.key for rule in self._rules for term in rule.node_terms for each in term})
        self._verdicts: dict[object, tuple[bool, ...]] = {}

    def new(self) -> Iterator[Supply]:
        hosts = Hosts(self._snapshot.cluster)
        for group in self._snapshot.groups:
            if (price := self._snapshot.launch_price(group)) is not None and (host := hosts.of_group(group)):
                room = self.measure.of(host.free, host.extras)
                yield Supply(room, tuple(map(host.gate.may_admit, self._rules)), price)

    def standing(self, residents: Mapping[str, Sequence[PodClass]]) -> Iterator[Supply]:
        alike = Counter(self._of_node(node, residents.get(node.name, ())) for node in self._snapshot.cluster.nodes)
        return (supply._replace(nodes=count) for supply, count in alike.items())

    def _of_node(self, node: Node, residents: Sequence[PodClass]) -> Supply:
        """A node may keep its pods, even if it is overfull or would no longer let them in."""
        in_group = node.instance_id in self._snapshot.members
        pods = (pod for pod in self._snapshot.cluster.pods_on(node.name) if pod.goes_with_node or not in_group)
        fixed = self._total(pod.pod_class for pod in pods if not (pod.terminating or pod.released))
        amounts = zip(self.measure.of(node.allocatable, dict(node.extras)), fixed, self._total(residents), strict=True)
        room = tuple(max(whole - taken, held) for whole, taken, held in amounts)
        admits = list(self._admitted_by(node))
        for pod in residents:
            admits[self.rule_numbers[pod]] = True
        return Supply(room, tuple(admits), self._snapshot.price_of(node.instance_id) or 0.0)

    def _total(self, pods: Iterable[PodClass]) -> Iterator[float]:
        return map(sum, zip(self.measure.of(Resources(), {}), *map(self.measure.of_pod, pods), strict=True))

    def _admitted_by(self, node: Node) -> tuple[bool, ...]:
        labels = {keys.HOSTNAME_LABEL: node.name, **node.labels, NODE_NAME: node.name}
        if (look := (node.own_taints, *map(labels.get, self._keys))) not in self._verdicts:
            self._verdicts[look] = tuple(map(Gate.of_node(node, node.own_taints).admits, self._rules))
        return self._verdicts[look]
