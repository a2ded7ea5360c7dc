"""The pods that only a new node can help."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eks_spot.model import keys
from eks_spot.model.cluster import Pod
from eks_spot.model.resources import total
from eks_spot.model.snapshot import Snapshot
from eks_spot.scheduling.hosts import Host, Hosts
from eks_spot.scheduling.packing import fill, hardest_first
from eks_spot.scheduling.topology import Topology, matters_to


@dataclass(frozen=True, slots=True)
class Demand:
    pods: Sequence[Pod] = ()
    topology: Topology | None = None
    """None if no pod's place depends on where the others are."""

    def copies_needed(self, host: Host, limit: int) -> tuple[int, list[Pod]]:
        """How many such hosts the pods would fill, up to a limit, and which pods those hold."""
        count, pods, topology = 0, self.pods, self.topology and self.topology.copy()
        placed: list[Pod] = []
        while count < limit:
            taken, pods = _fill(host, pods, topology, topology.add_node(host) if topology else {})
            if not taken:
                break
            count += 1
            placed += taken
        return count, placed


def unmet_demand(snapshot: Snapshot, hosts: Hosts) -> Demand:
    """Pending pods, less those that running or booting nodes will absorb."""
    cluster = snapshot.cluster
    if not (pending := hardest_first(cluster.pending_pods)):
        return Demand()
    topology = Topology.of(cluster) if matters_to(pending, cluster) else None
    running = filter(snapshot.takes_pods, cluster.nodes)
    room: list[tuple[Host, Mapping[str, str]]] = [
        (hosts.of_node(node), {keys.HOSTNAME_LABEL: node.name, **node.labels}) for node in running
    ]
    for group in snapshot.groups:
        if (count := snapshot.nodes_to_come(group)) and (host := hosts.of_group(group)):
            room += [(host, topology.add_node(host) if topology else {}) for _ in range(count)]
    # A pod with a rule that we cannot judge may be waiting beside room that it cannot use.
    unjudged = [pod for pod in pending if pod.pod_class.unjudged]
    rest, waiting = [pod for pod in pending if not pod.pod_class.unjudged], None
    # Under a spread, a pod in one zone makes room for the next in another.
    while rest and len(rest) != waiting and (topology or waiting is None):
        waiting = len(rest)
        for index, (host, labels) in enumerate(room):
            taken, rest = _fill(host, rest, topology, labels)
            if taken:
                room[index] = host.holding(total(pod.pod_class.requests for pod in taken)), labels
    return Demand(hardest_first(unjudged + rest), topology) if unjudged or rest else Demand()


def _fill(
    host: Host, pods: Sequence[Pod], topology: Topology | None, labels: Mapping[str, str]
) -> tuple[list[Pod], list[Pod]]:
    if topology is None:
        return fill(host, pods)
    taken, rest = [], []
    refused = None
    for pod in pods:
        # Replicas come in a row, and what refuses one refuses the next.
        kind = (pod.pod_class, pod.owner or pod.uid)
        if kind != refused and host.takes(pod.pod_class) and topology.allows(pod, labels):
            host = host.holding(pod.pod_class.requests)
            topology.place(pod, labels)
            taken.append(pod)
        else:
            refused = kind
            rest.append(pod)
    return taken, rest
