"""Taking back a move: withdraw what was never delivered, and discard the new nodes that nothing uses."""

from msgspec.structs import replace

from eks_spot.controller.actions import Resize
from eks_spot.controller.backlog import pods_await_nodes
from eks_spot.controller.losses import pressing
from eks_spot.controller.progress import (
    Progress,
    against_deadline,
    is_running,
    termination,
    waiting_pods,
    with_arrivals,
    with_others_noted,
)
from eks_spot.model import keys
from eks_spot.model.cluster import Mark
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Order
from eks_spot.planner import is_stopped


def undo(move: ActiveMove, snapshot: Snapshot, settings: Settings, groups_read_at: float) -> Progress:
    why = move.failure or "it was only a probe"
    status = f"Undoing the move: {why}"
    deregistered_at = move.unlisted_at + settings.load_balancer_wait_seconds if move.unlisted_at else 0
    deadline = max(move.progress_at, deregistered_at) + 2 * settings.launch_timeout_seconds
    move, too_late = against_deadline(move, snapshot.now, deadline)
    if too_late:
        return Progress(None, f"Gave up the move, and left any spare node to the autoscaler: {why}")
    # An older read may not show the last request, and an empty one shows nothing.
    if groups_read_at <= move.progress_at or not snapshot.groups:
        return Progress(move, status)

    withdrawals = [_taken_back(order, snapshot) for order in move.orders]
    move = replace(move, orders=tuple(order for order, _ in withdrawals))
    if resizes := tuple(resize for _, resize in withdrawals if resize):
        return Progress(move, status, resizes)

    move = with_others_noted(move, snapshot)
    if not (spare := spare_newcomers(move, snapshot)):
        return Progress(None, f"Undid the move: {why}")
    overdue = snapshot.now - max(order.last_arrival_at for order in move.orders) > settings.launch_timeout_seconds
    nodes = {instance_id: snapshot.cluster.node_of_instance.get(instance_id) for instance_id in spare}
    if snapshot.cluster.has_load_balancers and (joined := [node for node in nodes.values() if node]):
        # A new node becomes a target as soon as it is Ready.
        unlisted = all(keys.NO_LOAD_BALANCERS_LABEL in node.labels for node in joined)
        move = replace(move, unlisted_at=(move.unlisted_at or snapshot.now) if unlisted else None)
        if move.unlisted_at is None or snapshot.now - move.unlisted_at < settings.load_balancer_wait_seconds:
            return Progress(move, status)
    # An instance that may still join is waited for: it could take pods between our look and its end.
    writes = tuple(
        termination(snapshot, instance_id)
        for instance_id, node in nodes.items()
        if (Mark.CORDONED in node.marks if node else overdue or _is_hopeless(instance_id, snapshot))
    )
    return Progress(move, status, writes)


def spare_newcomers(move: ActiveMove, snapshot: Snapshot) -> list[str]:
    if pressing(snapshot) or others_need_its_nodes(move, snapshot):
        return []
    nodes = {instance_id: snapshot.cluster.node_of_instance.get(instance_id) for instance_id in move.newcomers}
    return [
        instance_id
        for instance_id, node in nodes.items()
        if is_running(snapshot, instance_id)
        and not _makes_up_a_minimum(instance_id, snapshot)
        and (node is None or (snapshot.cluster.is_empty(node.name) and not node.opt_out and not node.being_deleted))
    ]


def others_need_its_nodes(move: ActiveMove, snapshot: Snapshot) -> bool:
    """A probe's node is wanted by no plan, so it is not given up for a pod that the scheduler has yet to try."""
    if move.is_probe and not any(pod.unschedulable for pod in waiting_pods(snapshot)):
        return False
    return pods_await_nodes(snapshot)


def _makes_up_a_minimum(instance_id: str, snapshot: Snapshot) -> bool:
    group = snapshot.members[instance_id].group
    return len(group.members) <= group.min_size and instance_id not in snapshot.state.terminations


def _is_hopeless(instance_id: str, snapshot: Snapshot) -> bool:
    group, instance = snapshot.members[instance_id]
    return is_stopped(snapshot, group) and not group.has_outgrown(instance)


def _taken_back(order: Order, snapshot: Snapshot) -> tuple[Order, Resize | None]:
    order, resize = _withdraw(with_arrivals(order, snapshot), snapshot)
    if resize or all(is_running(snapshot, each) for each in order.arrived):
        return order, resize
    # A refill gets no time of its own, or instances that keep dying would outlast the move.
    refilled = with_arrivals(_reopened(order, snapshot), snapshot)
    return _withdraw(replace(refilled, last_arrival_at=order.last_arrival_at), snapshot)


def _reopened(order: Order, snapshot: Snapshot) -> Order:
    """Its group refills an instance that has ended, unless the capacity went with it. That is asked for, and unmet."""
    running = tuple(each for each in order.arrived if is_running(snapshot, each))
    # One that was interrupted under its pods, and replaced, is settled with that loss.
    replaced = (loss.instance_id for loss in snapshot.state.losses if loss.replacement)
    settled = {*running, *snapshot.state.terminations, *replaced}
    group = snapshot.group_named.get(order.group)
    beyond_others = max(0, group.desired - order.desired_before - len(running)) if group else 0
    unmet = min(len(set(order.arrived) - settled), beyond_others)
    return replace(order, arrived=running, count=len(running) + unmet, withdraw_from=None)


def _withdraw(order: Order, snapshot: Snapshot) -> tuple[Order, Resize | None]:
    if group := snapshot.group_named.get(order.group):
        lowered = max(group.desired - (order.count - len(order.arrived)), len(group.members), group.min_size)
        if order.accepted and lowered < group.desired and order.withdraw_from in (None, group.desired):
            return replace(order, withdraw_from=group.desired), Resize(group.name, group.desired, lowered)
    # From here on, a new instance of the group is someone else's.
    return replace(order, count=len(order.arrived)), None
