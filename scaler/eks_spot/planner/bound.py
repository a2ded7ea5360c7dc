"""A cost that no plan can go below."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.pods import NODE_NAME, Pod, PodClass, Term
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import selects
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.storage import ATTACHABLE
from eks_spot.planner.lp import Demand, Problem, Supply, amounts_of, least_cost
from eks_spot.scheduling.gates import Gate
from eks_spot.scheduling.hosts import Hosts

_ROUNDING = 1e-9


def lower_bound(snapshot: Snapshot) -> float:
    """In dollars an hour, on the group nodes of any fleet that holds the pods now on group nodes.

    Such a fleet keeps any of the standing nodes and launches any number of new ones. Only room, labels and taints
    count: blockers, limits, ports, volume attachments and rules between pods can only add to its cost.
    """
    cluster = snapshot.cluster
    in_groups = (node for node in cluster.nodes if node.instance_id in snapshot.members)
    pods = [pod for node in in_groups for pod in cluster.pods_to_rehome(node.name)]
    counts = Counter(zip((pod.pod_class for pod in pods), _kept_apart_by(pods), strict=True))
    supplies = _Supplies(snapshot, [pod for pod, _ in counts])
    demands = [
        Demand(supplies.size_of(pod), supplies.rule_numbers[pod], count, 1 if term else math.inf)
        for (pod, term), count in counts.items()
    ]
    problem, _ = Problem.of(demands, [*supplies.new(), *supplies.standing()])
    return least_cost(problem) * (1 - _ROUNDING) if problem else 0.0


def _kept_apart_by(pods: Sequence[Pod]) -> list[Term | None]:
    """For each, a rule that lets no two pods that have it share a node. One that is already broken may stay so."""
    terms = [next(filter(partial(_repels_itself, pod), pod.required.repels), None) for pod in pods]
    together = Counter((term, pod.node) for term, pod in zip(terms, pods, strict=True) if term)
    broken = {term for (term, _), count in together.items() if count > 1}
    return [None if term in broken else term for term in terms]


def _repels_itself(pod: Pod, term: Term) -> bool:
    return term.key == keys.HOSTNAME_LABEL and pod.namespace in term.namespaces and selects(term.selector, pod.labels)


class _Supplies:
    def __init__(self, snapshot: Snapshot, demand: Sequence[PodClass]) -> None:
        self._snapshot = snapshot
        self._extras = sorted({name for pod in demand for name, _ in pod.extras if not name.startswith(ATTACHABLE)})
        self._rules: dict[PodClass, int] = {}
        self.rule_numbers = {
            pod: self._rules.setdefault(PodClass(Resources(), pod.node_terms, pod.tolerations), len(self._rules))
            for pod in demand
        }
        self._keys = sorted({each.key for rule in self._rules for term in rule.node_terms for each in term})
        self._sizes: dict[PodClass, tuple[float, ...]] = {}
        self._verdicts: dict[object, tuple[bool, ...]] = {}

    def size_of(self, pod: PodClass) -> tuple[float, ...]:
        if pod not in self._sizes:
            self._sizes[pod] = amounts_of(pod.requests, dict(pod.extras), self._extras)
        return self._sizes[pod]

    def new(self) -> Iterator[Supply]:
        hosts = Hosts(self._snapshot.cluster)
        for group in self._snapshot.groups:
            if (price := self._snapshot.launch_price(group)) is not None and (host := hosts.of_group(group)):
                room = amounts_of(host.free, host.extras, self._extras)
                yield Supply(room, tuple(map(host.gate.may_admit, self._rules)), price)

    def standing(self) -> Iterator[Supply]:
        alike = Counter(map(self._of_node, self._snapshot.cluster.nodes))
        return (supply._replace(nodes=count) for supply, count in alike.items())

    def _of_node(self, node: Node) -> Supply:
        """A node may keep its pods, even if it is overfull or would no longer let them in."""
        in_group, fixed, own = node.instance_id in self._snapshot.members, [], []
        for pod in self._snapshot.cluster.pods_on(node.name):
            if in_group and pod.needs_a_home:
                own.append(pod.pod_class)
            elif not (pod.terminating or pod.released):
                fixed.append(pod.pod_class)
        whole = amounts_of(node.allocatable, dict(node.extras), self._extras)
        room = (max(a - b, c) for a, b, c in zip(whole, self._total(fixed), self._total(own), strict=True))
        admits = self._admitted_by(node)
        if not all(admits):
            settled = {self.rule_numbers[pod] for pod in own}
            admits = tuple(verdict or number in settled for number, verdict in enumerate(admits))
        return Supply(tuple(room), admits, self._snapshot.price_of(node.instance_id) or 0.0)

    def _total(self, pods: Sequence[PodClass]) -> list[float]:
        nothing = amounts_of(Resources(), {}, self._extras)
        return [sum(column) for column in zip(nothing, *map(self.size_of, pods), strict=True)]

    def _admitted_by(self, node: Node) -> tuple[bool, ...]:
        labels = {keys.HOSTNAME_LABEL: node.name, **node.labels, NODE_NAME: node.name}
        if (look := (node.own_taints, *map(labels.get, self._keys))) not in self._verdicts:
            self._verdicts[look] = tuple(map(Gate.of_node(node, node.own_taints).admits, self._rules))
        return self._verdicts[look]
