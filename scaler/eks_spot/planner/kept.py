"""Why each node stays, once no move is left."""

from dataclasses import replace

from eks_spot.model.errors import listed
from eks_spot.planner.fleet import Fleet, Removable
from eks_spot.planner.proposals import propose, rehearsed
from eks_spot.planner.records import Kept, Reason


def why_they_stay(fleet: Fleet) -> tuple[Kept, ...]:
    standing = [node for node in fleet.removable.values() if node.name in fleet.snapshot.cluster.node_named]
    unprofitable = [_why_no_move(fleet, node) for node in standing if node.pods or not fleet.can_remove([node])]
    blocked = [_running_dry(fleet, kept) or kept for kept in fleet.blocked]
    return tuple(sorted([*blocked, *unprofitable], key=lambda kept: kept.node))


def _running_dry(fleet: Fleet, kept: Kept) -> Kept | None:
    """A node is dear if a move would pay even with room bought for its Jobs, whose like will come again."""
    if not (node := fleet.held_by_jobs.get(kept.node)) or not fleet.can_remove([node]):
        return None
    if not (proposal := propose(fleet, [node])) or not fleet.is_worth_it(proposal.move):
        return None
    detail = f"{kept.detail}. Keeping new pods off it meanwhile is worth ${proposal.move.saving:.4f} an hour"
    return replace(kept, reason=Reason.RUNNING_DRY, detail=detail)


def _why_no_move(fleet: Fleet, node: Removable) -> Kept:
    settings = fleet.settings.with_pool(node.group.settings)
    if not fleet.can_remove([node]):
        return Kept(node.name, Reason.GROUP_MINIMUM, f"{node.group.name} is at its minimum of {node.group.min_size}")
    if settings.keep_preferences and (relaxed := propose(fleet, [node], never_strict=True)):
        move = rehearsed(fleet, relaxed)
        if move and move.gives_up and fleet.is_worth_it(move):
            detail = f"keeping {listed(map(str, move.gives_up))} costs ${move.saving:.4f} an hour"
            return Kept(node.name, Reason.PREFERENCE, detail)
    if not (proposal := propose(fleet, [node])):
        return Kept(node.name, Reason.NO_ROOM, _no_room(fleet, node))
    move = proposal.move
    if fleet.is_worth_it(move):
        return Kept(
            node.name, Reason.NO_ROOM, "its pods would fit elsewhere, but not where the scheduler would put them"
        )
    cost_after = fleet.true_cost_after(move)
    if (saving := move.cost - cost_after) < 1e-6:
        detail = f"it costs ${move.cost:.4f} an hour, and other room for its pods ${cost_after:.4f}"
        return Kept(node.name, Reason.NOTHING_CHEAPER, detail)
    detail = (
        f"moving it would save ${saving:.4f} an hour ({saving / move.cost:.0%}); a move must save "
        f"${settings.min_saving_usd_per_hour:g} and {settings.min_saving_share:.0%}"
    )
    return Kept(node.name, Reason.SAVING_TOO_SMALL, detail)


def _no_room(fleet: Fleet, node: Removable) -> str:
    ruled = next((pod for pod in node.pods if pod.required), None)
    rules = f", under the required affinity or spread of pods such as {ruled.key}" if ruled else ""
    return f"its pods fit on no other node, and no group can launch one for them{rules}"
