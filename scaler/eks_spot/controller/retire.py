"""The last phase of a move: its sources are empty, and are terminated once nothing outside depends on them."""

from msgspec.structs import replace

from eks_spot.controller.progress import (
    Progress,
    against_deadline,
    give_up,
    running_sources,
    termination,
    with_others_noted,
)
from eks_spot.controller.terminations import keeping_minimums
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove


def retire(move: ActiveMove, snapshot: Snapshot, settings: Settings) -> Progress:
    now, sources = snapshot.now, running_sources(move, snapshot)
    # The marks are in place by now, however long the scaler was away after deciding on them.
    since = now if move.unlisted_at is None else move.unlisted_at
    move = replace(with_others_noted(move, snapshot), unlisted_at=since)
    waits = {source: _wait(source.node, snapshot, snapshot.settings_on(source.node, settings)) for source in sources}
    longest = max(seconds for seconds, _ in waits.values())
    move, too_late = against_deadline(move, now, since + longest + settings.drain_timeout_seconds)
    if too_late:
        return give_up(move, now, f"{sources[0].node} could not be terminated")
    if due := [source for source, (seconds, _) in waits.items() if now - since >= seconds]:
        writes = tuple(termination(snapshot, source.instance_id) for source in due)
        # The autoscaler may have taken an empty node of the group while the new one held it above its minimum.
        writes = tuple(keeping_minimums(writes, snapshot)) if move.renews else writes
        return Progress(move, f"Terminating {', '.join(source.node for source in due)}", writes)
    seconds, what = min(waits.values())
    return Progress(move, f"Waiting for {what}", wake_at=since + seconds)


def _wait(node: str, snapshot: Snapshot, settings: Settings) -> tuple[float, str]:
    """How long from its emptying the node is kept, and what for."""
    waits = [(0.0, "")]
    if attachments := snapshot.cluster.undetached(node):
        waits.append((settings.volume_wait_seconds, f"the volume {attachments[0].volume} to detach from {node}"))
    # Nothing in Kubernetes says when a target has been deregistered, so this one always runs to its end.
    if snapshot.cluster.has_load_balancers:
        waits.append((settings.load_balancer_wait_seconds, f"load balancers to deregister {node}"))
    return max(waits)
