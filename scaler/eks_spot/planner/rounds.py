"""From drafts to moves that hold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from eks_spot.model.pods import Pod
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.draft import Draft
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.headroom import ghosts
from eks_spot.planner.records import Kept, Move
from eks_spot.planner.renewals import Renewals
from eks_spot.planner.replay import Replay
from eks_spot.planner.search import Attempt
from eks_spot.planner.survey import Survey
from eks_spot.planner.thrift import Thrift


class _Round(NamedTuple):
    moves: Sequence[Move]
    ghosts: Sequence[Pod]
    """As they are afterwards."""

    def played_on(self, fleet: Fleet) -> Fleet:
        for move in self.moves:
            fleet.carry_out(move)
        fleet.reseat(self.ghosts)
        return fleet


class Rounds:
    """A round is one draft. The next starts where it ends, as planning again would, and seldom finds much."""

    def __init__(self, survey: Survey) -> None:
        self.complete = True
        self._survey, self._first_ghosts = survey, ghosts(survey.snapshot, survey.settings)
        self.fleet = Fleet(survey, self._first_ghosts)
        self.unrenewed: dict[str, Kept] = {}
        self._played: list[_Round] = []
        self._barren: set[Attempt] = set()
        self._kept = frozenset[str]()
        self._understudy: tuple[Fleet, int] | None = None
        """A second fleet, which is slow to build, and how many of the rounds it has seen."""

    @property
    def moves(self) -> list[Move]:
        return [move for played in self._played for move in played.moves]

    def play(self, out_of_time: Callable[[], bool]) -> bool:
        """Whether another round may find more."""
        self._roll(out_of_time)
        search = Thrift(self.fleet, self._as_it_stood, out_of_time, barren=self._barren).search(self._kept)
        draft = search.draft
        self.fleet, made = draft.fleet, draft.unrevised
        if draft.revised:
            self.fleet = self._as_it_stood()
            made = list(replayed(draft, self.fleet))
        as_drafted = [move.homes for move in made] == [turn.homes for turn in draft.turns]
        self._kept = frozenset() if as_drafted else draft.kept
        emptied = list(_empty_nodes(self.fleet))
        headroom = self._headroom_now()
        self._played.append(_Round([*made, *emptied], headroom))
        self.fleet.reseat(headroom)
        if draft.revised and as_drafted:
            self._understudy = _Round(emptied, headroom).played_on(draft.fleet), len(self._played)
        self._barren = search.barren if as_drafted and not (emptied or headroom or draft.fleet.spared) else set()
        self.complete = self.complete and not search.stopped
        return self.complete and bool(made or emptied)

    def _roll(self, out_of_time: Callable[[], bool]) -> None:
        renewals, made = Renewals(self.fleet), []
        for move in renewals.moves(out_of_time):
            self.fleet.carry_out(move)
            made.append(move)
        self.unrenewed, self.complete = renewals.held, not renewals.stopped
        if made:
            headroom = self._headroom_now()
            self._played.append(_Round(made, headroom))
            self.fleet.reseat(headroom)
            self._barren = set()

    def _headroom_now(self) -> list[Pod]:
        """The zones of a spread's next pods depend on where its present ones have gone."""
        if not self._first_ghosts:
            return []
        fleet = self.fleet
        moved = {pod.key: fleet.layout.hosts[name].labels for name, node in fleet.nodes.items() for pod in node.pods}
        return ghosts(fleet.snapshot, fleet.settings, moved)

    def _as_it_stood(self) -> Fleet:
        (fleet, seen), self._understudy = self._understudy or (Fleet(self._survey, self._first_ghosts), 0), None
        for played in self._played[seen:]:
            played.played_on(fleet)
        return fleet


def replayed(draft: Draft, fleet: Fleet) -> Iterator[Move]:
    """A revised draft's turns, tried and carried out on the fleet as it was before. Any that fails is left out."""
    any_made = False
    for turn in draft.turns:
        if move := Replay(fleet, [node.name for node in turn.sources], turn.homes, draft.unborn).move():
            yield move
            fleet.carry_out(move)
            any_made = True
    if not any_made:
        yield draft.unrevised[0]
        fleet.carry_out(draft.unrevised[0])


def renumbered(moves: Sequence[Move], snapshot: Snapshot) -> tuple[Move, ...]:
    """New nodes are named in the order of their launch, without the gaps that the search has left."""
    free = (name for number in count(1) if (name := f"new-{number}") not in snapshot.cluster.node_named)
    names: dict[str, str] = {}
    renamed = []
    for move in moves:
        names |= {new.name: next(free) for new in move.launch}
        renamed.append(
            replace(
                move,
                remove=tuple(names.get(name, name) for name in move.remove),
                launch=tuple(replace(new, name=names[new.name]) for new in move.launch),
                pods={pod: names.get(home, home) for pod, home in move.pods.items()},
                headroom={pod: names.get(home, home) for pod, home in move.headroom.items()},
            )
        )
    return tuple(renamed)


def _empty_nodes(fleet: Fleet) -> Iterator[Move]:
    """The autoscaler removes these by itself. They are in the plan so that its costs add up."""
    for node in sorted(fleet.removable(), key=lambda node: -node.price.paid):
        if not node.pods and fleet.can_remove([node]):
            move = Move(remove=(node.name,), launch=(), pods={}, cost=node.price.paid)
            fleet.carry_out(move)
            yield move
