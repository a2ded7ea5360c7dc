"""The sidecar's next move. Outdated nodes come first. Other empty nodes are left to the autoscaler."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from eks_spot.model.pods import Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner import sequels
from eks_spot.planner.draft import Draft
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.headroom import ghosts, keeps_headroom
from eks_spot.planner.kept import why_they_stay
from eks_spot.planner.records import Advice, Move, Outdated, Sequel
from eks_spot.planner.renewals import Renewals
from eks_spot.planner.replay import Replay
from eks_spot.planner.rounds import renumbered, replayed
from eks_spot.planner.survey import Survey
from eks_spot.planner.thrift import Thrift

# Once it has a move, it searches on until it has packed this many pods. On a small cluster that is to the end.
_WORK = 4000


def advise(
    snapshot: Snapshot,
    settings: Settings,
    earlier: Advice | None = None,
    give_way: Callable[[], bool] = lambda: False,
    *,
    explains: bool = True,
) -> Advice:
    """It goes on with the plan behind its earlier advice for as long as that holds.

    `give_way` is called often, and may block while more urgent work is done. It returns False.
    Without `explains`, the same advice comes sooner, but gives no reason for a node that nothing blocks.
    """
    survey, sequel = Survey(snapshot, settings), earlier.sequel if earlier else None
    give_way()
    headroom = ghosts(survey.snapshot, settings)
    give_way()
    fleet = Fleet(survey, headroom)
    spare = tuple(name for name in fleet.ghosts if name in fleet.nodes and not fleet.nodes[name].evictions)
    if snapshot.state.move:
        return Advice(as_of=snapshot.now, move=None, spare=spare, sequel=sequel)
    renewals = Renewals(fleet)
    if move := next(renewals.moves(), None):
        return Advice(as_of=snapshot.now, move=renumbered([move], snapshot)[0], spare=spare, unrenewed=renewals.held)
    to_keep = sequel.kept if sequel else frozenset[str]()
    if sequel:
        # The plan has its own places for the headroom. Seated afresh, that could take the room of a later move.
        move, sequel = sequels.resumed(sequel, _without_headroom(survey, spare) if headroom else fleet, len(headroom))
    if move is None:
        fleet.reserved.update(sequels.nodes_of(sequel) if sequel else ())
        draft = _searched(fleet, headroom, to_keep, give_way)
        fleet, (move, fresh) = draft.fleet, _first_move(draft, headroom)
        sequel = sequel or fresh
    advice = Advice(as_of=snapshot.now, move=None, spare=spare, sequel=sequel, unrenewed=renewals.held)
    if move:
        return replace(advice, move=renumbered([move], snapshot)[0])
    # The log shows the first node of each reason.
    kept = sorted(
        why_they_stay(fleet, renewals.held, out_of_time=give_way, every=explains),
        key=lambda each: _urgency(survey.outdated.get(each.node)),
    )
    return replace(advice, kept=tuple(kept))


def _urgency(outdated: Outdated | None) -> float:
    return outdated.since if outdated and outdated.wanted else math.inf


def still_holds(move: Move, snapshot: Snapshot, settings: Settings) -> bool:
    """On a newer snapshot than the one that it was planned on."""
    maybe_spare = move.homes.values() if keeps_headroom(snapshot.groups, settings) else ()
    fleet = _without_headroom(Survey(snapshot, settings), maybe_spare)
    if move.renews:
        return Renewals(fleet).still_holds(move)
    groups = [offer.group for new in move.launch if (offer := fleet.offers.get(new.group))]
    # A new node that is only for headroom is in no route, and must be allowed too.
    allowed = len(groups) == len(move.launch) and fleet.can_add(*groups)
    return allowed and Replay(fleet, move.remove, move.pods, {new.name: new for new in move.launch}).holds()


def _without_headroom(survey: Survey, spare: Iterable[str]) -> Fleet:
    """The empty nodes that headroom keeps cost nothing more to fill."""
    fleet = Fleet(survey)
    fleet.idle.difference_update(spare)
    return fleet


def _searched(fleet: Fleet, headroom: Sequence[Pod], to_keep: frozenset[str], give_way: Callable[[], bool]) -> Draft:
    def afresh() -> Fleet:
        another = Fleet(fleet.survey, headroom)
        another.reserved = fleet.reserved
        return another

    return Thrift(fleet, afresh, give_way, work=_WORK).search(to_keep).draft


def _first_move(draft: Draft, headroom: Sequence[Pod]) -> tuple[Move | None, Sequel | None]:
    if not draft.turns:
        return None, None
    move = next(replayed(draft, Fleet(draft.fleet.survey, headroom))) if draft.revised else draft.unrevised[0]
    return move, sequels.of(draft, move, len(headroom))
