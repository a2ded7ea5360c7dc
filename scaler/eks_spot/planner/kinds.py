"""Pods that a packer cannot tell apart, and what it needs to know of the rules between pods.

This is an outline of those rules. What it misses is caught, and mended, when the route is tried on the layout.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import NamedTuple

from eks_spot.model import keys
from eks_spot.scheduling.gates import as_gates_see
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.movers import Mover

_Place = tuple[str | None, ...]


class Places(NamedTuple):
    """The domains wider than a host, such as zones, that a pod may go to."""

    keys: tuple[str, ...] = ()
    allowed: frozenset[_Place] = frozenset([()])


_ANYWHERE = Places()


class Ration(NamedTuple):
    most: int
    """On one node."""
    used: Mapping[str, int] = {}
    """By node."""


@dataclass(slots=True)
class Kind:
    places: Places
    rations: Mapping[Hashable, Ration]
    """What each of its pods takes one of, such as a port or its place in an anti-affinity."""
    movers: list[Mover] = field(default_factory=list)


class Admissions:
    """Which kinds, by their indexes, may go to a host if it has the room."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        # Most kinds differ only in size, and most hosts give the same answers.
        alike = defaultdict[object, list[int]](list)
        for index, kind in enumerate(kinds):
            mover = kind.movers[0]
            asked = mover.successor.pod_class
            alike[as_gates_see(asked), asked.ports, mover.architectures, mover.zones, kind.places].append(index)
        self._alike = [(kinds[indexes[0]], indexes) for indexes in alike.values()]
        self._sets: dict[tuple[bool, ...], frozenset[int]] = {}

    def admitted(self, host: Host) -> frozenset[int]:
        verdicts = tuple(_may_go(kind, host) for kind, _ in self._alike)
        if verdicts not in self._sets:
            self._sets[verdicts] = frozenset(chain(*compress((indexes for _, indexes in self._alike), verdicts)))
        return self._sets[verdicts]


def _may_go(kind: Kind, host: Host) -> bool:
    mover = kind.movers[0]
    asked = mover.successor.pod_class
    return (
        tuple(map(host.labels.get, kind.places.keys)) in kind.places.allowed
        and mover.runs_on(host)
        and host.gate.admits(as_gates_see(asked))
        and not (asked.ports and any(port.clashes_with(used) for port in asked.ports for used in host.ports))
    )


def kinds_of(layout: Layout, movers: Sequence[Mover], hosts: Sequence[Host]) -> list[Kind]:
    """The hosts are all those that might be used, launches included."""
    families = defaultdict[object, list[Mover]](list)
    for mover in movers:
        families[mover.pod.owner or mover.pod.uid if mover.entangled else None].append(mover)
    kinds: dict[object, Kind] = {}
    domains = _Domains(layout, hosts)
    with layout.trial():
        if any(spread.honours_taints for mover in movers for spread in mover.pod.required.spreads):
            for name in dict.fromkeys(mover.pod.node for mover in movers):
                layout.cordon(name)
        for family, members in families.items():
            for mover, places in domains.allot(members) if family else ((each, _ANYWHERE) for each in members):
                key = family, mover.successor.pod_class, mover.architectures, mover.zones, places
                if key not in kinds:
                    kinds[key] = Kind(places, _rations(layout, mover))
                kinds[key].movers.append(mover)
    return list(kinds.values())


def _rations(layout: Layout, mover: Mover) -> dict[Hashable, Ration]:
    rations: dict[Hashable, Ration] = {
        (port.port, port.protocol): Ration(1) for port in mover.successor.pod_class.ports
    }
    if not mover.entangled:
        return rations
    rules, counted = mover.pod.required, layout.census.terms_on(mover.successor)
    replicas = layout.census.replicas[mover.pod.owner] if mover.pod.owner else {}
    # A drained node is an empty domain, unless taints count. Then a spread allows more once no node lacks a replica.
    spreads = (each for each in rules.spreads if not (each.honours_taints and 2 * len(replicas) > len(layout.hosts)))
    limits = [*((spread.term, spread.max_skew) for spread in spreads), *((term, 1) for term in rules.repels)]
    rations |= {
        term: Ration(most, replicas) for term, most in limits if term.key == keys.HOSTNAME_LABEL and term in counted
    }
    if mover.keeps_two_nodes:
        rations[mover.pod.owner] = Ration(sum(replicas.values()) - 1, replicas)
    return rations


class _Domains:
    def __init__(self, layout: Layout, hosts: Sequence[Host]) -> None:
        self._layout, self._hosts = layout, hosts
        self._samples: dict[tuple[str, ...], dict[_Place, Mapping[str, str]]] = {}

    def allot(self, movers: Sequence[Mover]) -> Iterable[tuple[Mover, Places]]:
        """For one workload's pods, places that hold in any order. Most stay in theirs, and a few may roam."""
        rules = movers[0].pod.required
        if not (wide := tuple(sorted({term.key for term in rules.terms()} - {keys.HOSTNAME_LABEL}))):
            return ((mover, _ANYWHERE) for mover in movers)
        with self._layout.trial():
            known: dict[int, list[_Place]] = {}
            allotted = dict(self._settle(movers, wide, known))
            roamers = max(1, min((spread.max_skew // 2 for spread in rules.spreads), default=1))
            for mover in reversed(movers):
                if roamers and allotted[mover].allowed == {self._home(mover, wide)}:
                    allowed = self._allowed(mover, wide, known)
                    if len(allowed) > 1 and (mover.zones is None or len(mover.zones) > 1):
                        allotted[mover], roamers = Places(wide, frozenset(allowed)), roamers - 1
        return allotted.items()

    def _settle(
        self, movers: Sequence[Mover], wide: tuple[str, ...], known: dict[int, list[_Place]]
    ) -> Iterator[tuple[Mover, Places]]:
        """A pod that could not start again where it is goes to a place where it can, and is counted there."""
        layout = self._layout
        for mover in movers:
            allowed, home = self._allowed(mover, wide, known), self._home(mover, wide)
            if not allowed or home in allowed:
                yield mover, Places(wide, frozenset([home])) if allowed else _ANYWHERE
                continue
            there = (name for name, host in layout.hosts.items() if tuple(map(host.labels.get, wide)) == allowed[0])
            if len(movers) > 1 and (stand_in := next(there, None)):
                layout.count(mover.pod, mover.pod.node, -1)
                layout.count(mover.successor, stand_in, +1)
                allowed = allowed[:1]
                known.clear()
            yield mover, Places(wide, frozenset(allowed))

    def _home(self, mover: Mover, wide: tuple[str, ...]) -> _Place:
        return tuple(map(self._layout.hosts[mover.pod.node].labels.get, wide))

    def _allowed(self, mover: Mover, wide: tuple[str, ...], known: dict[int, list[_Place]]) -> list[_Place]:
        if wide not in self._samples:
            labels = {tuple(map(host.labels.get, wide)): host.labels for host in reversed(self._hosts)}
            self._samples[wide] = {
                place: {**labels[place], keys.HOSTNAME_LABEL: ""} for place in sorted(labels, key=str)
            }
        if mover.likeness not in known:
            with mover.gone(self._layout, lingering=mover.surges):
                allowance = self._layout.topology.passing_allowance(mover.successor)
                known[mover.likeness] = [
                    place for place, labels in self._samples[wide].items() if allowance.covers(labels)
                ]
        return known[mover.likeness]
