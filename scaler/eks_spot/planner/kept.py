"""Why each node stays, once no move is left."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from eks_spot.model.errors import listed
from eks_spot.planner.fleet import Fleet
from eks_spot.planner.headroom import purpose
from eks_spot.planner.proposals import Proposal, made_good, rehearsed, undercutting
from eks_spot.planner.records import Kept, Reason
from eks_spot.planner.sketch import Task, sketch, task_for
from eks_spot.planner.survey import Standing
from eks_spot.planner.worth import NOTHING, Bill, Price, least_share_of_fleet


def why_they_stay(
    fleet: Fleet, unrenewed: Mapping[str, Kept], out_of_time: Callable[[], bool] = lambda: False, *, every: bool = True
) -> tuple[Kept, ...]:
    """For a node that the roll should replace, what holds that back.

    Without `every`, it leaves out the nodes that nothing blocks. Those take most of the time.
    """
    kept = []
    for node in (fleet.nodes[each.name] for each in fleet.survey.nodes if each.name in fleet.nodes):
        if (held := unrenewed.get(node.name)) and held.reason is not Reason.ROLL_OFF:
            kept.append(_running_dry(fleet, node, held) or held)
        elif blocker := fleet.blocked.get(node.name):
            kept.append(blocker if out_of_time() else _running_dry(fleet, node, blocker) or blocker)
        elif not fleet.can_remove([node]):
            detail = f"{node.group.name} is at its minimum of {node.group.min_size}"
            kept.append(Kept(node.name, Reason.GROUP_MINIMUM, detail))
        elif every and node.pods and out_of_time():
            kept.append(Kept(node.name, Reason.OUT_OF_TIME, "the time limit ran out before the search was over"))
        elif every and node.pods:
            kept.append(Kept(node.name, *_why_no_move(fleet, node)))
    return tuple(kept)


def _running_dry(fleet: Fleet, node: Standing, kept: Kept) -> Kept | None:
    """A node is dear if a move would pay even with room bought for its Jobs, whose like will come again."""
    cluster = fleet.snapshot.cluster
    if not any(pod.finishes for pod in node.pods) or node.evictions != len(cluster.pods_to_rehome(node.name)):
        return None
    if not (fleet.can_remove([node]) and fleet.survey.blockers.may_run_dry(cluster.node_named[node.name])):
        return None
    if node.name in fleet.survey.shunned:
        return replace(kept, reason=Reason.RUNNING_DRY)
    if _others_go_first(fleet, node):
        return None
    if not (proposal := _best(fleet, _task(fleet, node))) or fleet.shortfall(bill := fleet.bill(proposal.move)):
        return None
    detail = f"{kept.detail}. Keeping new pods off it meanwhile is worth ${bill.saving.paid:.4f} an hour"
    return replace(kept, reason=Reason.RUNNING_DRY, detail=detail)


def _others_go_first(fleet: Fleet, node: Standing) -> bool:
    """Its pool's surplus nodes are being left to empty. To close any node would work against that."""
    state = fleet.snapshot.state
    others = (fleet.nodes[name] for name in state.avoided if name in fleet.nodes and name not in state.spare)
    return any(each.group.kin == node.group.kin for each in others)


def _why_no_move(fleet: Fleet, node: Standing) -> tuple[Reason, str]:
    task = _task(fleet, node)
    proposal = _best(fleet, task)
    bill = fleet.bill(proposal.move) if proposal else None
    if bill and not fleet.shortfall(bill):
        if node.name in fleet.reserved:
            return Reason.COOLDOWN, "it is part of a move that waits for workloads to cool down or settle"
        if node.name in fleet.spared and bill.saving.weighed < (toll := fleet.toll(node)):
            return Reason.SAVING_TOO_SMALL, f"{_saving(bill)}, and {_sparing(fleet, node, toll)}"
        if not (proposal and rehearsed(fleet, proposal, task.rooms)):
            return Reason.NO_ROOM, "its pods would fit elsewhere, but not where the scheduler would put them"
        return Reason.SAVING_TOO_SMALL, f"{_saving(bill)}, too little to repack a fleet of this size for"
    suspects = (_preference, _headroom, _exposure, _risk, _barred_group)
    if found := next(filter(None, (suspect(fleet, task) for suspect in suspects)), None):
        return found
    if not bill:
        ruled = next((pod for pod in node.pods if pod.required and not pod.ghost), None)
        rules = f", under the required affinity or spread of pods such as {ruled.key}" if ruled else ""
        return Reason.NO_ROOM, f"its pods fit on no other node, and no group can launch one for them{rules}"
    if bill.saving.paid < NOTHING:
        detail = f"it costs ${bill.before.paid:.4f} an hour, and other room for its pods ${bill.after.paid:.4f}"
        return Reason.NOTHING_CHEAPER, detail
    return Reason.SAVING_TOO_SMALL, f"{_saving(bill)}, and {fleet.shortfall(bill)}"


