"""Letting a dear node run dry: it is closed to new pods for a while, so that its Jobs finish and no others follow."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from eks_spot.controller.actions import RETRY_SECONDS, Announce
from eks_spot.model.cluster import Node
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import State
from eks_spot.planner import Blockers, Kept
from eks_spot.scheduling.gates import Gate


def reopened(snapshot: Snapshot, settings: Settings, paused: bool) -> State:
    """Without the nodes whose time is up, or whose room a pod needs."""
    state, now, nodes = snapshot.state, snapshot.now, snapshot.cluster.node_named
    if not state.drying:
        return state
    present = {name: until for name, until in state.drying.items() if name in nodes}
    closed = {
        name: until
        for name, until in present.items()
        if until > now and not paused and not _is_needed(nodes[name], snapshot)
    }
    rest_until = now + max(settings.run_dry_seconds, settings.backoff_seconds)
    return replace(state, drying=closed, dried={**state.dried, **dict.fromkeys(present.keys() - closed, rest_until)})


def closed(
    state: State, candidates: Sequence[Kept], snapshot: Snapshot, settings: Settings
) -> tuple[State, list[Announce]]:
    drying, notices, blockers = dict(state.drying), [], Blockers(snapshot, settings)
    for kept in candidates:
        node = snapshot.cluster.node_named.get(kept.node)
        if len(drying) >= settings.max_nodes_per_move or node is None or node.name in drying:
            continue
        # The planner looked a while ago.
        if _may_go(node, drying, snapshot) and blockers.may_run_dry(node) and not _is_needed(node, snapshot):
            drying[node.name] = snapshot.now + snapshot.settings_on(node.name, settings).run_dry_seconds
            notices.append(Announce("Node", node.name, node.name, "RunningDry", kept.detail, snapshot.now))
    return replace(state, drying=drying), notices


def _may_go(node: Node, drying: Container[str], snapshot: Snapshot) -> bool:
    """Whether its group would still be above its minimum once those that are closed have gone."""
    if (member := snapshot.members.get(node.instance_id)) is None:
        return False
    fellows = snapshot.nodes_of(member.group)
    return member.group.desired - sum(each.name in drying for each in fellows) > member.group.min_size


def _is_needed(node: Node, snapshot: Snapshot) -> bool:
    gate, now = Gate.of_node(node, node.own_taints), snapshot.now
    return bool(node.opt_out) or any(
        (pod.unschedulable or now - pod.created_at > RETRY_SECONDS)
        and gate.admits(pod.pod_class)
        and pod.pod_class.requests.fits_in(node.allocatable)
        for pod in snapshot.cluster.pending_pods
    )
