"""The moves that replace outdated nodes, and why the rest stay. They keep every safety rule, and need save nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from eks_spot.model.groups import Group
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.limits import size_limit
from eks_spot.planner.offers import Offer, can_launch_once_steady, is_steady
from eks_spot.planner.outdated import is_stopped, proven_versions
from eks_spot.planner.proposals import holds_all
from eks_spot.planner.records import Kept, Move, Reason
from eks_spot.planner.replacements import repacked, route_for, swapped
from eks_spot.planner.survey import Standing
from eks_spot.planner.unrenewed import described, waiting_for_its_group, why_no_replacement

# Groups that are tried in turn for one node. Each try is a rehearsal.
_MOST_STAND_INS = 4
# After this many tries in a row have failed in a pool, its other nodes are only tried one for one.
_PATIENCE = 20


class Renewals:
    def __init__(self, fleet: Fleet) -> None:
        self.held: dict[str, Kept] = {}
        """Why each outdated node stays. It is whole once `moves` has run out."""
        self.stopped = False
        """It ran out of time."""
        self._fleet, self._snapshot, self._outdated = fleet, fleet.snapshot, fleet.survey.outdated
        self._proven = proven_versions(fleet.snapshot) if self._outdated else set()
        self._hinted_groups = {each.group for each in self._outdated.values() if each.hinted}
        groups = (self._snapshot.group_named[name] for name in {each.group for each in self._outdated.values()})
        self._awaited_groups = {group.name for group in groups if self._is_worth_waiting_for(group)}
        self._failures = Counter[str]()

    def moves(self, out_of_time: Callable[[], bool] = lambda: False) -> Iterator[Move]:
        """Each must be carried out on the fleet before the next is asked for."""
        fleet, line, before = self._fleet, [], None
        for node in filter(None, map(fleet.nodes.get, self._outdated)):
            if kept := self._blocker(node):
                self._hold(kept)
            else:
                line.append(node)
        line.sort(key=lambda node: (not self._outdated[node.name].hinted, node.group.name, fleet.mark(node.name)))
        # A move may make room for a node that was passed over.
        while line and len(line) != before:
            before = len(line)
            for batch in self._batches(line):
                if out_of_time():
                    self.stopped = True
                    return
                yield from self._split_until_made(batch)
            line = [node for node in line if node.name in fleet.nodes]
        for node in line:
            self._hold(why_no_replacement(fleet, node))

    def still_holds(self, move: Move) -> bool:
        fleet, offers = self._fleet, self._fleet.survey.every_offer
        if not (self._outdated.keys() >= set(move.remove) and all(new.group in offers for new in move.launch)):
            return False
        sources = [fleet.nodes[name] for name in move.remove]
        if any(map(self._blocker, sources)) or not self._is_allowed(move):
            return False
        with fleet.offering(offers.values()):
            return route_for(fleet, sources, move.launch, move.pods) is not None

    def _hold(self, kept: Kept) -> None:
        self.held[kept.node] = described(kept, self._outdated[kept.node])

    def _blocker(self, node: Standing) -> Kept | None:
        snapshot, stop = self._snapshot, self._snapshot.state.roll.stop
        if not self._outdated[node.name].wanted:
            return Kept(node.name, Reason.ROLL_OFF, "replace_outdated is false")
        if stop and is_stopped(snapshot, node.group):
            return Kept(node.name, Reason.ROLL_STOPPED, f"the roll has stopped: {stop.why}")
        survey, real = self._fleet.survey, snapshot.cluster.node_named[node.name]
        kept = survey.blockers.before_a_renewal(real) if node.name in survey.blocked else None
        if kept := kept or self._fleet.claimed.get(node.name):
            return kept
        waits = node.group.name in self._awaited_groups and not self._outdated[node.name].hinted
        return waiting_for_its_group(node) if waits else None

    def _is_worth_waiting_for(self, group: Group) -> bool:
        """It is only changing size. Another group may be far dearer, and the pods would then move twice."""
        snapshot, settings = self._snapshot, self._fleet.settings
        if is_steady(snapshot, group) or not (group.template and group.market):
            return False
        waited = snapshot.now - snapshot.state.roll.resizing.get(group.name, snapshot.now)
        return waited <= settings.launch_timeout_seconds and can_launch_once_steady(snapshot, group, settings)

    def _is_proven(self, group: Group) -> bool:
        """In a plan, every launch is taken to have joined."""
        version = group.launches_from
        return not version or version in self._proven or version in self._fleet.launched_from

    def _batches(self, line: Sequence[Standing]) -> Iterator[list[Standing]]:
        """Nodes of an untried version go singly until one has proved it. The fleet may change between batches."""
        filling = defaultdict[object, list[Standing]](list)
        for node in line:
            if node.pods and not self._is_proven(node.group):
                yield [node]
                continue
            key = node.group.kin, node.group.priority, self._outdated[node.name].hinted, bool(node.pods)
            filling[key].append(node)
            if len(filling[key]) == self._fleet.settings.max_nodes_per_move:
                yield filling.pop(key)
        yield from filling.values()

    def _split_until_made(self, nodes: Sequence[Standing]) -> Iterator[Move]:
        if not (nodes := [node for node in nodes if node.name not in self._fleet.claimed]):
            return
        pool = nodes[0].group.kin
        if move := next((each for each in self._ways(nodes) if each and self._is_allowed(each)), None):
            self._failures[pool] = 0
            yield move
            return
        self._failures[pool] += 1
        if half := len(nodes) // 2:
            yield from self._split_until_made(nodes[:half])
            yield from self._split_until_made(nodes[half:])

    def _ways(self, nodes: Sequence[Standing]) -> Iterator[Move | None]:
        """The best first. A hinted node's own group is the last resort."""
        fleet, first = self._fleet, self._outdated[nodes[0].name]
        why = "; ".join(dict.fromkeys(self._outdated[node.name].why for node in nodes))
        offers = self._offers_for(nodes[0])
        if not any(node.pods for node in nodes):
            yield repacked(fleet, nodes, (), why)
            if len(nodes) > 1:
                return
        choices = [offers]
        if first.hinted and (elsewhere := [offer for offer in offers if offer.group.name not in self._hinted_groups]):
            choices = [elsewhere, offers] if len(nodes) == 1 else [elsewhere]
        patient = self._failures[nodes[0].group.kin] < _PATIENCE
        for usable in choices:
            if patient and all(self._is_priced(node) and self._is_proven(node.group) for node in nodes):
                priced = (offer for offer in usable if offer.group.name in fleet.offers)
                yield repacked(fleet, nodes, [offer for offer in priced if self._is_proven(offer.group)], why)
            own = {offer.group.name: offer for offer in usable}
            if all(node.group.name in own for node in nodes):
                likes = [own[node.group.name] for node in nodes]
                if fleet.can_add(*(each.group for each in likes)):
                    yield swapped(fleet, nodes, likes, why)
            if len(nodes) == 1:
                for offer in islice(self._stand_ins(nodes[0], usable), _MOST_STAND_INS):
                    move = swapped(fleet, nodes, [offer], why)
                    yield None if move and fleet.passed_cap(move) else move

    def _offers_for(self, node: Standing) -> list[Offer]:
        """Those of its own pool, as no saving bounds what another's might cost."""
        return [
            offer
            for offer in self._fleet.survey.every_offer.values()
            if offer.group.kin == node.group.kin and offer.group.priority >= node.group.priority
            if self._fleet.can_add(offer.group)
        ]

    def _stand_ins(self, node: Standing, offers: Sequence[Offer]) -> Iterator[Offer]:
        """Other groups, one of whose nodes could take its place. Without prices, only those that are like its own."""
        fleet, own = self._fleet, node.group
        if self._is_priced(node):
            others = [offer for offer in offers if offer.group.name in fleet.offers]
        else:
            others = [offer for offer in offers if _is_like(offer.group, own)]
        others.sort(key=lambda offer: offer.price.weighed)
        movers = fleet.movers_on([node]) if others else []
        return (offer for offer in others if offer.group is not own and holds_all(offer.host, movers))

    def _is_priced(self, node: Standing) -> bool:
        return bool(node.price.paid) and self._snapshot.launch_price(node.group) is not None

    def _is_allowed(self, move: Move) -> bool:
        fleet = self._fleet
        sources = [fleet.nodes[name] for name in move.remove]
        groups = [fleet.survey.every_offer[new.group].group for new in move.launch]
        if not fleet.can_add(*groups):
            return False
        at_stake = [*groups, *(node.group for node in sources if node.pods)]
        if len(groups) != 1 and not all(map(self._is_proven, at_stake)):
            return False
        growth = Counter(group.name for group in groups)
        growth.subtract(node.group.name for node in sources)
        return all(
            fleet.limits.levels[size_limit(node.group)] + growth[node.group.name] >= node.group.min_size
            for node in sources
        )


def _is_like(group: Group, other: Group) -> bool:
    sizes = {each.template.allocatable if each.template else None for each in (group, other)}
    return group.market is other.market and len(sizes) == 1
