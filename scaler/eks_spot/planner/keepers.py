"""The nodes that spare the most evictions for a dollar, if they stay and are filled from the others.

This is an estimate, which leaves out the rules between pods.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from eks_spot.model.pods import PodClass
from eks_spot.model.resources import total
from eks_spot.planner.draft import Draft
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.knapsack import Item, Knapsack, Room, Ruler
from eks_spot.planner.values import Values
from eks_spot.planner.worth import sparing_toll
from eks_spot.scheduling.hosts import Host

# Enough to show how well a node can be filled.
_MOST_CLASSES = 40
_WIDTH = 2

Zones = tuple[str, ...]


class Keeper(NamedTuple):
    name: str
    excess: float
    """What it would cost beyond other room for the same pods."""
    evictions: int


class _Candidate(NamedTuple):
    host: Host
    zones: Zones
    price: float
    pods: tuple[PodClass, ...]
    evictions: int
    mark: int


class Keepers:
    def __init__(self, fleet: Fleet) -> None:
        """It notes the fleet as it stands, so a search may go on to change that."""
        self._values, self._mean_rate = fleet.survey.values, fleet.survey.mean_rate
        self._candidates = [
            _Candidate(
                fleet.layout.hosts[node.name],
                node.group.zones,
                node.price.weighed,
                tuple(pod.pod_class for pod in node.pods),
                node.evictions,
                fleet.mark(node.name),
            )
            for node in fleet.removable()
            if node.evictions and node.name not in fleet.idle and node.name not in fleet.survey.shunned
        ]

    def best_first(self, cheapest: Draft | None = None) -> Iterator[Keeper]:
        """Each is filled from the pods that those before it have left. Nodes that the cheapest draft keeps are not."""
        going = [each for each in self._candidates if not (cheapest and each.host.name in cheapest.fleet.nodes)]
        stock = _Stock(Counter(pod for each in going for pod in each.pods), self._values)
        markups, held = (_markups(cheapest), _values_by_zone(cheapest)) if cheapest else ({}, {})
        # A node's excess only grows as pods are taken, so most need no second look.
        queue = [(-math.inf, each.mark, place) for place, each in enumerate(going)]
        heapq.heapify(queue)
        while queue:
            each = going[(entry := heapq.heappop(queue))[2]]
            value, taken = stock.filling(each)
            marked_up = min(value, held.get(each.zones, 0))
            excess = each.price - value - marked_up * (markups.get(each.zones, 1) - 1)
            if excess > sparing_toll(value, each.evictions, self._mean_rate):
                continue
            if queue and (rank := round(excess / each.evictions, 9)) > queue[0][0]:
                heapq.heappush(queue, (rank, *entry[1:]))
                continue
            stock.take(each, value, taken)
            held[each.zones] = held.get(each.zones, 0) - marked_up
            yield Keeper(each.host.name, max(0, excess), each.evictions)


def _markups(draft: Draft) -> dict[Zones, float]:
    """How far above the going rates its new nodes are in each zone, as where rules hold pods to a dear one."""
    prices = defaultdict[Zones, float](float)
    for node in map(draft.fleet.nodes.__getitem__, draft.unborn):
        prices[node.group.zones] += node.price.weighed
    return {zones: max(1, prices[zones] / value) for zones, value in _values_by_zone(draft).items() if value > 0}


def _values_by_zone(draft: Draft) -> dict[Zones, float]:
    values = defaultdict[Zones, float](float)
    for node in map(draft.fleet.nodes.__getitem__, draft.unborn):
        values[node.group.zones] += node.price.weighed - draft.fleet.waste(node)
    return values


class _Stock:
    """The pods that have no home yet."""

    def __init__(self, demand: Mapping[PodClass, int], values: Values) -> None:
        self._values, self._left = values, sum(values.of(pod) * count for pod, count in demand.items())
        weightiest = heapq.nlargest(_MOST_CLASSES, demand, lambda pod: (values.of(pod) * demand[pod], pod.requests))
        classes = sorted(weightiest, key=values.of, reverse=True)
        # These stand for the other classes too.
        scale = self._left / (sum(values.of(pod) * demand[pod] for pod in classes) or 1)
        counts = {pod: round(demand[pod] * scale) for pod in classes}
        self._ruler = Ruler(total(pod.requests.times(count) for pod, count in counts.items()))
        self._items = [
            Item(self._ruler.need(pod.requests), pod.requests.cpu, pod.requests.memory, 0, values.of(pod), count)
            for pod, count in counts.items()
        ]
        self._index = {pod: index for index, pod in enumerate(classes)}
        self._knapsack = Knapsack(self._items, self._ruler.guards, values.resource_rates, _WIDTH)

    def filling(self, node: _Candidate) -> tuple[float, tuple[int, ...]]:
        """The value of its own pods and the best others, and those others."""
        free, held = node.host.free, Counter(self._index[pod] for pod in node.pods if pod in self._index)
        own = {index: min(count, self._items[index].left) for index, count in held.items()}
        for index, count in own.items():
            self._items[index].left -= count
        room = Room(self._ruler.room(free), free.cpu, free.memory, free.pods)
        value, taken = self._knapsack.fill(room, [index for pod, index in self._index.items() if node.host.takes(pod)])
        for index, count in own.items():
            self._items[index].left += count
        return min(self._left, value + sum(map(self._values.of, node.pods))), taken

    def take(self, node: _Candidate, value: float, taken: tuple[int, ...]) -> None:
        self._left -= value
        for index in (*taken, *(self._index[pod] for pod in node.pods if pod in self._index)):
            self._items[index].left = max(0, self._items[index].left - 1)
