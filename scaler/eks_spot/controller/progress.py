"""What the phases of a move share."""

from dataclasses import dataclass

from msgspec.structs import replace

from eks_spot.controller.actions import Terminate, Write
from eks_spot.model.cluster import Pod
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Order, Phase, Source
from eks_spot.planner import Blockers
from eks_spot.scheduling.hosts import Hosts
from eks_spot.scheduling.packing import hardest_first, overflow
from eks_spot.scheduling.scoring import schedule

# A pod that has waited longer is stuck for some other reason, and must not stop consolidation for ever.
_DEMAND_SECONDS = 900


@dataclass(frozen=True, slots=True)
class Progress:
    move: ActiveMove | None
    """None once it is over."""
    status: str
    writes: tuple[Write, ...] = ()
    failed_groups: tuple[str, ...] = ()
    """They are backed off if the move was just given up. If there are none, its sources are."""


def give_up(move: ActiveMove, now: float, why: str, failed_groups: tuple[str, ...] = ()) -> Progress:
    undoing = replace(move, phase=Phase.UNDOING, progress_at=now, failure=why)
    return Progress(undoing, f"Undoing the move: {why}", failed_groups=failed_groups)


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


def objection(move: ActiveMove, snapshot: Snapshot, blockers: Blockers) -> str:
    """What has changed on a source, such as a Job's pod that landed just before the cordon."""
    for source in running_sources(move, snapshot):
        node = snapshot.cluster.node_named.get(source.node)
        if node is None or node.instance_id != source.instance_id:
            return f"{source.node} has left the cluster"
        if kept := blockers.during_a_move(node):
            return f"{source.node} must stay, as {kept.detail}"
    return ""


def pods_to_evict(move: ActiveMove, snapshot: Snapshot) -> list[Pod]:
    nodes = (source.node for source in running_sources(move, snapshot))
    return hardest_first(pod for node in nodes for pod in snapshot.cluster.pods_to_rehome(node))


def has_room(move: ActiveMove, snapshot: Snapshot) -> bool:
    """Whether the pods still on the sources fit the other nodes as they are now."""
    sources, hosts = {source.node for source in move.sources}, Hosts(snapshot.cluster)
    others = [node for node in snapshot.cluster.nodes if node.name not in sources and snapshot.takes_pods(node)]
    room, pods = [hosts.of_node(node) for node in others], pods_to_evict(move, snapshot)
    return not overflow(room, pods) or not schedule(pods, room).homeless


def waiting_pods(snapshot: Snapshot) -> list[Pod]:
    """Pending pods that the scheduler or the autoscaler may yet place."""
    pods = [pod for pod in snapshot.cluster.pending_pods if snapshot.now - pod.created_at < _DEMAND_SECONDS]
    if not pods:
        return []
    hosts = Hosts(snapshot.cluster)
    room = [host for group in snapshot.groups if (host := hosts.of_group(group))]
    unknown_templates = any(group.template is None and group.desired < group.max_size for group in snapshot.groups)
    return [pod for pod in pods if unknown_templates or any(host.takes(pod.pod_class) for host in room)]
