"""Single replicas that have been released: each goes once its successor is available, or is given back."""

from msgspec.structs import replace

from eks_spot.controller.actions import Evict, Restore
from eks_spot.controller.departures import eviction
from eks_spot.controller.losses import doomed_nodes
from eks_spot.model.pods import Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, State
from eks_spot.planner import Blockers


def released_pods(move: ActiveMove, snapshot: Snapshot) -> list[Pod]:
    pods = filter(None, map(snapshot.cluster.pod_with_uid.get, move.released))
    return [pod for pod in pods if pod.still_released]


def objection_to_a_surge(move: ActiveMove, snapshot: Snapshot, settings: Settings, blockers: Blockers) -> str:
    """Such as a rollout that has begun, or a Deployment that has gone."""
    for pod in released_pods(move, snapshot):
        if pod.node in snapshot.cluster.node_named:
            for found in blockers.of_pods.lasting(pod, snapshot.settings_on(pod.node, settings)):
                return f"{pod.node} must stay, as {found.detail}"
    return ""


def without_the_departed(move: ActiveMove, snapshot: Snapshot) -> ActiveMove:
    pods = snapshot.cluster.pod_with_uid
    released = tuple(uid for uid in move.released if uid in pods and not pods[uid].terminating)
    return move if released == move.released else replace(move, released=released, progress_at=snapshot.now)


def awaits_a_successor(move: ActiveMove, snapshot: Snapshot) -> str:
    waiting = (pod for pod in released_pods(move, snapshot) if not has_successor(pod, snapshot))
    return next((f"Waiting for the successor of {pod.key} to be available" for pod in waiting), "")


def succeeded(move: ActiveMove, snapshot: Snapshot, blockers: Blockers) -> tuple[Evict, ...]:
    return tuple(
        eviction(pod, snapshot)
        for pod in released_pods(move, snapshot)
        if has_successor(pod, snapshot) and not blockers.of_pods.budget_refusal(pod, surging=False)
    )


def sweep(snapshot: Snapshot, state: State) -> list[Restore]:
    """A released pod has no owner to end it, so one that no move or doomed node counts on is never left."""
    wanted = state.move.released if state.move else ()
    strays = (pod for pod in snapshot.cluster.pods if pod.still_released and pod.uid not in wanted)
    doomed, workloads = {node.name for _, node in doomed_nodes(snapshot)}, snapshot.cluster.workload_of
    return [Restore(pod.key, pod.uid) for pod in strays if pod.node not in doomed or pod.owner not in workloads]


def has_successor(pod: Pod, snapshot: Snapshot) -> bool:
    workload = snapshot.cluster.workload_of.get(pod.owner)
    return workload is not None and len(snapshot.available_replicas(pod.owner)) >= min(workload.replicas, 1)
