"""Packing pods as tightly as first-fit allows."""

from collections.abc import Iterable, Sequence

from eks_spot.model.cluster import Pod
from eks_spot.scheduling.hosts import Host


def hardest_first(pods: Iterable[Pod]) -> list[Pod]:
    """Those that choose their nodes, then the largest. Pods are packed, and evicted, in this order."""
    return sorted(pods, key=lambda pod: (not any(pod.pod_class.node_terms), -pod.pod_class.requests.size, pod.key))


def fill(host: Host, pods: Sequence[Pod]) -> tuple[list[Pod], list[Pod]]:
    """The pods that one host takes, in order, and the rest."""
    taken, rest = [], []
    refused = None
    for pod in pods:
        # Replicas come in a row, and what refuses one refuses the next.
        if pod.pod_class is not refused and host.takes(pod.pod_class):
            host = host.holding(pod.pod_class.requests)
            taken.append(pod)
        else:
            refused = pod.pod_class
            rest.append(pod)
    return taken, rest


def overflow(hosts: Iterable[Host], pods: Sequence[Pod]) -> list[Pod]:
    """The pods that none of the hosts has room for."""
    rest = list(pods)
    for host in hosts:
        if not rest:
            break
        _, rest = fill(host, rest)
    return rest


def size_of(pods: Iterable[Pod]) -> float:
    # A pod with no requests still takes a slot; count that as a hundredth of a vCPU.
    return sum(max(pod.pod_class.requests.size, 0.01) for pod in pods)
