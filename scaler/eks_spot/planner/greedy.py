"""A greedy search: take the most wasteful nodes first, and keep the best move that starts from each.

Each move depends only on the fleet as it then stands. So the sidecar, which plans afresh after every move, makes the
same ones as a whole plan, unless a cool-down or a node's youth holds one back.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from eks_spot.model.pods import PodClass
from eks_spot.model.resources import total
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.bound import lower_bound
from eks_spot.planner.costs import wastes, with_blockers
from eks_spot.planner.fleet import Fleet, Removable
from eks_spot.planner.kept import why_they_stay
from eks_spot.planner.proposals import Proposal, propose, rehearsed
from eks_spot.planner.records import Advice, Kept, Move, Plan, Reason
from eks_spot.scheduling.hosts import Host

_SET_SIZES = (1, 2, 3, 5)


def plan(snapshot: Snapshot, settings: Settings, *, out_of_time: Callable[[], bool] = lambda: False) -> Plan:
    """Every move until none is left, each as if the one before had been carried out."""
    snapshot = snapshot.as_paid(settings)
    fleet = Fleet(snapshot, settings)
    moves = list(_empty_nodes(fleet))
    # Every move saves money, so this ends.
    while (complete := not out_of_time()) and (move := _next_move(fleet)):
        moves.append(move)
        fleet.carry_out(move)
    moves += _empty_nodes(fleet)
    kept = why_they_stay(fleet) if complete else _unexamined(fleet)
    found = Plan(cost=fleet.cost, moves=tuple(moves), kept=kept, unpriced=fleet.unpriced, complete=complete)
    found = replace(found, lower_bound=lower_bound(snapshot))
    return with_blockers(found, wastes(found, snapshot, fleet.going_rate), snapshot, settings)


def _unexamined(fleet: Fleet) -> tuple[Kept, ...]:
    standing = (name for name in fleet.removable if name in fleet.snapshot.cluster.node_named)
    left = (Kept(name, Reason.OUT_OF_TIME, "the time limit ran out before the search was over") for name in standing)
    return tuple(sorted([*fleet.blocked, *left], key=lambda kept: kept.node))


def advise(snapshot: Snapshot, settings: Settings) -> Advice:
    """The sidecar needs only the next move, and leaves empty nodes to the autoscaler."""
    fleet = Fleet(snapshot, settings)
    # As in a plan, so that the move is the same whether or not the autoscaler has got round to them.
    empty = [node for node in fleet.removable.values() if not node.pods and node.name in fleet.idle]
    usable = [node for node in empty if snapshot.takes_pods(snapshot.cluster.node_named[node.name])]
    fleet.set_aside(node.name for node in empty)
    if move := _next_move(fleet):
        return Advice(as_of=snapshot.now, move=_reusing(fleet, usable, move))
    # Their room may still serve where no group can launch the like.
    move = _next_move(fleet := Fleet(snapshot, settings)) if empty else None
    return Advice(as_of=snapshot.now, move=move, kept=() if move else why_they_stay(fleet))


def _reusing(fleet: Fleet, empty: Sequence[Removable], move: Move) -> Move:
    """No node is launched while one like it stands empty."""
    stand_ins: dict[str, str] = {}
    classes = {pod.key: pod.pod_class for name in move.remove for pod in fleet.removable[name].pods}
    for new in move.launch:
        pods = [classes[key] for key, home in move.pods.items() if home == new.name]
        alike = (node.name for node in empty if node.group.name == new.group and node.price <= new.price)
        free = (name for name in alike if name not in stand_ins.values())
        if name := next((name for name in free if _takes_all(fleet.layout.hosts[name], pods)), None):
            stand_ins[new.name] = name
    return replace(
        move,
        launch=tuple(new for new in move.launch if new.name not in stand_ins),
        pods={pod: stand_ins.get(home, home) for pod, home in move.pods.items()},
        cost=move.cost - sum(node.price for node in empty if node.name in stand_ins.values()),
    )


def _takes_all(host: Host, pods: Sequence[PodClass]) -> bool:
    return all(map(host.takes, pods)) and total(pod.requests for pod in pods).fits_in(host.free)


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
        if (move := rehearsed(fleet, _without_twins(fleet, proposal))) and fleet.is_worth_it(move):
            return move
    return None


def _without_twins(fleet: Fleet, proposal: Proposal) -> Proposal:
    """A node that would be replaced by its like stays, if the move then saves as much."""
    for name in proposal.move.remove:
        node, move = fleet.removable[name], proposal.move
        if len(move.remove) > 1 and any(new.group == node.group.name for new in move.launch):
            smaller = propose(fleet, [fleet.removable[each] for each in move.remove if each != name], limit=move.cost)
            if smaller and round(smaller.move.saving - move.saving, 9) >= 0 and fleet.is_worth_it(smaller.move):
                proposal = smaller
    return proposal


def _empty_nodes(fleet: Fleet) -> Iterator[Move]:
    """The autoscaler removes these by itself. They are in the plan so that its costs add up."""
    for node in sorted(fleet.removable.values(), key=lambda node: -node.price):
        if not node.pods and fleet.can_remove([node]):
            move = Move(remove=(node.name,), launch=(), pods={}, cost=node.price)
            fleet.carry_out(move)
            yield move
