"""The nodes as they would stand after the moves planned so far."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from zlib import crc32

from msgspec.structs import replace

from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.planner.limits import Limit, Limits, size_limit, size_of_pod
from eks_spot.planner.offers import Offer
from eks_spot.planner.records import Kept, Move, Reason
from eks_spot.planner.rooms import Rooms, Shunning
from eks_spot.planner.routes import movers_of, open_nodes
from eks_spot.planner.survey import Standing, Survey
from eks_spot.planner.worth import Bill, Price, shortfall, summed, toll
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import hardest_first, pack


class Fleet:
    def __init__(self, survey: Survey, ghosts: Iterable[Pod] = ()) -> None:
        self.survey, self.snapshot, self.settings, self.offers = survey, survey.snapshot, survey.settings, survey.offers
        self.layout = Layout(self.snapshot.cluster, self.snapshot.groups)
        self.nodes = {node.name: dataclasses.replace(node, pods=list(node.pods)) for node in survey.nodes}
        self.blocked = dict(survey.blocked)
        self.claimed: dict[str, Kept] = {}
        """Nodes that are kept by a pod which the snapshot does not show on them."""
        self.launched_from: set[str] = set()
        self.reserved: set[str] = set()
        """Nodes that the later moves of an earlier plan count on. They are neither removed nor filled."""
        self.spared = frozenset[str]()
        """Nodes that go only for a saving that is large for their evictions."""
        self.ghosts: dict[str, list[Pod]] = {}
        self.limits = Limits(
            ((group, survey.settings_of(group)) for group in self.snapshot.groups),
            ((node.group, pod) for node in survey.nodes for pod in node.pods),
            self.snapshot.spot_launches_left,
        )
        self.idle: set[str] = set()
        """Empty nodes, and those left by a move that will be tried again. A pod that lands on one keeps it."""
        for node in sorted(survey.nodes, key=lambda node: (bool(node.pods), -node.price.paid)):
            self.idle.update([node.name] if self._is_on_its_way_out(node) else [])
        self.rooms = Rooms(self.layout)
        self._marks: dict[str, int] = {}
        self._wastes: dict[str, float] = {}
        self._numbered = 0
        for node in survey.nodes:
            self.limits.levels.update(dict.fromkeys(node.caps, sum(map(size_of_pod, node.pods))))
        for name in open_nodes(self.snapshot, ()):
            self._open(name)
        self._seat_pending_pods()
        self.reseat(ghosts)

    @contextmanager
    def offering(self, offers: Iterable[Offer]) -> Iterator[None]:
        usual, self.offers = self.offers, {offer.group.name: offer for offer in offers}
        try:
            yield
        finally:
            self.offers = usual

    def removable(self) -> list[Standing]:
        """But for their groups' minimums."""
        return [node for node in self.nodes.values() if not self.must_stay(node.name)]

    def must_stay(self, name: str) -> bool:
        return name in self.blocked or name in self.reserved

    def waste(self, node: Standing) -> float:
        if node.name not in self._wastes:
            # Rounded, since the order of a sum must not matter.
            self._wastes[node.name] = round(node.price.weighed - self.survey.value_of(node), 9)
        return self._wastes[node.name]

    def toll(self, node: Standing) -> float:
        usual = toll(node.price, node.evictions, self.settings)
        return max(usual, self.survey.sparing_toll(node)) if node.name in self.spared else usual

    def mark(self, name: str) -> int:
        """The same for nodes that differ only in their names and their pods'."""
        if name not in self._marks:
            node = self.nodes.get(name)
            pods = node.pods if node else self.snapshot.cluster.pods_to_rehome(name)
            self._marks[name] = sum(map(_checksum, [node.group.name if node else name, *(pod.owner for pod in pods)]))
        return self._marks[name]

    def can_add(self, *groups: Group) -> bool:
        """A node of each. New nodes come before the old ones go, so the limits must hold for both together."""
        return not self.limits.passed_by_launching(groups)

    def can_remove(self, nodes: Sequence[Standing]) -> bool:
        """A group's empty nodes go first, so they cannot make up its minimum."""
        for group in {node.group.name: node.group for node in nodes if node.group.min_size}.values():
            going = {node.name for node in nodes if node.group is group}
            if any(self.nodes[name].pods for name in going):
                going.update(name for name in self.idle if self.nodes[name].group is group and name not in self.blocked)
            if self.limits.levels[size_limit(group)] - len(going) < group.min_size:
                return False
        return True

    def new_names(self) -> Iterator[str]:
        names = (f"new-{number}" for number in count(self._numbered + 1))
        return (
            name for name in names if name not in self.layout.hosts and name not in self.snapshot.cluster.node_named
        )

    def movers_on(self, sources: Sequence[Standing], zones: Mapping[str, frozenset[str]] | None = None) -> list[Mover]:
        return hardest_first(
            mover
            for node in sources
            for mover in movers_of(self.layout, node.pods, self.snapshot, self.survey.settings_of(node.group), zones)
        )

    def bill(self, move: Move) -> Bill:
        launched = (self.offers[new.group].price for new in move.launch)
        woken = (self.nodes[name].price for name in sorted(self.idle.intersection(move.homes.values())))
        return Bill(summed(self.nodes[name].price for name in move.remove), summed([*launched, *woken]), len(move.pods))

    def shortfall(self, bill: Bill) -> str:
        return shortfall(bill, self.snapshot, self.settings)

    def exposures(self, move: Move) -> Iterator[tuple[Pod, Limit, int]]:
        """What each pod's move adds to a cap, or takes off it."""
        caps, homes = {new.name: self.survey.every_offer[new.group].caps for new in move.launch}, move.homes
        for source in map(self.nodes.__getitem__, move.remove):
            for pod in source.pods:
                home = homes[pod.key]
                there = self.nodes[home].caps if home in self.nodes else caps.get(home, ())
                if there != source.caps:
                    size = size_of_pod(pod)
                    yield from ((pod, limit, -size) for limit in source.caps)
                    yield from ((pod, limit, size) for limit in there)

    def passed_cap(self, move: Move) -> Limit | None:
        changes = Counter[Limit]()
        for _, limit, change in self.exposures(move):
            changes[limit] += change
        return self.limits.passed_by(changes)

    def objection(self, move: Move) -> str:
        """Why it may not be the next move, whatever the scheduler would make of it."""
        sources, groups = (
            [self.nodes[name] for name in move.remove],
            [self.offers[new.group].group for new in move.launch],
        )
        if any(map(self.must_stay, move.remove)) or not self.can_remove(sources):
            return "a node must stay"
        if not self.can_add(*groups):
            return "a group or pool is full"
        if any(group.priority < node.group.priority for group in groups for node in sources):
            return "a group's priority is too low"
        return str(self.passed_cap(move) or "") or self.shortfall(self.bill(move))

    def carry_out(self, move: Move) -> None:
        for _, limit, change in self.exposures(move):
            self.limits.levels[limit] += change
        for new in move.launch:
            offer = self.survey.every_offer[new.group]
            self.launched_from.add(offer.group.launches_from)
            self.layout.add(offer.host.named(new.name))
            self.nodes[new.name] = Standing(new.name, offer.group, offer.price, offer.caps)
            self.limits.levels.update(self.limits.stocks_of(offer.group))
            self._numbered = max(self._numbered, int(new.name.removeprefix("new-")))
        homes = move.homes
        for node in [self.nodes.pop(name) for name in move.remove]:
            self.layout.remove(node.name)
            self.rooms.close(node.name)
            self.idle.discard(node.name)
            self.ghosts.pop(node.name, None)
            self.limits.levels.subtract(self.limits.stocks_of(node.group))
            for pod in node.pods:
                self._lodge(self.snapshot.cluster.successor_of(pod), homes[pod.key], came_from=node.group)
        for name in dict.fromkeys(homes.values()):
            self._open(name)

    def reseat(self, ghosts: Iterable[Pod]) -> None:
        """Each where a fleet that was built afresh would have it."""
        for name, seated in self.ghosts.items():
            for ghost in seated:
                self.layout.lift(ghost, name)
            if node := self.nodes.get(name):
                node.pods[:] = [pod for pod in node.pods if not pod.ghost]
                self.idle.update([name] if not node.pods and self._may_go_empty(node) else [])
            self._forget(name)
            self._open(name)
        self.ghosts = {}
        for ghost in sorted(ghosts, key=_choosy_first):
            self._seat(ghost)

    def _lodge(self, pod: Pod, name: str, came_from: Group | None = None) -> None:
        self.layout.place(pod := replace(pod, node=name), name)
        self.idle.discard(name)
        self._forget(name)
        if pod.ghost:
            self.ghosts.setdefault(name, []).append(pod)
        if home := self.nodes.get(name):
            home.pods.append(pod)
            # Under another pool's settings, a pod that could be moved may keep its new node.
            if came_from and not pod.ghost and home.group.settings != came_from.settings:
                found = self.survey.blockers.of_pods.lasting(pod, self.survey.settings_of(home.group))
                if blocker := next(found, None):
                    self._claim(Kept(name, *blocker))

    def _claim(self, kept: Kept) -> None:
        self.claimed.setdefault(kept.node, kept)
        self.blocked.setdefault(kept.node, kept)

    def _forget(self, name: str) -> None:
        self._marks.pop(name, None)
        self._wastes.pop(name, None)

    def _open(self, name: str) -> None:
        price = self.nodes[name].price if name in self.nodes else Price()
        unit_price = price.weighed / max(self.layout.hosts[name].allocatable.size, 0.001)
        outdated = Shunning.OUTDATED if name in self.survey.to_renew else Shunning.NONE
        shunning = Shunning.AWAITING_THE_ROLL if name in self.survey.shunned else outdated
        self.rooms.open(name, (shunning + (name in self.idle), round(unit_price, 9), self.mark(name)))

    def _is_on_its_way_out(self, standing: Standing) -> bool:
        backed_off = self.snapshot.node_backoff(self.snapshot.cluster.node_named[standing.name])
        return bool(not standing.pods or backed_off) and self._may_go_empty(standing)

    def _may_go_empty(self, standing: Standing) -> bool:
        """No more of a group go than its minimum allows. The rest are paid for, and free to fill."""
        node, group = self.snapshot.cluster.node_named.get(standing.name), standing.group
        going = sum(self.nodes[name].group is group for name in self.idle - {standing.name}) if group.min_size else 0
        return not (node and node.opt_out) and self.limits.levels[size_limit(group)] - going > group.min_size

    def _seat_pending_pods(self) -> None:
        """The room that they are about to take is not free, and its node is not empty."""
        pending = (pod for pod in self.snapshot.cluster.pending_pods if not pod.pod_class.unjudged)
        movers = hardest_first(Mover.of(self.layout, pod, pod) for pod in pending)
        for mover, name in pack(self.layout, self.rooms.every() if movers else [], movers)[0]:
            self.idle.discard(name)
            self._open(name)
            if name in self.nodes:
                detail = f"{mover.pod.key} is Pending, and has room on it"
                self._claim(Kept(name, Reason.UNSETTLED, detail, pod=mover.pod.key))

    def _seat(self, ghost: Pod) -> None:
        """Only room that is there can be kept."""
        if host := next(
            (each for each in self.rooms.taking(ghost.pod_class) if self.layout.allows(ghost, each.name)), None
        ):
            self._lodge(ghost, host.name)
            self._open(host.name)


def _choosy_first(ghost: Pod) -> tuple[bool, float]:
    """Or others would take the only room that they have."""
    return not any(ghost.pod_class.node_terms), -ghost.pod_class.requests.size


@lru_cache(maxsize=16384)
def _checksum(thing: object) -> int:
    return crc32(str(thing).encode())
