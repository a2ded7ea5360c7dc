"""What the phases of a move share."""

import math
from dataclasses import dataclass

from msgspec.structs import replace

from eks_spot.controller.actions import Announce, Terminate, Write
from eks_spot.model.pods import Pod
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Order, Phase, Source
from eks_spot.planner import Blockers
from eks_spot.scheduling.hosts import Hosts

# A pod that has waited longer is stuck for some other reason, and must not stop consolidation for ever.
_DEMAND_SECONDS = 900
# During a move, a scaler that is running ticks several times in this.
_AWAY_SECONDS = 30
# Long enough for a few tries at a termination.
_LAST_CHANCE_SECONDS = 120
WARM_UP_SECONDS = 180
"""A Ready node may still carry start-up taints, or lack its GPUs and volumes until their drivers run."""


@dataclass(frozen=True, slots=True)
class Progress:
    move: ActiveMove | None
    """None once it is over."""
    status: str
    writes: tuple[Write, ...] = ()
    failed_groups: tuple[str, ...] = ()
    """They are backed off if the move was just given up. If there are none, its sources are."""
    blameless: bool = False
    """It was given up on the user's word, so nothing is backed off."""
    wake_at: float = math.inf
    too_dear: bool = False
    """Its failed groups did launch, but at too high a price. Its sources are backed off with them."""


def give_up(
    move: ActiveMove, now: float, why: str, failed_groups: tuple[str, ...] = (), *, blameless: bool = False
) -> Progress:
    undoing = replace(
        move, phase=Phase.UNDOING, progress_at=now, failure=why, route=(), avoided=(), released=(), unlisted_at=None
    )
    untouched = move.phase in (Phase.LAUNCHING, Phase.OPENING)
    notices = () if untouched else tuple(node_event(move, each.node, "MoveUndone", why) for each in move.sources)
    return Progress(undoing, f"Undoing the move: {why}", notices, failed_groups, blameless)


def against_deadline(move: ActiveMove, now: float, deadline: float) -> tuple[ActiveMove, bool]:
    """Whether to stop trying. A deadline that passed while the scaler was away leaves it a last chance."""
    if now <= deadline:
        return replace(move, overdue_since=None), False
    if move.overdue_since is None and now - deadline < _AWAY_SECONDS:
        return move, True
    since = now if move.overdue_since is None else move.overdue_since
    return replace(move, overdue_since=since), now - since > _LAST_CHANCE_SECONDS


def node_event(move: ActiveMove, node: str, reason: str, message: str) -> Announce:
    # kubectl finds a node's events by its name in place of its uid.
    return Announce("Node", node, node, reason, message, move.started_at)


def purpose(move: ActiveMove) -> str:
    launched = ", ".join(f"{order.count} from {order.group}" for order in move.orders)
    how = f"{'new' if move.renews else 'cheaper'} nodes ({launched})" if launched else "the room on other nodes"
    replacing = f"replacing {', '.join(source.node for source in move.sources)} with {how}"
    if move.renews:
        return f"{replacing}, as outdated ({move.renews})"
    return f"{replacing} saves ${move.saving:.4f} an hour"


def event_reason(move: ActiveMove) -> str:
    return "ReplacingOutdated" if move.renews else "Consolidating"


def is_running(snapshot: Snapshot, instance_id: str) -> bool:
    member = snapshot.members.get(instance_id)
    return member is not None and member.instance.counts


def termination(snapshot: Snapshot, instance_id: str) -> Terminate:
    node = snapshot.cluster.node_of_instance.get(instance_id)
    return Terminate(snapshot.members[instance_id].group.name, instance_id, node.name if node else None)


def running_sources(move: ActiveMove, snapshot: Snapshot) -> list[Source]:
    return [source for source in move.sources if is_running(snapshot, source.instance_id)]


def with_arrivals(order: Order, snapshot: Snapshot) -> Order:
    group = snapshot.group_named.get(order.group)
    if group is None or not (order.accepted or group.desired >= order.desired_before + order.count):
        return order
    new = [each.id for each in group.members if each.id not in (*order.instances_before, *order.arrived)]
    arrived = (*order.arrived, *new)[: order.count]
    last_arrival_at = order.last_arrival_at if arrived == order.arrived else snapshot.now
    return replace(order, accepted=True, arrived=arrived, last_arrival_at=last_arrival_at)


def with_others_noted(move: ActiveMove, snapshot: Snapshot) -> ActiveMove:
    """Keeps up with what others have asked of its groups, so that the refill of a new instance can be told from it."""
    return replace(move, orders=tuple(_with_others_noted(order, snapshot) for order in move.orders))


def _with_others_noted(order: Order, snapshot: Snapshot) -> Order:
    group, ending = snapshot.group_named.get(order.group), snapshot.state.terminations
    alive = sum(is_running(snapshot, each) and each not in ending for each in order.arrived)
    if not (group and 0 < alive == order.count and group.desired >= len(group.members)):
        return order
    others = dict.fromkeys([*order.instances_before, *(each.id for each in group.members)])
    instances = tuple(each for each in others if each not in order.arrived)
    return replace(order, desired_before=group.desired - order.count, instances_before=instances)


def objection(move: ActiveMove, snapshot: Snapshot, blockers: Blockers, *, but_for_jobs: bool = False) -> str:
    """What has changed on a source, such as a Job's pod that landed just before the cordon."""
    for source in running_sources(move, snapshot):
        node = snapshot.cluster.node_named.get(source.node)
        if node is None or node.instance_id != source.instance_id:
            return f"{source.node} has left the cluster"
        if kept := blockers.during_a_move(node, but_for_jobs=but_for_jobs):
            return f"{source.node} must stay, as {kept.detail}"
    return ""


def waiting_pods(snapshot: Snapshot) -> list[Pod]:
    """Pending pods that the scheduler or the autoscaler may yet place."""
    pods = [pod for pod in snapshot.cluster.pending_pods if snapshot.now - pod.created_at < _DEMAND_SECONDS]
    if not pods:
        return []
    hosts = Hosts(snapshot.cluster)
    room = [host for group in snapshot.groups if (host := hosts.of_group(group))]
    unknown_templates = any(group.template is None and group.desired < group.max_size for group in snapshot.groups)
    return [pod for pod in pods if unknown_templates or any(host.takes(pod.pod_class) for host in room)]
