"""One pod's going: what must hold first, the write, and the wait for its replacement to get a node."""

from msgspec.structs import replace

from eks_spot.controller.actions import Announce, Evict, Release, Write
from eks_spot.controller.progress import Progress, event_reason, give_up, purpose
from eks_spot.model.pods import Plea, Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Departure
from eks_spot.planner import Blockers, full_quota, surges

_REPLACEMENT_SECONDS = 30


def must_wait(pod: Pod, snapshot: Snapshot, settings: Settings, blockers: Blockers) -> str:
    """With the settings of the pod's pool."""
    surging = surges(pod, snapshot.cluster, settings)
    return (
        blockers.of_pods.budget_refusal(pod, surging)
        or blockers.of_pods.shortage(pod, settings)
        or (full_quota(pod, snapshot.cluster) if surging else "")
    )


def depart(move: ActiveMove, pod: Pod, snapshot: Snapshot, settings: Settings) -> Progress:
    """Also asks again, for a departure that the view has yet to show."""
    cluster = snapshot.cluster
    surging = surges(pod, cluster, snapshot.settings_on(pod.node, settings))
    bound = sum(bool(replica.node) for replica in cluster.replicas_of(pod.owner))
    is_new = move.departure is None or move.departure.uid != pod.uid
    move = replace(
        move,
        progress_at=snapshot.now if is_new else move.progress_at,
        departure=Departure(pod=pod.key, uid=pod.uid, owner=pod.owner, replicas=bound),
        released=tuple(dict.fromkeys([*move.released, pod.uid])) if surging else move.released,
        moved=tuple(dict.fromkeys([*move.moved, pod.owner])) if pod.owner else move.moved,
    )
    how = "Starting a successor before it leaves" if surging else "Evicting it from"
    notice = Announce(
        "Pod", pod.key, pod.uid, event_reason(move), f"{how} {pod.node}: {purpose(move)}", move.started_at
    )
    write: Write = Release(*_as_seen(pod, snapshot)) if surging else eviction(pod, snapshot)
    doing = "Starting a successor to" if surging else "Evicting"
    return Progress(move, f"{doing} {pod.key} {'on' if surging else 'from'} {pod.node}", (notice, write))


def eviction(pod: Pod, snapshot: Snapshot) -> Evict:
    others = (each.key for each in snapshot.available_replicas(pod.owner) if each.uid != pod.uid)
    return Evict(*_as_seen(pod, snapshot), witness=min(others, default=""), unready=not pod.ready)


def unconfirmed(move: ActiveMove, snapshot: Snapshot) -> Pod | None:
    """Until the view shows the latest departure it still counts that pod as a replica, so no other may go."""
    pod = snapshot.cluster.pod_with_uid.get(move.departure.uid) if move.departure else None
    return pod if pod and pod.needs_a_home else None


def await_replacement(move: ActiveMove, departure: Departure, snapshot: Snapshot) -> Progress | None:
    cluster, now = snapshot.cluster, snapshot.now
    workload, replicas = cluster.workload_of.get(departure.owner), cluster.replicas_of(departure.owner)
    expected = min(departure.replicas, workload.replicas) if workload else departure.replicas
    if sum(bool(pod.node) for pod in replicas) >= expected:
        return None
    old = cluster.pod_with_uid.get(departure.uid)
    if old and old.stops_by and (old.required or old.claims or not workload):
        departure = replace(departure, blocks_until=old.stops_by)
    pending = [pod for pod in replicas if not pod.node]
    for pod in pending:
        if now - max(pod.created_at, departure.blocks_until) > _REPLACEMENT_SECONDS:
            return give_up(move, now, f"{pod.key} found no node")
    # Only the kinds that keep a count of replicas are sure to make another.
    if not (workload or pending) and now - max(move.progress_at, departure.blocks_until) > _REPLACEMENT_SECONDS:
        return None
    return Progress(replace(move, departure=departure), f"Waiting for the replacement of {departure.pod} to get a node")


def _as_seen(pod: Pod, snapshot: Snapshot) -> tuple[str, str, str, frozenset[str], tuple[Plea, ...]]:
    return pod.key, pod.uid, pod.node, frozenset(each.uid for each in snapshot.cluster.pods_on(pod.node)), pod.pleas
