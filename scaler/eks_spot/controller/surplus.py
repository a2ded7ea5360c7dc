"""Removing a second replacement. The autoscaler or the group may have launched one, for pods that could not wait."""

from msgspec.structs import replace

from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Phase, Source, State
from eks_spot.planner import Blockers

# A StatefulSet's pod is only made again once the old one has gone with its node.
_SETTLING_SECONDS = 60


def removal(snapshot: Snapshot, settings: Settings) -> tuple[State, ActiveMove] | None:
    """One node for one loss, which is then forgotten: empty, and younger than that loss's notice."""
    state, now, cluster = snapshot.state, snapshot.now, snapshot.cluster
    for loss in state.losses:
        if not loss.ended_at or now - loss.ended_at < _SETTLING_SECONDS or loss.instance_id in cluster.node_of_instance:
            continue
        for node in cluster.nodes:
            member = snapshot.members.get(node.instance_id)
            if (
                member
                and loss.noticed_at <= node.created_at <= now - _SETTLING_SECONDS
                and cluster.is_empty(node.name)
                and node.name not in state.spare
                and member.group.desired > member.group.min_size
                and not (snapshot.node_backoff(node) or Blockers(snapshot, settings).during_a_move(node))
            ):
                source, saving = Source(node.name, node.instance_id), snapshot.price_of(node.instance_id) or 0
                move = ActiveMove(
                    phase=Phase.OPENING, started_at=now, progress_at=now, sources=(source,), saving=saving
                )
                return replace(state, losses=tuple(each for each in state.losses if each is not loss)), move
    return None
