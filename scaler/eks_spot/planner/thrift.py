"""Which draft to follow: the cheapest, or one that saves a little less with fewer evictions."""

import math
from collections.abc import Callable, Collection, Iterable

from eks_spot.planner.draft import Draft
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.keepers import Keeper, Keepers
from eks_spot.planner.search import Attempt, Search
from eks_spot.planner.worth import NOTHING, forgone_share, least_share_of_fleet

# Up to this many pods there is time to search for the cheapest fleet too, and so to see what keeping nodes costs.
_MOST_COMPARED = 1000
# Of what the settings allow. Eager's search and the next plan's may each find a little more than this one.
_MARGIN_OF_SAVING, _MARGIN_OF_FLEET = 0.95, 0.88
# Of the allowance, what is spent on an estimate: if that will be checked, and if not.
_SPENT_IF_COMPARED, _SPENT_OTHERWISE = 1.3, 0.6


class Thrift:
    def __init__(
        self,
        fleet: Fleet,
        afresh: Callable[[], Fleet],
        out_of_time: Callable[[], bool],
        *,
        barren: Iterable[Attempt] = (),
        work: float = math.inf,
    ) -> None:
        """`afresh` gives another fleet that stands as this one does now, since a search changes its own.

        A search that has moves worth making ends once it has packed `work` pods.
        """
        self._fleet, self._afresh, self._out_of_time = fleet, afresh, out_of_time
        self._barren, self._work, self._searches = frozenset(barren), work, 0
        self._cost = _cost(fleet)
        self._least_saving = max(0, least_share_of_fleet(fleet.settings) * self._cost - NOTHING)
        self._names = frozenset(fleet.nodes)

    def search(self, kept: Collection[str] = ()) -> Search:
        """`kept` are the nodes that the last plan meant to keep. What it left undone is no reason to drop them."""
        if not self._least_saving:
            return self._run()
        if (waste := _waste(self._fleet)) < self._least_saving:
            return self._run(sparing=self._names)
        keepers = Keepers(self._fleet)
        if kept := set(kept).intersection(self._names):
            found = self._or_sparing(self._run(keeping=kept))
            if found.draft.turns:
                return found
        if self._fleet.survey.pod_count > _MOST_COMPARED:
            chosen = _within(_SPENT_OTHERWISE * self._allowance(waste), keepers.best_first())
            return self._or_sparing(self._run(keeping=[each.name for each in chosen]))
        cheapest = self._run()
        if self._saving(cheapest.draft) < self._least_saving or self._out_of_time():
            return self._or_sparing(cheapest)
        return self._with_fewer_evictions(cheapest, keepers)

    def _or_sparing(self, found: Search) -> Search:
        """If it saves too little of the fleet's cost, a search that spares the evictions of every node."""
        draft = found.draft
        if found.stopped or self._saving(draft) >= self._least_saving or _spares_enough(draft):
            return found
        return self._run(sparing=self._names)

    def _with_fewer_evictions(self, cheapest: Search, keepers: Keepers) -> Search:
        """It keeps more nodes than it can afford, then lets go of those that have turned out dearest."""
        saving = self._saving(cheapest.draft)
        allowance = self._allowance(saving, _left_for_tolls(cheapest.draft))
        chosen = _within(_SPENT_IF_COMPARED * allowance, keepers.best_first(cheapest.draft))
        if not (evictions := {each.name: each.evictions for each in chosen}):
            return cheapest
        found = self._run(keeping=evictions)
        fleet = found.draft.fleet
        while (over := saving - self._saving(found.draft) - allowance) > 0:
            if found.stopped or not (nodes := [node for node in fleet.nodes.values() if node.name in fleet.spared]):
                return cheapest
            nodes.sort(key=lambda node: (fleet.waste(node) / evictions[node.name], fleet.mark(node.name)))
            while over > 0 and nodes:
                fleet.spared -= {(node := nodes.pop()).name}
                over -= max(fleet.waste(node), 0)
            found.draft.kept = fleet.spared
            found.barren.clear()
            found.run()
        return min(cheapest, found, key=lambda each: each.draft.evictions)

    def _allowance(self, saving: float, spent: float = 0) -> float:
        """What may be forgone: little of the saving, and too little for the next plan to go after."""
        settings = self._fleet.settings
        share = _MARGIN_OF_FLEET * least_share_of_fleet(settings)
        of_saving = _MARGIN_OF_SAVING * forgone_share(settings) * saving - spent
        return min(of_saving, share / (1 - share) * (self._cost - saving))

    def _saving(self, draft: Draft) -> float:
        return self._cost - _cost(draft.fleet)

    def _run(self, *, sparing: Collection[str] = (), keeping: Collection[str] = ()) -> Search:
        fleet = self._afresh() if self._searches else self._fleet
        fleet.spared, draft = frozenset(sparing or keeping), Draft(fleet, keeping)
        self._searches += 1

        def should_stop(work: int) -> bool:
            has_enough = work > self._work and draft.turns and (sparing or self._is_worth_following(draft))
            return self._out_of_time() or bool(has_enough)

        search = Search(draft, should_stop, self._barren)
        search.run()
        return search

    def _is_worth_following(self, draft: Draft) -> bool:
        """However it would go on."""
        return not self._least_saving or self._saving(draft) >= min(self._least_saving, _sparing_tolls(draft))


def _cost(fleet: Fleet) -> float:
    """Idle nodes go without a move."""
    return math.fsum(node.price.paid for node in fleet.nodes.values() if node.name not in fleet.idle)


def _waste(fleet: Fleet) -> float:
    """About the most that moves could save: what removable nodes waste, and the free room on the others."""
    removable = {node.name: node for node in fleet.removable()}
    others = (host for name, host in fleet.layout.hosts.items() if name not in removable and name in fleet.rooms)
    return math.fsum(
        [
            *(max(0, fleet.waste(node)) for name, node in removable.items() if name not in fleet.idle),
            *(fleet.survey.values.of_room(host.free) for host in others if host.name not in fleet.idle),
        ]
    )


def _sparing_tolls(draft: Draft) -> float:
    return sum(draft.fleet.survey.sparing_toll(node) for turn in draft.turns for node in turn.sources)


def _spares_enough(draft: Draft) -> bool:
    """A search that spared evictions would remove the same nodes."""
    survey = draft.fleet.survey
    sources = (node for turn in draft.turns for node in turn.sources)
    return all(node.price.weighed - survey.value_of(node) >= survey.sparing_toll(node) for node in sources)


def _left_for_tolls(draft: Draft) -> float:
    """What even the cheapest draft forgoes, on nodes that would add too little to a move."""
    fleet = draft.fleet
    stayed = (node for node in fleet.removable() if node.name not in draft.unborn and node.pods)
    return math.fsum(max(0, min(fleet.waste(node), fleet.toll(node))) for node in stayed)


def _within(budget: float, ranked: Iterable[Keeper]) -> list[Keeper]:
    kept = []
    for each in ranked:
        if each.excess <= budget:
            kept.append(each)
            budget -= each.excess
    return kept
