"""The marks that nodes should carry. They follow from the state alone, so stray ones are always lifted."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set

from eks_spot.controller.actions import MarkNode
from eks_spot.controller.progress import is_running
from eks_spot.controller.undo import others_need_its_nodes, spare_newcomers
from eks_spot.model import keys
from eks_spot.model.cluster import MARK_TAINTS, Mark, Node
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Phase, State

_HELD = frozenset([Mark.HELD])
_CORDONED = frozenset([Mark.HELD, Mark.CORDONED])


def mark_changes(snapshot: Snapshot, state: State) -> list[MarkNode]:
    wanted = _wanted(snapshot, state)
    changes = []
    for node in (node for node in snapshot.cluster.nodes if node.marks or node.name in wanted):
        marks = frozenset(wanted.get(node.name, ()))
        marks = node.attainable(marks - _HELD if node.opt_out else marks)
        if marks != node.marks and not _is_dying(node, snapshot, state):
            changes.append(MarkNode(node.name, marks))
    # Cordons first: a pod that a taint turns away must not land on a node that is about to be drained.
    return sorted(changes, key=lambda change: Mark.CORDONED not in change.marks)


def how_to_lift(nodes: Sequence[Node]) -> str:
    """The commands, for only what the scaler has set."""
    removals = {
        Mark.HELD: f"annotate node {{}} {keys.SCALE_DOWN_DISABLED}-",
        Mark.UNLISTED: f"label node {{}} {keys.NO_LOAD_BALANCERS_LABEL}-",
        **{mark: f"taint node {{}} {taint.key}-" for mark, taint in MARK_TAINTS.items()},
    }
    commands = [
        command.format(names)
        for mark, command in [(Mark.CORDONED, "uncordon {}"), *removals.items()]
        if (names := " ".join(node.name for node in nodes if mark in node.marks))
    ]
    commands.append(f"annotate node {' '.join(node.name for node in nodes)} {keys.MARKS}-")
    return "To lift them: " + "; ".join(f"kubectl {command}" for command in commands)


def _wanted(snapshot: Snapshot, state: State) -> dict[str, set[Mark]]:
    wanted = defaultdict[str, set[Mark]](set)
    standing = [(state.drying, frozenset([Mark.CLOSED])), (state.spare, _HELD), *_of_losses(state, snapshot)]
    standing.append((set(state.avoided) - {state.move and state.move.target}, {Mark.AVOIDED}))
    for names, marks in [*standing, *(_of_move(state.move, snapshot) if state.move else ())]:
        for name in names:
            wanted[name] |= marks
    return wanted


def _of_losses(state: State, snapshot: Snapshot) -> Iterator[tuple[Iterable[str], Set[Mark]]]:
    for loss in state.losses:
        if node := snapshot.cluster.node_of_instance.get(loss.instance_id):
            unlisted = loss.emptied_at is not None and snapshot.cluster.has_load_balancers
            yield [node.name], _CORDONED | ({Mark.UNLISTED} if unlisted else set())


def _of_move(move: ActiveMove, snapshot: Snapshot) -> Iterator[tuple[Iterable[str], Set[Mark]]]:
    def named(instances: Iterable[str]) -> list[str]:
        return [node.name for each in instances if (node := snapshot.cluster.node_of_instance.get(each))]

    if move.phase is Phase.UNDOING:
        unlisted = {Mark.UNLISTED} if snapshot.cluster.has_load_balancers else set()
        yield named(spare_newcomers(move, snapshot)), _CORDONED | unlisted
        return
    sources, newcomers = [source.node for source in move.sources], named(move.newcomers)
    yield [*sources, *newcomers, *move.destinations], _HELD
    yield set(move.avoided) - {move.target}, {Mark.AVOIDED}
    if move.phase in (Phase.LAUNCHING, Phase.OPENING):
        yield sources, {Mark.AVOIDED}
    # While they are closed, the autoscaler would buy another node for a pod that waits.
    if move.phase is Phase.LAUNCHING and not others_need_its_nodes(move, snapshot):
        yield newcomers, {Mark.CLOSED}
    if move.phase in (Phase.CORDONING, Phase.DRAINING, Phase.RETIRING):
        yield sources, _CORDONED
    # No sooner: with externalTrafficPolicy Local, that would cut off the pods that are still there.
    if move.phase is Phase.RETIRING and snapshot.cluster.has_load_balancers:
        yield sources, {Mark.UNLISTED}


def _is_dying(node: Node, snapshot: Snapshot, state: State) -> bool:
    """A Node outlives its instance for a while, and must not take pods meanwhile."""
    if any(loss.instance_id == node.instance_id for loss in state.losses):
        return False
    ended = node.instance_id in snapshot.members or node.name in state.retired
    return node.being_deleted or (ended and not is_running(snapshot, node.instance_id))
