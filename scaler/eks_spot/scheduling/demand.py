"""The pods that only a new node can help."""

from eks_spot.model.cluster import Pod
from eks_spot.model.snapshot import Snapshot
from eks_spot.scheduling.hosts import Hosts
from eks_spot.scheduling.packing import hardest_first, overflow


def unmet_demand(snapshot: Snapshot, hosts: Hosts) -> list[Pod]:
    """Pending pods, less those that running or booting nodes will absorb."""
    if not (pending := hardest_first(snapshot.cluster.pending_pods)):
        return []
    room = [hosts.of_node(node) for node in snapshot.cluster.nodes if snapshot.takes_pods(node)]
    for group in snapshot.groups:
        if (count := snapshot.nodes_to_come(group)) and (host := hosts.of_group(group)):
            room += [host] * count
    # A pod with a rule that we cannot judge may be waiting beside room that it cannot use.
    unjudged = [pod for pod in pending if pod.pod_class.unjudged]
    return hardest_first(unjudged + overflow(room, [pod for pod in pending if not pod.pod_class.unjudged]))
