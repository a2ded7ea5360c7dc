"""Where kube-scheduler puts a pod when several nodes could take it."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from eks_spot.model.cluster import Pod, PodClass
from eks_spot.scheduling.hosts import Host

_TAINT_WEIGHT = 3


class Scoring(Enum):
    LEAST_ALLOCATED = auto()
    """The scheduler's default."""
    MOST_ALLOCATED = auto()


class Landing(NamedTuple):
    hosts: dict[str, str]
    """By pod."""
    homeless: list[Pod]


def schedule(pods: Sequence[Pod], hosts: Iterable[Host], scoring: Scoring = Scoring.LEAST_ALLOCATED) -> Landing:
    """Binds the pods one by one. Preferred affinities and soft spreads are not modelled."""
    open_hosts = {host.name: host for host in hosts}
    landing = Landing({}, [])
    for pod in pods:
        pod_class = pod.pod_class
        scores = {name: _score(pod_class, host, scoring) for name, host in open_hosts.items() if host.takes(pod_class)}
        if scores:
            best = landing.hosts[pod.key] = max(scores, key=scores.__getitem__)
            open_hosts[best] = open_hosts[best].holding(pod_class.requests)
        else:
            landing.homeless.append(pod)
    return landing


def rehearse(pods: Sequence[Pod], hosts: Sequence[Host]) -> Landing:
    """The landing under the default scoring, unless either scoring would leave a pod without a node."""
    usual = schedule(pods, hosts)
    if usual.homeless:
        return usual
    packed = schedule(pods, hosts, Scoring.MOST_ALLOCATED)
    return packed if packed.homeless else usual


def _score(pod: PodClass, host: Host, scoring: Scoring) -> float:
    cpu = 1 - (host.free.cpu - pod.requests.cpu) / max(host.allocatable.cpu, 1)
    memory = 1 - (host.free.memory - pod.requests.memory) / max(host.allocatable.memory, 1)
    used = (cpu + memory) / 2
    balance = 1 - abs(cpu - memory) / 2
    fit = used if scoring is Scoring.MOST_ALLOCATED else 1 - used
    return fit + balance - _TAINT_WEIGHT * host.gate.discourages(pod)
