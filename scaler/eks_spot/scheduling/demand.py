"""The pods that only a new node can help."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from eks_spot.model.pods import Pod
from eks_spot.model.resources import Resources
from eks_spot.model.snapshot import Snapshot
from eks_spot.scheduling.absorbing import absorb
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover
from eks_spot.scheduling.packing import fill, hardest_first

PHANTOM_KUBE_PROXY = Resources(cpu=100, pods=1)
"""The autoscaler adds it, beside the real DaemonSet, to a group that it has seen no node of."""


@dataclass(frozen=True, slots=True)
class Demand:
    movers: Sequence[Mover] = ()
    layout: Layout | None = None
    """None if no pod waits."""
    booked: Mapping[str, Sequence[Pod]] = field(default_factory=dict)
    """By group, the other pending pods, which its booting nodes will take."""

    def copies_needed(self, host: Host, limit: int) -> tuple[int, list[Pod]]:
        """How many such hosts the pods would fill, up to a limit, and which pods those hold."""
        count, rest = 0, [mover for mover in self.movers if host.takes(mover.pod.pod_class)]
        rest.sort(key=lambda mover: -estimator_score(mover.pod.pod_class.requests, host))
        placed: list[Pod] = []
        if self.layout is None:
            return count, placed
        with self.layout.trial():
            while count < limit and rest:
                self.layout.add(new := host.named(f"bought/{count}"))
                hops, rest = fill(self.layout, new.name, rest)
                if not hops:
                    break
                count += 1
                placed += [hop.mover.pod for hop in hops]
        return count, placed


def estimator_score(requests: Resources, host: Host) -> float:
    """The autoscaler packs the pods with the highest first."""
    return requests.cpu / max(host.allocatable.cpu, 1) + requests.memory / max(host.allocatable.memory, 1)


def unmet_demand(snapshot: Snapshot) -> Demand:
    """Pending pods, less those that running or booting nodes will absorb."""
    cluster = snapshot.cluster
    if not (pending := cluster.pending_pods):
        return Demand()
    layout = Layout(cluster, snapshot.groups)
    booting = add_booting_nodes(layout, snapshot)
    room = [*snapshot.nodes_taking_pods(), *booting]
    movers = hardest_first(Mover.of(layout, pod, pod) for pod in pending)
    # A pod with a rule that we cannot judge may be waiting beside room that it cannot use.
    unjudged = [mover for mover in movers if mover.pod.pod_class.unjudged]
    hops, rest = absorb(layout, room, [mover for mover in movers if not mover.pod.pod_class.unjudged])
    booked = defaultdict(list)
    for hop in hops:
        if hop.node in booting:
            booked[booting[hop.node]].append(hop.mover.pod)
    return Demand(hardest_first(unjudged + rest), layout, booked)


def add_booting_nodes(layout: Layout, snapshot: Snapshot) -> dict[str, str]:
    """Returns the group of each, by the name that it is given."""
    added = {}
    for group in snapshot.groups:
        if (count := snapshot.nodes_to_come(group)) and (host := layout.launchable.get(group.name)):
            for number in range(count):
                layout.add(new := host.named(f"{group.name}/{number}"))
                added[new.name] = group.name
    return added
