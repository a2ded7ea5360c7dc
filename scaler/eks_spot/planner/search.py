"""The search: repack a few nodes at a time, the most wasteful first, until no repacking pays."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from enum import Enum, auto
from functools import cache
from itertools import islice

from eks_spot.planner.draft import Draft
from eks_spot.planner.limits import size_limit
from eks_spot.planner.proposals import realised
from eks_spot.planner.sketch import Task, sketch, task_for
from eks_spot.planner.survey import Standing

_BATCH, _FILLING_BATCH = 10, 30
# A sweep ends after this many tries in a row have come to nothing, since the nodes after them waste less.
_PATIENCE_WITH_BATCHES, _PATIENCE_WITH_NODES, _PATIENCE_WON = 3, 16, 3
# A node that wastes this share of its price is tried whatever came before.
_GROSS_WASTE = 0.3
# Repacking has to gain this share of what its nodes cost, or this share of the fleet's, or it would never end.
_LEAST_GAIN, _LEAST_GAIN_OF_FLEET = 0.06, 0.002
# New room for some pods may cost a little less than their going rates.
_LEAST_OF_A_RATE = 0.9


Attempt = tuple[frozenset[tuple[str, int]], bool]
"""Some nodes with their numbers of pods, and whether any room was shunned."""


class _Outcome(Enum):
    TAKEN = auto()
    NO_GAIN = auto()
    THWARTED = auto()
    """Fewer nodes at once may do better."""


class Search:
    def __init__(self, draft: Draft, should_stop: Callable[[int], bool], barren: Iterable[Attempt] = ()) -> None:
        """`should_stop` is told how many pods have been packed so far."""
        self.stopped = False
        self.draft, self._fleet, self._should_stop, self._work = draft, draft.fleet, should_stop, 0
        self.barren = set(barren)
        """What gains nothing on the fleet as it stands, whatever the draft. The next round need not try it."""
        self._tried: dict[Attempt, _Outcome] = {}
        self._keeping = frozenset[str]()
        nodes = self._fleet.nodes.values()
        self._fleet_value = round(sum(node.price.weighed - self._fleet.waste(node) for node in nodes), 6)

    def run(self) -> None:
        """It ends only when a search that started afresh would find nothing, so that planning again gives no moves."""
        if self.draft.kept and not self.draft.steps:
            self._fill(self.draft.kept)
        steps = -1
        while steps < self.draft.steps and not self.stopped:
            steps = self.draft.steps
            self._tried.clear()
            self._converge()

    def _converge(self) -> None:
        self._first_sweep()
        sweeps, fruitless = [self._single_nodes, self._by_waste, self._by_zone], 0
        while fruitless < len(sweeps) and not self.stopped:
            fruitless = 0 if sweeps[0]() else fruitless + 1
            sweeps.append(sweeps.pop(0))

    def _fill(self, keeping: frozenset[str]) -> None:
        """Before they are judged, and from many planned nodes at once: one move's pods seldom suit their room."""
        fleet, self._keeping = self._fleet, keeping
        self._first_sweep()
        doomed = {node.name for node in self._line() if node.name not in self.draft.unborn}
        planned = [node for node in self._line() if node.name in self.draft.unborn]
        for first in range(0, len(planned), _FILLING_BATCH):
            held = sum(len(fleet.nodes[name].pods) for name in keeping)
            self._split_until_taken(planned[first : first + _FILLING_BATCH], doomed)
            if held == sum(len(fleet.nodes[name].pods) for name in keeping):
                break
        self._keeping = frozenset()

    def _first_sweep(self) -> None:
        """Fills no node that would be dear even when full, and removes none that it has filled."""
        fleet, line = self._fleet, self._line()
        doomed = {node.name for node in line if self._is_dear_when_full(node)} | self._keeping
        held = {node.name: len(node.pods) for node in line}
        wasteful = (node for node in line if fleet.waste(node) > fleet.toll(node))
        self._sweep(self._batches(node for node in wasteful if len(node.pods) == held[node.name]), doomed)

    def _by_waste(self) -> bool:
        return self._sweep(self._batches(self._line()))

    def _by_zone(self) -> bool:
        """Pods that are held to a zone can only be packed with others of that zone."""
        return self._sweep(self._batches(self._line(), lambda node: (node.group.pool, node.group.zones)))

    def _single_nodes(self) -> bool:
        taken, patience = False, _PATIENCE_WITH_NODES
        for node in self._line():
            if self._is_there(node) and (patience > 0 or self._must_be_tried(node)):
                outcome = self._attempt([node], frozenset())
                taken |= outcome is _Outcome.TAKEN
                patience += _PATIENCE_WON if outcome is _Outcome.TAKEN else -(not self._is_gross(node))
        return taken

    def _sweep(self, batches: Iterable[list[Standing]], shunned: Set[str] = frozenset()) -> bool:
        taken, patience = False, _PATIENCE_WITH_BATCHES
        for batch in batches:
            if self._split_until_taken(batch, shunned):
                taken, patience = True, _PATIENCE_WITH_BATCHES
            elif not (patience := patience - 1):
                break
        return taken

    def _split_until_taken(self, nodes: Sequence[Standing], shunned: Set[str]) -> bool:
        if not (nodes := [node for node in nodes if self._is_there(node)]):
            return False
        if (outcome := self._attempt(nodes, shunned)) is _Outcome.THWARTED and (half := len(nodes) // 2):
            return self._split_until_taken(nodes[:half], shunned) | self._split_until_taken(nodes[half:], shunned)
        return outcome is _Outcome.TAKEN

    def _line(self) -> list[Standing]:
        fleet = self._fleet
        nodes = (node for node in fleet.removable() if node.pods and node.price.weighed and self._is_there(node))
        hopeful = filter(self._hopes(), nodes) if fleet.spared else nodes
        return sorted(hopeful, key=lambda node: (-fleet.waste(node) / node.price.weighed, fleet.mark(node.name)))

    def _hopes(self) -> Callable[[Standing], bool]:
        """Whether a spared node might pay its toll. A pod that fits no free room will cost about its going rate."""
        fleet, values = self._fleet, self._fleet.survey.values
        takers = cache(lambda pod: {host.name for host in islice(fleet.rooms.taking(pod), 2)})

        def may_pay(node: Standing) -> bool:
            if node.name not in fleet.spared:
                return True
            bought = sum(values.of(pod.pod_class) for pod in node.pods if takers(pod.pod_class) <= {node.name})
            return node.price.weighed - _LEAST_OF_A_RATE * bought >= fleet.toll(node)

        return may_pay

    def _batches(
        self, line: Iterable[Standing], kin: Callable[[Standing], object] = lambda _: ()
    ) -> Iterator[list[Standing]]:
        most, filling = self._fleet.settings.max_nodes_per_move, defaultdict[object, list[Standing]](list)
        for node in filter(self._is_there, line):
            batch = filling[key := (node.group.priority, kin(node))]
            batch.append(node)
            if sum(each.name not in self.draft.unborn for each in batch) == most or len(batch) >= max(most, _BATCH):
                yield filling.pop(key)
        yield from filling.values()

    def _is_there(self, node: Standing) -> bool:
        fleet = self._fleet
        free_to_go = node.name in fleet.nodes and not fleet.must_stay(node.name) and self.draft.may_remove(node.name)
        return free_to_go and node.name not in self._keeping and not self.stopped and fleet.can_remove([node])

    def _is_dear_when_full(self, node: Standing) -> bool:
        fleet, free = self._fleet, self._fleet.layout.hosts[node.name].free
        usable = fleet.survey.values.of_room(free)
        return fleet.waste(node) - usable > fleet.toll(node)

    def _is_gross(self, node: Standing) -> bool:
        return self._fleet.waste(node) >= _GROSS_WASTE * node.price.weighed

    def _must_be_tried(self, node: Standing) -> bool:
        return self._is_gross(node) or self._has_a_cheaper_like(node)

    def _has_a_cheaper_like(self, node: Standing) -> bool:
        fleet, host = self._fleet, self._fleet.layout.hosts[node.name]
        used = host.allocatable.minus(host.free)
        offers = (offer for offer in fleet.offers.values() if offer.price.weighed < node.price.weighed)
        roomy = (offer for offer in offers if used.fits_in(offer.host.allocatable) and fleet.can_add(offer.group))
        return any(
            offer.group.zones == node.group.zones or not any(pod.required for pod in node.pods) for offer in roomy
        )

    def _attempt(self, nodes: Sequence[Standing], shunned: Set[str]) -> _Outcome:
        fleet, draft = self._fleet, self.draft
        if (key := (frozenset((node.name, len(node.pods)) for node in nodes), bool(shunned))) in self._tried:
            return self._tried[key]
        if key in self.barren:
            return _Outcome.NO_GAIN
        if self._should_stop(self._work):
            self.stopped = True
            return _Outcome.NO_GAIN
        if not fleet.can_remove(nodes):
            return _Outcome.THWARTED
        tolls = sum(fleet.toll(node) for node in nodes if node.name not in draft.unborn)
        task = replace(
            task_for(fleet, nodes, draft.is_pinned, shunned),
            unborn=draft.unborn,
            turn_of=draft.turn_of,
            ceiling=sum(node.price.weighed for node in nodes) - tolls,
        )
        self._work += len(task.movers)
        outcome = self._try(task)
        if outcome is not _Outcome.TAKEN and any(fleet.limits.left(cap) < 0 for node in nodes for cap in node.caps):
            outcome = self._try(replace(task, lenient=True))
        if outcome is _Outcome.TAKEN:
            self.barren.clear()
        else:
            self._tried[key] = outcome
        if outcome is _Outcome.NO_GAIN and not any(draft.is_pinned(pod) for node in nodes for pod in node.pods):
            self.barren.add(key)
        return outcome

    def _is_near_a_limit(self, task: Task) -> bool:
        limits = self._fleet.limits
        return any(
            limits.left(limit) < amount * len(task.movers)
            for node in task.nodes
            for limit, amount in limits.stocks_of(node.group).items()
            if limit != size_limit(node.group)
        )

    def _try(self, task: Task) -> _Outcome:
        fleet, draft = self._fleet, self.draft
        if not (proposal := sketch(fleet, task)):
            return _Outcome.THWARTED if self._is_near_a_limit(task) else _Outcome.NO_GAIN
        bill = fleet.bill(proposal.move)
        repacks = len(proposal.move.remove) > 1 or len(proposal.move.launch) > 1
        least = min(_LEAST_GAIN * bill.before.weighed, _LEAST_GAIN_OF_FLEET * self._fleet_value) if repacks else 0
        if bill.saving.weighed < least or not draft.pays(proposal.move):
            return _Outcome.NO_GAIN
        rooms = [*task.rooms, *(node.name for node in task.nodes if node.name not in fleet.survey.shunned)]
        move = realised(fleet, proposal, rooms)
        return _Outcome.TAKEN if move and draft.pays(move) and draft.take(move) else _Outcome.THWARTED
