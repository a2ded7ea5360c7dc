"""A move as the packer would have it: from nodes, pods and limits to numbers, and back."""

import math
from collections import Counter
from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from eks_spot.model.pods import Pod
from eks_spot.model.resources import Resources, total
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.kinds import Admissions, Kind, kinds_of
from eks_spot.planner.knapsack import Item, Room, Ruler
from eks_spot.planner.limits import Limit, size_of_pod
from eks_spot.planner.offers import Offer
from eks_spot.planner.proposals import Proposal, proposal_of
from eks_spot.planner.records import NewNode, Reason
from eks_spot.planner.repack import Bin, Load, Problem, repack
from eks_spot.planner.rooms import Shunning
from eks_spot.planner.survey import Standing
from eks_spot.planner.worth import NOTHING, Price
from eks_spot.planner.zones import zone_holds
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import Hop

# Of two fleets that cost all but the same, the one with fewer evictions wins.
_LEAST_TOLL = 0.002
_EFFORT, _SMALL_FLEET = 240, 100


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    nodes: Sequence[Standing]
    """Those that may go. Of several, any may stay, and take others' pods."""
    movers: Sequence[Mover]
    rooms: Sequence[str]
    unborn: Container[str] = ()
    """Nodes that are only planned. To drop one evicts nothing, and frees its place in its group at once."""
    turn_of: Callable[[Pod], int] = lambda _: 0
    """Pods of one turn are put together where they can be."""
    none_may_stay: bool = False
    lenient: bool = False
    """A cap that is passed already may stay so."""
    waived: Reason | None = None
    """Headroom, exposure, risk or the groups' limits and priorities are left out, to see what they cost."""
    ceiling: float = math.inf
    """On the weighed price of the nodes that hold the pods afterwards."""


def task_for(
    fleet: Fleet,
    nodes: Sequence[Standing],
    is_pinned: Callable[[Pod], bool] = lambda _: False,
    shunned: Container[str] = (),
    barred: Shunning = Shunning.AWAITING_THE_ROLL,
) -> Task:
    movers, names = fleet.movers_on(nodes, zone_holds(fleet, nodes, is_pinned)), {node.name for node in nodes}
    rooms = fleet.rooms.some_for(
        movers, lambda name: not (name in names or name in shunned or name in fleet.reserved), barred
    )
    return Task(nodes=nodes, movers=movers, rooms=rooms)


def sketch(fleet: Fleet, task: Task) -> Proposal | None:
    """Its route has yet to be tried on the layout."""
    movers = [each for each in task.movers if not (each.pod.ghost and task.waived is Reason.HEADROOM)]
    if not movers:
        return proposal_of(task.nodes, (), ())
    # In a small fleet one node counts for much, and there is time to try harder.
    effort = _EFFORT / len(movers) / max(1, fleet.survey.pod_count / _SMALL_FLEET)
    posed = _Posed(fleet, task, movers)
    loads = repack(
        posed.problem(),
        passes=int(np.clip(effort / 2.5, 1, 4 if fleet.survey.pod_count <= _SMALL_FLEET else 2)),
        width=int(np.clip(2 * effort, 1, 4)),
    )
    return None if loads is None else posed.read(loads)


