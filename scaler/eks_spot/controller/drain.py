"""Emptying a move's sources without leaving any workload short, and terminating them."""

from msgspec.structs import replace

from eks_spot.controller.actions import Evict
from eks_spot.controller.progress import Progress, give_up, has_room, pods_to_evict, running_sources, termination
from eks_spot.model.cluster import Owner, Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Eviction

# The scheduler may have chosen a source just before the cordon, and not yet have bound the pod.
_BINDING_SECONDS = 5
_REPLACEMENT_SECONDS = 30


def drain(move: ActiveMove, snapshot: Snapshot, settings: Settings) -> Progress:
    for source in running_sources(move, snapshot):
        if not snapshot.cluster.node_named[source.node].cordoned:
            return give_up(move, snapshot.now, f"someone has uncordoned {source.node}")
    if move.eviction is None and snapshot.now - move.progress_at < _BINDING_SECONDS:
        return Progress(move, "Cordoning")
    progress = _next(move, snapshot)
    # A pod's grace period is its owner's choice, however long, and no sign of trouble.
    stopping = (pod.stops_by or 0 for source in move.sources for pod in snapshot.cluster.pods_on(source.node))
    if progress.move == move and snapshot.now - max([move.progress_at, *stopping]) > settings.drain_timeout_seconds:
        minutes = settings.drain_timeout_seconds / 60
        return give_up(move, snapshot.now, f"it got no further for {minutes:g} minutes ({progress.status})")
    return progress


def _next(move: ActiveMove, snapshot: Snapshot) -> Progress:
    cluster, now = snapshot.cluster, snapshot.now
    pods = pods_to_evict(move, snapshot)
    # Until the view shows the latest eviction, it still counts that pod as ready: touch no other.
    unconfirmed = next((pod for pod in pods if move.eviction and pod.uid == move.eviction.uid), None)
    if move.eviction and not unconfirmed and (waiting := _await_replacement(move, move.eviction, snapshot)):
        return waiting
    if not pods:
        return _terminate(move, snapshot)
    if not has_room(move, snapshot):
        return _spare_a_source(move, snapshot)
    pod = unconfirmed or pods[0]
    if why := _must_wait(pod, snapshot):
        return Progress(move, f"Waiting to evict {pod.key}: {why}")
    if not unconfirmed and pod.owner:
        move = replace(move, eviction=Eviction(pod.key, pod.uid, pod.owner), progress_at=now)
    seen = frozenset(neighbour.uid for neighbour in cluster.pods_on(pod.node))
    return Progress(move, f"Evicting {pod.key} from {pod.node}", (Evict(pod.key, pod.uid, pod.node, seen),))


def _await_replacement(move: ActiveMove, eviction: Eviction, snapshot: Snapshot) -> Progress | None:
    owner = Owner(*eviction.owner)
    workload = snapshot.cluster.workload_of.get(owner)
    replicas = [pod for pod in snapshot.cluster.pods if pod.owner == owner and not pod.terminating]
    if workload is None or sum(bool(pod.node) for pod in replicas) >= workload.replicas:
        return None
    for pod in replicas:
        if not pod.node and snapshot.now - pod.created_at > _REPLACEMENT_SECONDS:
            return give_up(move, snapshot.now, f"{pod.key} found no node")
    return Progress(move, f"Waiting for the replacement of {eviction.pod} to get a node")


def _must_wait(pod: Pod, snapshot: Snapshot) -> str:
    cluster = snapshot.cluster
    workload, ready = cluster.workload_of[pod.owner], snapshot.ready_replicas[pod.owner]
    # A quarter is what a Deployment's own rollout takes down. A StatefulSet may hold a quorum.
    may_be_down = 1 if workload.id.kind == "StatefulSet" else max(1, workload.replicas // 4)
    if ready - pod.ready < max(1, workload.replicas - may_be_down):
        return f"{ready} of {workload.replicas} replicas are ready"
    spent = (budget.key for budget in cluster.budgets if budget.allowed < 1 and budget.pods.selects(pod))
    return next((f"{key} allows 0 disruptions" for key in spent), "")


def _spare_a_source(move: ActiveMove, snapshot: Snapshot) -> Progress:
    """Once pods have moved, keeping one source and finishing beats keeping them all."""
    sources = running_sources(move, snapshot)
    if move.eviction is None or len(sources) == 1:
        return give_up(move, snapshot.now, "its pods no longer fit")
    spared = min(sources, key=lambda source: snapshot.price_of(source.instance_id) or 0)
    rest = tuple(source for source in move.sources if source != spared)
    # Its pod may be the one last evicted, with the view yet to show it.
    if move.eviction.uid in {pod.uid for pod in snapshot.cluster.pods_on(spared.node) if not pod.terminating}:
        return give_up(move, snapshot.now, "its pods no longer fit")
    return Progress(replace(move, sources=rest, progress_at=snapshot.now), f"Keeping {spared.node}: its room is needed")


def _terminate(move: ActiveMove, snapshot: Snapshot) -> Progress:
    sources = running_sources(move, snapshot)
    empty = tuple(termination(snapshot, each.instance_id) for each in sources if snapshot.cluster.is_empty(each.node))
    names = ", ".join(source.node for source in sources)
    return Progress(move, f"Terminating {names}" if empty else f"Waiting for the last pods on {names} to stop", empty)
