"""A greedy search: take the most wasteful nodes first, and keep the best move that starts from each.

Each move depends only on the fleet as it then stands. So the sidecar, which plans afresh after every move, makes the
same ones as a whole plan.
"""

from collections.abc import Iterator, Sequence

from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.fleet import Fleet, Removable
from eks_spot.planner.kept import why_they_stay
from eks_spot.planner.proposals import propose, rehearsed
from eks_spot.planner.records import Advice, Move, Plan

_SET_SIZES = (1, 2, 3, 5)


def plan(snapshot: Snapshot, settings: Settings) -> Plan:
    """Every move until none is left, each as if the one before had been carried out."""
    fleet = Fleet(snapshot, settings)
    moves = (*_empty_nodes(fleet), *_moves(fleet), *_empty_nodes(fleet))
    return Plan(cost=fleet.cost, moves=moves, kept=why_they_stay(fleet), unpriced=fleet.unpriced)


def advise(snapshot: Snapshot, settings: Settings) -> Advice:
    """The sidecar needs only the next move, and leaves empty nodes to the autoscaler."""
    fleet = Fleet(snapshot, settings)
    move = _next_move(fleet)
    return Advice(as_of=snapshot.now, move=move, kept=() if move else why_they_stay(fleet))


def _moves(fleet: Fleet) -> Iterator[Move]:
    # Every move saves money, so this ends.
    while move := _next_move(fleet):
        yield move
        fleet.carry_out(move)


def _next_move(fleet: Fleet) -> Move | None:
    line, most = _by_waste(fleet), fleet.settings.max_nodes_per_move
    return next(filter(None, (_best_move(fleet, line[start : start + most]) for start in range(len(line)))), None)


def _by_waste(fleet: Fleet) -> list[Removable]:
    """First the nodes that overpay the most for each pod that would have to move."""

    def overpayment(node: Removable) -> float:
        # Rounded, since the order of a sum must not matter.
        return round((node.price - sum(fleet.going_rate(pod.pod_class) for pod in node.pods)) / len(node.pods), 9)

    occupied = [node for node in fleet.removable.values() if node.pods and fleet.can_remove([node])]
    return sorted(occupied, key=lambda node: (-overpayment(node), node.group.name, node.name))


def _best_move(fleet: Fleet, line: Sequence[Removable]) -> Move | None:
    sizes = sorted({min(size, len(line)) for size in (*_SET_SIZES, len(line))})
    sets = (line[:size] for size in sizes if fleet.can_remove(line[:size]))
    proposals = filter(None, (propose(fleet, nodes, limit=sum(node.price for node in nodes)) for nodes in sets))
    worthwhile = [proposal for proposal in proposals if fleet.is_worth_it(proposal.move)]
    for proposal in sorted(worthwhile, key=lambda proposal: -round(proposal.move.saving, 9)):
        if (move := rehearsed(fleet, proposal)) and fleet.is_worth_it(move):
            return move
    return None


def _empty_nodes(fleet: Fleet) -> Iterator[Move]:
    """The autoscaler removes these by itself. They are in the plan so that its costs add up."""
    for node in sorted(fleet.removable.values(), key=lambda node: -node.price):
        if not node.pods and fleet.can_remove([node]):
            move = Move(remove=(node.name,), launch=(), pods={}, cost=node.price)
            fleet.carry_out(move)
            yield move