def _task(fleet: Fleet, node: Standing) -> Task:
    return replace(task_for(fleet, [node]), lenient=True)


def _best(fleet: Fleet, task: Task) -> Proposal | None:
    """Only a sketch that pays is worth trying on the layout."""
    proposal = sketch(fleet, task)
    pays = proposal and not fleet.shortfall(fleet.bill(proposal.move))
    return made_good(fleet, proposal, task.rooms) if proposal and pays else proposal


def _paying(fleet: Fleet, proposal: Proposal | None) -> Bill | None:
    return bill if proposal and not fleet.shortfall(bill := fleet.bill(proposal.move)) else None


def _preference(fleet: Fleet, task: Task) -> tuple[Reason, str] | None:
    if not any(mover.strict for mover in task.movers):
        return None
    proposal = _best(fleet, replace(task, movers=[replace(mover, strict=False) for mover in task.movers]))
    move = rehearsed(fleet, proposal, task.rooms) if proposal and _paying(fleet, proposal) else None
    if not (move and move.gives_up):
        return None
    return Reason.PREFERENCE, f"keeping {listed(map(str, move.gives_up))} costs ${move.saving:.4f} an hour"


def _headroom(fleet: Fleet, task: Task) -> tuple[Reason, str] | None:
    if not fleet.ghosts or not (proposal := sketch(fleet, replace(task, waived=Reason.HEADROOM))):
        return None
    ghosts = [
        ghost for name in (*proposal.move.remove, *proposal.move.pods.values()) for ghost in fleet.ghosts.get(name, ())
    ]
    if not (ghosts and (bill := _paying(fleet, proposal))):
        return None
    return Reason.HEADROOM, f"{_saving(bill)}, but take the room that is kept for {purpose(ghosts[0])}"


def _exposure(fleet: Fleet, task: Task) -> tuple[Reason, str] | None:
    held = [mover.pod for mover in task.movers if mover.zones is not None]
    if not (held or any(offer.caps for offer in fleet.offers.values())):
        return None
    proposal = sketch(fleet, replace(task, movers=fleet.movers_on(task.nodes), waived=Reason.EXPOSURE))
    if not (proposal and (bill := _paying(fleet, proposal))):
        return None
    if cap := fleet.passed_cap(proposal.move):
        return Reason.EXPOSURE, f"{_saving(bill)}, but pass {cap}"
    return (Reason.EXPOSURE, f"{_saving(bill)}, but leave the workload of {held[0].key} in one zone") if held else None


def _risk(fleet: Fleet, task: Task) -> tuple[Reason, str] | None:
    if all(offer.price.paid == offer.price.weighed for offer in fleet.offers.values()):
        return None
    if not (proposal := sketch(fleet, replace(task, waived=Reason.RISK))):
        return None
    weighed = fleet.bill(proposal.move)
    before, after = weighed.before.paid, weighed.after.paid
    bill = Bill(Price(before, before), Price(after, after), weighed.evictions)
    if fleet.shortfall(bill) or not fleet.shortfall(weighed):
        return None
    pools = (fleet.offers[new.group].group.pool for new in proposal.move.launch)
    if len(proposal.move.launch) > 1 and any(map(fleet.survey.slot_prices.get, pools)):
        return Reason.NO_ROOM, f"{_saving(bill)}, but on more nodes than its pool's maximum leaves to spare"
    return (
        Reason.RISK,
        f"{_saving(bill)}, too little for the risk of interruption on {listed(proposal.move.launch_summary)}",
    )


def _barred_group(fleet: Fleet, task: Task) -> tuple[Reason, str] | None:
    priority, groups = task.nodes[0].group.priority, [offer.group for offer in fleet.offers.values()]
    if all(group.priority >= priority and fleet.can_add(group, *[group] * len(task.movers)) for group in groups):
        return None
    for waived in (None, Reason.NO_ROOM):
        if not ((proposal := sketch(fleet, replace(task, waived=waived))) and (bill := _paying(fleet, proposal))):
            continue
        if offer := undercutting(fleet, proposal):
            return Reason.NO_ROOM, f"{_saving(bill)}, but on spot that costs more than the on-demand {offer.group.name}"
        launched = [fleet.offers[new.group].group for new in proposal.move.launch]
        if lower := next((group for group in launched if group.priority < priority), None):
            return Reason.NO_ROOM, f"{_saving(bill)}, but {lower.name} has a lower priority"
        if limit := fleet.limits.passed_by_launching(launched):
            return Reason.NO_ROOM, f"{_saving(bill)}, but new nodes come before old ones go, and would pass {limit}"
    return None


def _saving(bill: Bill) -> str:
    return f"moving it would save ${bill.saving.paid:.4f} an hour ({bill.saving.paid / bill.before.paid:.0%})"


def _sparing(fleet: Fleet, node: Standing, toll: float) -> str:
    return (
        f"min_saving_share asks ${toll:.4f} for {node.evictions} evictions"
        f" while all moves together would save under {least_share_of_fleet(fleet.settings):.1%} of the fleet's cost"
    )
