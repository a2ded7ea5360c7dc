"""What a run costs, in dollars and in waiting."""

from eks_spot.model.cluster import Cluster
from eks_spot.model.pod_lists import PodList
from eks_spot.model.snapshot import Snapshot
from eks_spot.sim.replay.series import Series
from eks_spot.sim.replay.workloads import Workloads
from eks_spot.sim.world import World


class Meter:
    def __init__(self, world: World, workloads: Workloads, seconds: float) -> None:
        self.series = Series(seconds)
        self.pending_pod_seconds = self.downtime_seconds = 0.0
        self._world, self._workloads, self._start = world, workloads, world.clock.now
        self._billed: object = None
        self._usd_per_hour, self._nodes = 0.0, 0
        self._watched: Cluster | None = None
        self._serving: set[str] = set()
        """The services that have had a ready pod since they last had none to run."""
        self._pending = self._down = 0

    def look(self) -> None:
        world = self._world
        if (billed := (list(world.cloud.groups.values()), world.prices)) != self._billed:
            groups, prices = self._billed = billed
            snapshot = Snapshot(now=0, cluster=Cluster(), groups=groups, prices=prices).as_paid(world.settings)
            # An instance is billed from its launch until it begins to shut down.
            running = [each.id for group in groups for each in group.instances if each.state != "Terminating"]
            self._usd_per_hour, self._nodes = sum(snapshot.price_of(each) or 0 for each in running), len(running)
        if (cluster := world.kubernetes.cluster()) is not self._watched:
            self._watched, pods, services = cluster, cluster.pods_by_owner, self._workloads.services
            self._pending = len(cluster.pending_pods)
            serving = {
                name
                for name, owners in services.items()
                for owner in owners
                if owner in pods and pods[owner].finding(_serves)
            }
            self._serving = self._serving.intersection(services) | serving
            self._down = len(self._serving) - len(serving)

    def count(self, since: float) -> None:
        """What it last saw, as having held until now."""
        now = self._world.clock.now
        self.series.add(since - self._start, now - self._start, self._usd_per_hour, self._nodes)
        self.pending_pod_seconds += self._pending * (now - since)
        self.downtime_seconds += self._down * (now - since)


def _serves(pods: PodList) -> bool:
    return any(pod.serves for pod in pods)
