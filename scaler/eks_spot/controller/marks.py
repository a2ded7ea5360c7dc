"""The marks that nodes should carry. They follow from the state alone, so stray ones are always lifted."""

from collections.abc import Sequence

from eks_spot.controller.actions import MarkNode
from eks_spot.controller.progress import is_running
from eks_spot.controller.undo import spare_newcomers
from eks_spot.model import keys
from eks_spot.model.cluster import Mark, Node
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import Phase, State

_HELD = frozenset([Mark.HELD])
_CORDONED = frozenset([Mark.HELD, Mark.CORDONED])


def mark_changes(snapshot: Snapshot, state: State) -> list[MarkNode]:
    wanted = _wanted(snapshot, state)
    changes = []
    for node in snapshot.cluster.nodes:
        marks = wanted.get(node.name, frozenset())
        if node.opt_out:
            marks -= _HELD
        if marks != node.marks and not _is_dying(node, snapshot, state):
            changes.append(MarkNode(node.name, marks))
    return changes


def how_to_lift(nodes: Sequence[str]) -> str:
    names = " ".join(nodes)
    return (
        f"To lift them: kubectl uncordon {names}; kubectl taint node {names} {keys.DRAINING_TAINT}-; "
        f"kubectl annotate node {names} {keys.MARKS}- {keys.SCALE_DOWN_DISABLED}-"
    )


def _wanted(snapshot: Snapshot, state: State) -> dict[str, frozenset[Mark]]:
    if not (move := state.move):
        return {}
    nodes = snapshot.cluster.node_of_instance
    if move.phase is Phase.UNDOING:
        return {nodes[spare].name: _CORDONED for spare in spare_newcomers(move, snapshot) if spare in nodes}
    held = [*move.destinations, *(nodes[newcomer].name for newcomer in move.newcomers if newcomer in nodes)]
    sources = [source.node for source in move.sources]
    return dict.fromkeys(held, _HELD) | dict.fromkeys(sources, _HELD if move.phase is Phase.LAUNCHING else _CORDONED)


def _is_dying(node: Node, snapshot: Snapshot, state: State) -> bool:
    """A Node outlives its instance for a while, and must not take pods meanwhile."""
    ended = node.instance_id in snapshot.members or node.name in state.retired
    return node.being_deleted or (ended and not is_running(snapshot, node.instance_id))