class _Posed:
    def __init__(self, fleet: Fleet, task: Task, movers: Sequence[Mover]) -> None:
        self._fleet, self._task, layout = fleet, task, fleet.layout
        priority = -math.inf if task.waived is Reason.NO_ROOM else max(node.group.priority for node in task.nodes)
        affordable = (offer for offer in fleet.offers.values() if offer.price.weighed < task.ceiling)
        self._offers = [offer for offer in affordable if offer.group.priority >= priority]
        self._hosts = [self._host(name) for name in (*task.rooms, *(node.name for node in task.nodes))]
        self.kinds = kinds_of(layout, movers, [*(offer.host for offer in self._offers), *self._hosts])
        self._admissions = Admissions(self.kinds)
        self._origins: dict[Bin, Offer | str] = {}
        self._extras = list({name: 0 for kind in self.kinds for name, _ in kind.movers[0].successor.pod_class.extras})
        self._rations = {key: ration for kind in self.kinds for key, ration in kind.rations.items()}
        # No amount is larger than all the pods' together.
        rationed = Counter(key for kind in self.kinds for key in kind.rations for _ in kind.movers)
        self._asked = list(map(self._amounts, self.kinds))
        amounts = [
            [each * len(kind.movers) for each in asked] for kind, asked in zip(self.kinds, self._asked, strict=True)
        ]
        self._ruler = ruler = Ruler([*map(sum, zip(*amounts, strict=True)), *map(rationed.__getitem__, self._rations)])
        self._shifts = dict(zip(reversed(self._rations), reversed(ruler.shifts), strict=False))
        self._rationed = rationed
        self._all_rations = sum(
            min(each.most, rationed[key]) << self._shifts[key] for key, each in self._rations.items()
        )

    def problem(self) -> Problem:
        fleet, task = self._fleet, self._task
        held: dict[str, list[int]] = {node.name: [] for node in task.nodes}
        for index, kind in enumerate(self.kinds):
            for mover in kind.movers:
                held[mover.pod.node].append(index)
        for host in self._hosts:
            node = fleet.nodes.get(host.name)
            if node and host.name in held:
                if len(held) > 1 and not task.none_may_stay:
                    self._add(host.name, host, self._price_to_keep(node), node.caps, held=tuple(held[host.name]))
            else:
                price = self._price_to_keep(node) if node and host.name in fleet.idle else 0
                self._add(host.name, host, price, node.caps if node else ())
        for offer in self._offers:
            price = max(self._weighed(offer.price), NOTHING)
            self._add(offer, offer.host, price, offer.caps, stocks=tuple(fleet.limits.stocks_of(offer.group).items()))
        return Problem(
            items=list(map(self._item, self.kinds, self._asked)),
            bins=list(self._origins),
            limits=self._limits(),
            ceiling=task.ceiling,
            guards=self._ruler.guards,
            rates=fleet.survey.values.resource_rates,
        )

    def read(self, loads: Sequence[Load]) -> Proposal:
        origins, names, launch, route = self._origins, self._fleet.new_names(), [], []
        staying = {origin for load in loads if isinstance(origin := origins[load.bin], str)}
        waiting = [
            self._in_order([each for each in kind.movers if each.pod.node not in staying]) for kind in self.kinds
        ]
        for load in loads:
            if isinstance(home := origins[load.bin], Offer):
                launch.append(NewNode(next(names), home.group.name, home.price.paid))
                home = launch[-1].name
            route += [Hop(waiting[index].pop(), home) for index in sorted(load.items)]
        return proposal_of([node for node in self._task.nodes if node.name not in staying], launch, route)

    def _in_order(self, movers: list[Mover]) -> list[Mover]:
        """From the end, and workload by workload in turn, so that replicas are dealt to different nodes."""
        if len(movers) < 2:
            return movers
        dealt, keys = Counter[object](), {}
        for mover in movers:
            dealt[mover.pod.owner] += 1
            keys[mover] = self._task.turn_of(mover.pod), dealt[mover.pod.owner]
        return sorted(movers, key=keys.__getitem__)[::-1]

    def _host(self, name: str) -> Host:
        host, ghosts = self._fleet.layout.hosts[name], self._fleet.ghosts.get(name)
        if ghosts and self._task.waived is Reason.HEADROOM:
            return host._replace(free=host.free.plus(total(ghost.pod_class.requests for ghost in ghosts)))
        return host

    def _add(
        self,
        origin: Offer | str,
        host: Host,
        price: float,
        caps: tuple[Limit, ...],
        *,
        held: tuple[int, ...] = (),
        stocks: tuple[tuple[Limit, int], ...] = (),
    ) -> None:
        amounts = self._ruler.room([0, *host.free, *map(host.free_of, self._extras)]) + self._all_rations
        for key, (most, used) in () if stocks else self._rations.items():
            if count := used.get(host.name):
                asked = self._rationed[key]
                amounts -= (min(most, asked) - min(max(0, most - count), asked)) << self._shifts[key]
        self._origins[
            Bin(
                price=price,
                room=Room(amounts, host.free.cpu, host.free.memory, host.free.pods),
                admitted=frozenset() if host.name in self._fleet.survey.shunned else self._admissions.admitted(host),
                held=held,
                stocks=stocks,
                caps=() if self._task.waived is Reason.EXPOSURE else caps,
            )
        ] = origin

    def _amounts(self, kind: Kind) -> list[int]:
        asked = kind.movers[0].successor.pod_class
        extras = (dict(asked.extras).get(name, 0) for name in self._extras)
        return [size_of_pod(kind.movers[0].successor), *asked.requests, *extras]

    def _item(self, kind: Kind, amounts: Sequence[int]) -> Item:
        asked = kind.movers[0].successor.pod_class
        need = self._ruler.need(amounts) + sum(1 << self._shifts[key] for key in kind.rations)
        requests: Resources = asked.requests
        return Item(
            need, requests.cpu, requests.memory, amounts[0], self._fleet.survey.values.of(asked), len(kind.movers)
        )

    def _limits(self) -> dict[Hashable, float]:
        limits, freed = self._fleet.limits, Counter[Limit]()
        for node in self._task.nodes:
            freed.update(dict.fromkeys(node.caps, sum(map(size_of_pod, node.pods))))
            freed.update(limits.stocks_of(node.group) if node.name in self._task.unborn else ())
        stocks = {limit for each in self._origins for limit, _ in each.stocks}
        used = [limit for limit in stocks.union(*(each.caps for each in self._origins)) if isinstance(limit, Limit)]
        left = {limit: max(0, limits.left(limit)) if self._task.lenient else limits.left(limit) for limit in used}
        waived = stocks if self._task.waived is Reason.NO_ROOM else ()
        return {**{limit: left[limit] + freed[limit] for limit in used}, **dict.fromkeys(waived, math.inf)}

    def _price_to_keep(self, node: Standing) -> float:
        price = self._weighed(node.price)
        real_toll = 0 if node.name in self._task.unborn or not node.pods else self._fleet.toll(node)
        return max(price - real_toll - _LEAST_TOLL * (node.price.weighed - self._fleet.waste(node)), NOTHING)

    def _weighed(self, price: Price) -> float:
        return price.paid if self._task.waived is Reason.RISK else price.weighed
