"""A move's route, checked against the cluster as it is now and mended if need be."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from eks_spot.controller.progress import running_sources
from eks_spot.model.pods import Pod
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.state import ActiveMove, Leg
from eks_spot.planner import movers_of, open_nodes
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import Hop, follow, mended
from eks_spot.scheduling.steering import MOST_AVOIDED, to_avoid


def pods_to_move(move: ActiveMove, snapshot: Snapshot) -> list[Pod]:
    return [pod for source in running_sources(move, snapshot) for pod in snapshot.cluster.pods_to_rehome(source.node)]


class Route:
    def __init__(self, move: ActiveMove, snapshot: Snapshot, settings: Settings) -> None:
        cluster, sources = snapshot.cluster, [source.node for source in running_sources(move, snapshot)]
        self._layout = layout = Layout(cluster, snapshot.groups)
        self._names = open_nodes(snapshot, {source.node for source in move.sources})
        self._leaving = [pod for name in sources for pod in cluster.pods_on(name) if pod.terminating or pod.released]
        movers: dict[str, Mover] = {}
        for name in sources:
            layout.cordon(name)
            found = movers_of(layout, cluster.pods_to_rehome(name), snapshot, snapshot.settings_on(name, settings))
            movers |= {mover.pod.uid: mover for mover in found}
        planned = [Hop(movers.pop(uid), leg.node) for leg in move.route for uid in leg.pods if uid in movers]
        with self._settled():
            hops = mended(layout, planned, list(movers.values()), self._names)
        self.holds, self.hops = hops is not None, hops or []

    @property
    def legs(self) -> tuple[Leg, ...]:
        runs = groupby(self.hops, lambda hop: hop.node)
        return tuple(Leg(node, tuple(hop.mover.pod.uid for hop in run)) for node, run in runs)

    def avoided(self, so_far: Sequence[str]) -> tuple[str, ...]:
        """None is let off before the end, which would only be more writes."""
        return tuple(dict.fromkeys([*so_far, *to_avoid(self._layout, self.hops, self._names)]))[: 2 * MOST_AVOIDED]

    def may_come_next(self, hop: Hop) -> bool:
        """Whether its pod would land at once, and the others still after it."""
        if not hop.mover.may_land(self._layout, hop.node):
            return False
        if hop is self.hops[0] or not hop.mover.entangled:
            return True
        with self._settled():
            return not follow(self._layout, [hop, *(other for other in self.hops if other is not hop)])[1]

    @contextmanager
    def _settled(self) -> Iterator[None]:
        """Without the pods that are on their way out. A hop that they hinder only has to wait."""
        with self._layout.trial():
            for pod in self._leaving:
                self._layout.count(pod, pod.node, -1)
            yield
