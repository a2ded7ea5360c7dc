"""The nodes with their pods, in a form that can be changed to see what would fit."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property, partial

from eks_spot.model.cluster import Cluster
from eks_spot.model.groups import Group
from eks_spot.model.pods import Pod, PodClass
from eks_spot.scheduling.census import Census
from eks_spot.scheduling.hosts import Host, Hosts
from eks_spot.scheduling.topology import Topology


class _Trials:
    """The steps that would take back each change made since the outermost trial began."""

    def __init__(self) -> None:
        self.steps: list[Callable[[], object]] = []
        self.starts: list[int] = []

    def __enter__(self) -> None:
        self.starts.append(len(self.steps))

    def __exit__(self, *_: object) -> None:
        steps = self.steps
        for _step in range(len(steps) - self.starts.pop()):
            steps.pop()()


class Layout:
    def __init__(self, cluster: Cluster, groups: Iterable[Group] = ()) -> None:
        self._maker, self._groups = Hosts(cluster), groups
        self._trials = _Trials()
        self.hosts = dict(zip(cluster.node_named, map(self._maker.of_node, cluster.node_named.values()), strict=True))
        self.census = Census(cluster, {name: host.labels for name, host in self.hosts.items()})
        self.topology = Topology(self.census, {name: host.gate for name, host in self.hosts.items()})
        for host in self.hosts.values():
            for pod in host.awaited:
                self.count(pod, host.name, +1)

    @cached_property
    def launchable(self) -> dict[str, Host]:
        """By group, a new node of each that is known well enough."""
        return {group.name: host for group in self._groups if (host := self._maker.of_group(group))}

    def trial(self) -> AbstractContextManager[None]:
        """Whatever is changed inside is taken back."""
        return self._trials

    def takes(self, pod: Pod, name: str) -> bool:
        """As kube-scheduler's filters would answer for a pod that is on no node."""
        return self.hosts[name].takes(pod.pod_class) and self.allows(pod, name)

    def allows(self, pod: Pod, name: str) -> bool:
        return self.topology.passing_allowance(pod).covers(self.hosts[name].labels)

    def feasible(self, pod: Pod, names: Iterable[str]) -> list[str]:
        roomy = [name for name in names if self.hosts[name].takes(pod.pod_class)]
        if not roomy or not self.is_entangled(pod):
            return roomy
        allowance = self.topology.passing_allowance(pod)
        return [name for name in roomy if allowance.covers(self.hosts[name].labels)]

    def is_entangled(self, pod: Pod) -> bool:
        """Whether its place depends on other pods' places, or theirs on its."""
        return self.census.kin_of(pod).entangled

    def add(self, host: Host) -> None:
        self._enter(host)
        self._on_undo(partial(self._leave, host.name))
        for pod in host.awaited:
            self.count(pod, host.name, +1)

    def remove(self, name: str) -> None:
        """For good, with any pods that it still has."""
        assert not self._trials.starts
        self.census.forget(name)
        self._leave(name)

    def cordon(self, name: str) -> None:
        self._on_undo(partial(self._replace, host := self.hosts[name]))
        self._replace(host._replace(gate=host.gate.cordoned()))

    def place(self, pod: Pod, name: str) -> None:
        self.reserve(name, pod.pod_class)
        self.count(pod, name, +1)

    def lift(self, pod: Pod, name: str) -> None:
        """For good, a pod that was placed where it had room."""
        assert not self._trials.starts
        self.hosts[name] = self.hosts[name].without(pod.pod_class)
        self.count(pod, name, -1)

    def reserve(self, name: str, *pods: PodClass) -> None:
        """Takes their room, unseen by the rules between pods."""
        host = self.hosts[name]
        if self._trials.starts:
            self._trials.steps.append(partial(self.hosts.__setitem__, name, host))
        self.hosts[name] = host.holding(*pods)

    def count(self, pod: Pod, name: str, change: int) -> None:
        """For the rules between pods only. A pod only ever leaves a cordoned node, whose room is of no use."""
        census = self.census
        census.count_kin(kin := census.kin_of(pod), name, change)
        if self._trials.starts:
            self._trials.steps.append(partial(census.count_kin, kin, name, -change))

    def _enter(self, host: Host) -> None:
        self.hosts[host.name] = host
        self.topology.add_node(host)

    def _leave(self, name: str) -> None:
        del self.hosts[name]
        self.topology.remove_node(name)

    def _replace(self, host: Host) -> None:
        self.hosts[host.name] = host
        self.topology.change_gate(host)

    def _on_undo(self, step: Callable[[], object]) -> None:
        if self._trials.starts:
            self._trials.steps.append(step)
