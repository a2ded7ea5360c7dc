"""What a plan does with one node or one pod."""

from dataclasses import dataclass
from enum import StrEnum

from eks_spot.model import keys
from eks_spot.model.cluster import Node
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod
from eks_spot.model.resources import Resources, total
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.costs import Obstacles
from eks_spot.planner.records import Kept, Move, Outdated, Plan
from eks_spot.planner.singles import surges
from eks_spot.planner.subjects import Subject, suggestion


class NodeFate(StrEnum):
    REMOVED = "removed"
    KEPT = "kept"
    LAUNCHED = "launched"
    NO_GROUP = "no-group"


class PodFate(StrEnum):
    MOVED = "moved"
    BLOCKS = "blocks"
    STAYS = "stays"
    GOES_WITH_NODE = "goes-with-node"
    LEAVING = "leaving"
    PENDING = "pending"


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeFacts:
    """As the snapshot has it. A new node has the pods that the plan gives it, and no DaemonSet's."""

    name: str
    group: Group | None
    instance_id: str
    type: str
    zone: str
    price: float | None
    allocatable: Resources
    requested: Resources


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeAnswer:
    facts: NodeFacts
    fate: NodeFate
    launched_in: int | None
    """Moves are numbered from 1."""
    removed_in: int | None
    removal: Move | None
    departures: dict[str, str]
    """Where each of its own pods goes."""
    arrivals: dict[str, int]
    """The move that brings each pod to it."""
    kept: Kept | None
    blockers: tuple[Kept, ...]
    """Each with its share of the node's waste."""
    outdated: Outdated | None


@dataclass(frozen=True, slots=True, kw_only=True)
class PodMove:
    number: int
    source: str
    destination: str
    new_in_group: str
    """The destination's group, if the plan launches it."""
    by_surge: bool
    gives_up: tuple[str, ...]
    """For its workload, whose pods are not told apart."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PodAnswer:
    pod: Pod
    workload: str
    fate: PodFate
    moves: tuple[PodMove, ...]
    blockers: tuple[Kept, ...]
    """Those of its own making."""
    node: NodeAnswer | None


NO_PLAN = Plan(cost=0, moves=(), kept=(), unpriced=0)
"""Will do for a pod that is on no node, which no plan moves."""


def answer(subject: Subject, plan: Plan, snapshot: Snapshot, settings: Settings) -> NodeAnswer | PodAnswer:
    snapshot = snapshot.as_paid(settings)
    if isinstance(subject, Pod):
        return _of_pod(subject, plan, snapshot, settings)
    return _of_node(subject, plan, snapshot)


def _of_node(node: Node | str, plan: Plan, snapshot: Snapshot) -> NodeAnswer:
    name, numbered = node if isinstance(node, str) else node.name, list(enumerate(plan.moves, 1))
    arrivals = {key: number for number, move in numbered for key, home in move.pods.items() if home == name}
    facts = _new_facts(name, arrivals, plan, snapshot) if isinstance(node, str) else _facts(node, snapshot)
    launched_in = next((number for number, move in numbered for new in move.launch if new.name == name), None)
    removed_in, removal = next(((number, move) for number, move in numbered if name in move.remove), (None, None))
    own = {*arrivals, *(pod.key for pod in snapshot.cluster.pods_on(name))}
    standing = NodeFate.LAUNCHED if launched_in else NodeFate.KEPT if facts.group else NodeFate.NO_GROUP
    return NodeAnswer(
        facts=facts,
        fate=NodeFate.REMOVED if removal else standing,
        launched_in=launched_in,
        removed_in=removed_in,
        removal=removal,
        departures={key: home for key, home in removal.pods.items() if key in own} if removal else {},
        arrivals=arrivals,
        kept=next((kept for kept in plan.kept if kept.node == name), None),
        blockers=tuple(hold for blocker in plan.blockers for hold in blocker.holds if hold.node == name),
        outdated=next((each for each in plan.outdated if each.node == name), None),
    )


def _facts(node: Node, snapshot: Snapshot) -> NodeFacts:
    member = snapshot.members.get(node.instance_id)
    return NodeFacts(
        name=node.name,
        group=member.group if member else None,
        instance_id=node.instance_id,
        type=member.instance.type if member else node.labels.get(keys.INSTANCE_TYPE_LABEL, ""),
        zone=member.instance.zone if member else node.labels.get(keys.ZONE_LABEL, ""),
        price=snapshot.price_of(node.instance_id),
        allocatable=node.allocatable,
        requested=total(pod.pod_class.requests for pod in snapshot.cluster.pods_on(node.name)),
    )


def _new_facts(name: str, arrivals: dict[str, int], plan: Plan, snapshot: Snapshot) -> NodeFacts:
    launched = {new.name: new for move in plan.moves for new in move.launch}
    if name not in launched:
        nearest = suggestion(name, [f"node/{each}" for each in (*launched, *snapshot.cluster.node_named)])
        raise BadInput(f"the cluster has no node {name!r}, and this plan launches none of that name; {nearest}")
    cluster, group = snapshot.cluster, snapshot.group_named[launched[name].group]
    return NodeFacts(
        name=name,
        group=group,
        instance_id="",
        type=group.types[0] if len(group.types) == 1 else "",
        zone=group.zones[0],
        price=launched[name].price,
        allocatable=group.template.allocatable if group.template else Resources(),
        requested=total(cluster.successor_of(pod).pod_class.requests for pod in cluster.pods if pod.key in arrivals),
    )


def _of_pod(pod: Pod, plan: Plan, snapshot: Snapshot, settings: Settings) -> PodAnswer:
    workload, host = snapshot.cluster.workload_of.get(pod.owner), snapshot.cluster.node_named.get(pod.node)
    title = workload.title if workload else str(pod.owner or "")
    node = _of_node(host, plan, snapshot) if host else None
    found = Obstacles(plan, snapshot, settings).on(node.kept) if node and node.kept else []
    own: dict[tuple[str, ...], Kept] = {}
    for each in found:
        if each.pod == pod.key:
            own.setdefault((each.reason, each.cause, each.fix), each)
    moves = _moves_of(pod, title, plan, snapshot, settings)
    fates = {
        PodFate.MOVED: bool(moves),
        PodFate.BLOCKS: bool(own),
        PodFate.LEAVING: pod.terminating or bool(pod.released),
        PodFate.PENDING: not pod.node,
        PodFate.GOES_WITH_NODE: pod.goes_with_node,
    }
    fate = next((fate for fate, holds in fates.items() if holds), PodFate.STAYS)
    return PodAnswer(pod=pod, workload=title, fate=fate, moves=moves, blockers=tuple(own.values()), node=node)


def _moves_of(pod: Pod, title: str, plan: Plan, snapshot: Snapshot, settings: Settings) -> tuple[PodMove, ...]:
    launched = {new.name: new.group for move in plan.moves for new in move.launch}
    moves, source = [], pod.node
    for number, move in enumerate(plan.moves, 1):
        if not (destination := move.pods.get(pod.key)):
            continue
        if source in launched:
            of_pool = settings.with_pool(snapshot.group_named[launched[source]].settings)
        else:
            of_pool = snapshot.settings_on(source, settings)
        moves.append(
            PodMove(
                number=number,
                source=source,
                destination=destination,
                new_in_group=launched.get(destination, ""),
                by_surge=surges(pod, snapshot.cluster, of_pool),
                gives_up=tuple(each.preference for each in move.gives_up if each.workload == (title or pod.key)),
            )
        )
        source = destination
    return tuple(moves)
