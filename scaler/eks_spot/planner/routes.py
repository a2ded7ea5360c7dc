"""What planning a move and carrying it out both need: its pods as movers, and the nodes that may take them."""

from collections.abc import Container, Iterable, Mapping

from eks_spot.model.pods import Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.planner.singles import surges
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover


def movers_of(
    layout: Layout,
    pods: Iterable[Pod],
    snapshot: Snapshot,
    settings: Settings,
    zones: Mapping[str, frozenset[str]] | None = None,
) -> list[Mover]:
    """With the settings of the pool that the pods are in, and by key, the zones that some are held to."""
    cluster = snapshot.cluster
    return [
        Mover.of(
            layout,
            pod,
            cluster.successor_of(pod),
            surges=surges(pod, cluster, settings),
            strict=settings.keep_preferences,
            any_architecture=settings.change_architecture,
            zones=zones.get(pod.key) if zones else None,
        )
        for pod in pods
    ]


def open_nodes(snapshot: Snapshot, sources: Container[str]) -> list[str]:
    """Those of an old launch template come last, so that a route is mended with them only if it must be."""
    nodes = [node for node in snapshot.cluster.nodes if node.name not in sources and snapshot.takes_pods(node)]
    if snapshot.state.roll.cohorts:
        behind = {each.id for group in snapshot.groups for each in group.instances if group.has_outgrown(each)}
        nodes.sort(key=lambda node: node.instance_id in behind)
    return [node.name for node in nodes]
