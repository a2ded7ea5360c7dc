"""A greedy search: take the most wasteful nodes first, and keep the best move that starts from each."""

from collections.abc import Iterator, Sequence

from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.fleet import Fleet, Removable
from eks_spot.planner.purchase import cheapest_purchase
from eks_spot.planner.records import Advice, Kept, Move, Plan, Reason
from eks_spot.scheduling.packing import hardest_first, overflow
from eks_spot.scheduling.scoring import rehearse

_SET_SIZES = (1, 2, 3, 5)
_REHEARSALS = 4


def plan(snapshot: Snapshot, settings: Settings) -> Plan:
    """Every move until none is left, each as if the one before had been carried out."""
    fleet = Fleet(snapshot, settings)
    moves = (*_empty_nodes(fleet), *_moves(fleet, settings), *_empty_nodes(fleet))
    return Plan(cost=fleet.cost, moves=moves, kept=_kept(fleet, snapshot, settings), unpriced=fleet.unpriced)


def advise(snapshot: Snapshot, settings: Settings) -> Advice:
    """The sidecar needs only the next move, and leaves empty nodes to the autoscaler."""
    fleet = Fleet(snapshot, settings)
    move = next(_moves(fleet, settings), None)
    return Advice(as_of=snapshot.now, move=move, kept=() if move else _kept(fleet, snapshot, settings))


def _moves(fleet: Fleet, settings: Settings) -> Iterator[Move]:
    # Seeds that gave nothing wait for the next sweep. Every move saves money, so the sweeps end.
    fruitless: set[str] = set()
    moved = False
    while True:
        line = _by_waste(fleet)
        for start, seed in enumerate(line):
            if seed.name in fruitless:
                continue
            if move := _best_move(fleet, line[start : start + settings.max_nodes_per_move], settings):
                yield move
                fleet.carry_out(move)
                moved = True
                break
            fruitless.add(seed.name)
        else:
            if not moved:
                return
            fruitless, moved = set(), False


def _by_waste(fleet: Fleet) -> list[Removable]:
    """First the nodes that overpay the most for each pod that would have to move."""

    def overpayment(node: Removable) -> float:
        return (node.price - sum(fleet.going_rate(pod.pod_class) for pod in node.pods)) / len(node.pods)

    occupied = [node for node in fleet.removable.values() if node.pods and fleet.can_remove([node])]
    return sorted(occupied, key=lambda node: (-overpayment(node), node.name))


def _best_move(fleet: Fleet, line: Sequence[Removable], settings: Settings) -> Move | None:
    sizes = sorted({min(size, len(line)) for size in (*_SET_SIZES, len(line))})
    moves = (_move(fleet, line[:size]) for size in sizes if fleet.can_remove(line[:size]))
    worthwhile = [move for move in moves if move and settings.worth_it(move.cost, fleet.true_cost_after(move))]
    return max(worthwhile, key=lambda move: move.saving, default=None)


def _move(fleet: Fleet, sources: Sequence[Removable]) -> Move | None:
    """The cheapest way found to do without these nodes. If that saves nothing, it is returned unrehearsed."""
    names = tuple(node.name for node in sources)
    cost = sum(node.price for node in sources)
    pods = hardest_first(pod for node in sources for pod in node.pods)
    hosts = fleet.hosts_without(names)
    to_buy_for = overflow(hosts, pods)
    for _ in range(_REHEARSALS):
        offers = cheapest_purchase(fleet, to_buy_for, least_priority=max(node.group.priority for node in sources))
        if offers is None:
            return None
        launch = fleet.new_nodes(offers)
        if sum(new.price for new in launch) >= cost:
            return Move(remove=names, launch=launch, pods={}, cost=cost)
        landing = rehearse(pods, [*hosts, *map(fleet.host_of, launch)])
        if not landing.homeless:
            return Move(remove=names, launch=launch, pods=landing.hosts, cost=cost)
        # The scheduler packs less tightly than first-fit: buy room for what it would leave over, too.
        to_buy_for = hardest_first([*to_buy_for, *landing.homeless])
    return None


def _empty_nodes(fleet: Fleet) -> Iterator[Move]:
    """The autoscaler removes these by itself. They are in the plan so that its costs add up."""
    for node in sorted(fleet.removable.values(), key=lambda node: -node.price):
        if not node.pods and fleet.can_remove([node]):
            move = Move(remove=(node.name,), launch=(), pods={}, cost=node.price)
            fleet.carry_out(move)
            yield move


def _kept(fleet: Fleet, snapshot: Snapshot, settings: Settings) -> tuple[Kept, ...]:
    standing = [node for node in fleet.removable.values() if node.name in snapshot.cluster.node_named]
    reasons = [_why_it_stays(fleet, node, settings) for node in standing if node.pods or not fleet.can_remove([node])]
    return tuple(sorted([*fleet.blocked, *reasons], key=lambda kept: kept.node))


def _why_it_stays(fleet: Fleet, node: Removable, settings: Settings) -> Kept:
    if not fleet.can_remove([node]):
        return Kept(node.name, Reason.GROUP_MINIMUM, f"{node.group.name} is at its minimum of {node.group.min_size}")
    if not (move := _move(fleet, [node])):
        return Kept(node.name, Reason.NO_ROOM, "its pods fit on no other node, and no group can launch one for them")
    cost_after = fleet.true_cost_after(move)
    if (saving := move.cost - cost_after) < 1e-6:
        detail = f"it costs ${move.cost:.4f} an hour, and other room for its pods ${cost_after:.4f}"
        return Kept(node.name, Reason.NOTHING_CHEAPER, detail)
    detail = (
        f"moving it would save ${saving:.4f} an hour ({saving / move.cost:.0%}); a move must save "
        f"${settings.min_saving_usd_per_hour:g} and {settings.min_saving_share:.0%}"
    )
    return Kept(node.name, Reason.SAVING_TOO_SMALL, detail)
