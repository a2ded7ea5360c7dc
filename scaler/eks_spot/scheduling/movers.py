"""A pod on its way to another node, and whether the scheduler would let its replacement land there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.pods import Pod
from eks_spot.scheduling.census import by_domain
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.preferences import Discomfort, discomfort, given_up


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Mover:
    pod: Pod
    """Where it is now. A pending pod is on no node, and is its own successor."""
    successor: Pod
    lingers: Pod | None
    """What is still on the old node as the successor is scheduled, where a rule may count it."""
    surges: bool
    entangled: bool
    comfort: Discomfort
    strict: bool
    """It gives up no preference."""
    keeps_two_nodes: bool
    """Its workload would rather be spread, and is. Whatever else is given up, it is not put on one node."""
    architectures: frozenset[str | None] | None
    """Those that its image is known to run on, if it is held to them."""
    zones: frozenset[str] | None = None
    """Those that the planner holds it to."""
    likeness: int
    """The same for pods that would fare the same."""

    @staticmethod
    def of(
        layout: Layout,
        pod: Pod,
        successor: Pod,
        *,
        surges: bool = False,
        strict: bool = False,
        any_architecture: bool = True,
        zones: frozenset[str] | None = None,
    ) -> "Mover":
        entangled, comfort = layout.is_entangled(pod), _present_comfort(layout, pod)
        alike = (pod.owner or pod.uid, successor.pod_class, pod.required, _home(layout, pod), strict, zones)
        return Mover(
            pod=pod,
            successor=successor,
            lingers=_what_lingers(pod, surges) if pod.node and entangled else None,
            surges=surges,
            entangled=entangled,
            comfort=comfort,
            strict=strict,
            keeps_two_nodes=bool(pod.node) and _is_apart_by_choice(layout, pod),
            architectures=None if any_architecture else _known_architectures(layout, pod),
            zones=zones,
            likeness=hash((*alike, *comfort.values())),
        )

    @property
    def has_preferences(self) -> bool:
        """Beyond the one that every pod has, for nodes with no PreferNoSchedule taint."""
        return len(self.comfort) > 1

    def runs_on(self, host: Host) -> bool:
        return (self.architectures is None or host.labels.get(keys.ARCH_LABEL) in self.architectures) and (
            self.zones is None or host.labels.get(keys.ZONE_LABEL) in self.zones
        )

    def may_land(self, layout: Layout, name: str) -> bool:
        """By the rules that are required."""
        if not (layout.hosts[name].takes(self.successor.pod_class) and self.runs_on(layout.hosts[name])):
            return False
        if not self.entangled:
            return True
        with self.gone(layout):
            return self._is_allowed(layout, name) and not self._strands_a_partner(layout, name)

    def fits(self, layout: Layout, name: str, *, fussy: bool = False) -> bool:
        """By its preferences too: all of them, if it is fussy or strict."""
        if not self.may_land(layout, name):
            return False
        if self.keeps_two_nodes:
            with self.gone(layout):
                if layout.census.replicas[self.pod.owner].keys() == {name}:
                    return False
        return not ((fussy or self.strict) and self.sacrifices(layout, name))

    def move(self, layout: Layout, name: str) -> None:
        if self.pod.node:
            layout.count(self.pod, self.pod.node, -1)
        layout.place(self.successor, name)

    def sacrifices(self, layout: Layout, name: str) -> list[str]:
        if not self.pod.node or not (
            self.has_preferences or layout.hosts[name].gate.discouragements(self.pod.pod_class)
        ):
            return []
        with self.gone(layout):
            return given_up(self.comfort, discomfort(layout, self.successor, name))

    @contextmanager
    def gone(self, layout: Layout, *, lingering: bool = False) -> Iterator[None]:
        with layout.trial():
            if self.pod.node:
                layout.count(self.pod, self.pod.node, -1)
            if lingering and self.lingers:
                layout.count(self.lingers, self.pod.node, +1)
            yield

    def _is_allowed(self, layout: Layout, name: str) -> bool:
        """The scheduler may come before the old pod has stopped, or after."""
        if not layout.allows(self.successor, name):
            return False
        if not self.lingers or (self.lingers.terminating and not self._may_repel_itself(layout)):
            return True
        with layout.trial():
            layout.count(self.lingers, self.pod.node, +1)
            allowance = layout.topology.allowance(self.successor)
        if allowance.covers(layout.hosts[name].labels):
            return True
        # As with one replica in each zone: if no node or group could take it sooner, it waits for the old pod's end.
        anywhere = (*layout.hosts.values(), *layout.launchable.values())
        sooner = any(host.takes(self.successor.pod_class) and allowance.covers(host.labels) for host in anywhere)
        return self.lingers.terminating and not sooner

    def _may_repel_itself(self, layout: Layout) -> bool:
        """Or attract itself. No spread counts a terminating pod, and its host is no destination anyway."""
        rules = self.pod.required
        terms = (*rules.attracts, *(term for term in rules.repels if term.key != keys.HOSTNAME_LABEL))
        return not layout.census.terms_on(self.pod).isdisjoint(terms)

    def _strands_a_partner(self, layout: Layout, name: str) -> bool:
        """The scheduler lets a pod leave a zone where another needs it, which could then not start there again."""
        if not self.pod.node:
            return False
        labels = layout.topology.labels
        for term in layout.census.terms_on(self.pod):
            home, holders = labels[self.pod.node].get(term.key), layout.census.required.attracts.get(term)
            if holders and term.key != keys.HOSTNAME_LABEL and labels[name].get(term.key) != home:
                needed = home in by_domain(holders.items(), term.key, labels)
                if needed and home not in layout.topology.pods_by_domain(term):
                    return True
        return False


def _present_comfort(layout: Layout, pod: Pod) -> Discomfort:
    if not pod.node:
        return {}
    if not (
        layout.is_entangled(pod) or pod.preferred_nodes or layout.hosts[pod.node].gate.discouragements(pod.pod_class)
    ):
        return {}
    with layout.trial():
        layout.count(pod, pod.node, -1)
        return discomfort(layout, pod, pod.node)


def _what_lingers(pod: Pod, surges: bool) -> Pod | None:
    if surges:
        return replace(pod, labels={key: value for key, value in pod.labels.items() if key != keys.TEMPLATE_HASH_LABEL})
    # A StatefulSet makes no replacement until the pod is gone.
    return None if pod.owner and pod.owner.kind == "StatefulSet" else replace(pod, stops_by=0)


def _is_apart_by_choice(layout: Layout, pod: Pod) -> bool:
    apart = {*pod.preferred.repels, *(spread.term for spread in pod.preferred.spreads)}
    return bool(apart & layout.census.terms_on(pod)) and len(layout.census.replicas[pod.owner]) > 1


def _home(layout: Layout, pod: Pod) -> frozenset[tuple[str, str | None]]:
    """The domains that it leaves, of those that a rule counts. Which host it leaves matters only to a spread."""
    labels = layout.hosts[pod.node].labels if pod.node else {}
    wide = {term.key for term in (*pod.required.terms(), *layout.census.terms_on(pod))} - {keys.HOSTNAME_LABEL}
    return frozenset((key, labels.get(key)) for key in wide.union(each.term.key for each in pod.required.spreads))


def _known_architectures(layout: Layout, pod: Pod) -> frozenset[str | None] | None:
    """The scheduler does not look at images. A pod whose own rules name an architecture is left to those."""
    rules = (*pod.pod_class.node_terms, *(term for _, term in pod.preferred_nodes))
    named = any(each.key in (keys.ARCH_LABEL, keys.OLDER_LABELS[keys.ARCH_LABEL]) for term in rules for each in term)
    homes = layout.census.replicas[pod.owner] if pod.owner else [pod.node]
    known = frozenset(layout.hosts[name].labels.get(keys.ARCH_LABEL) for name in homes)
    return None if named or None in known else known | {None}
