"""A pod on its way to another node, and whether the scheduler would let its replacement land there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.pods import Pod, PodClass, PodRules, Term
from eks_spot.model.selectors import Selector
from eks_spot.scheduling.census import Kin
from eks_spot.scheduling.hosts import Host
from eks_spot.scheduling.layout import Layout
from eks_spot.scheduling.preferences import Discomfort, discomfort, given_up
from eks_spot.scheduling.topology import Allowance


# Not frozen, which would make it several times slower to build.
@dataclass(slots=True, eq=False, kw_only=True)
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
        kin = layout.census.kin_of(pod)
        entangled, comfort = kin.entangled, _present_comfort(layout, pod, kin)
        home = _home(layout, pod, kin) if entangled else None
        alike = (pod.owner or pod.uid, successor.pod_class, pod.required, home, strict, zones)
        return Mover(
            pod=pod,
            successor=successor,
            lingers=_what_lingers(pod, surges) if pod.node and entangled else None,
            surges=surges,
            entangled=entangled,
            comfort=comfort,
            strict=strict,
            keeps_two_nodes=entangled and bool(pod.node and pod.owner) and _is_apart_by_choice(layout, pod, kin),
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
        host = layout.hosts[name]
        if not (host.takes(self.successor.pod_class) and self.runs_on(host)):
            return False
        if not self.entangled:
            return True
        if not (home := self.pod.node):
            return layout.allows(self.successor, name)
        # As `gone` does, at a fraction of a trial's cost.
        census = layout.census
        census.count_kin(kin := census.kin_of(self.pod), home, -1)
        try:
            return self._is_allowed(layout, name, kin) and not self._strands_a_partner(layout, name, kin)
        finally:
            census.count_kin(kin, home, +1)

    def fits(self, layout: Layout, name: str, *, fussy: bool = False) -> bool:
        """By its preferences too: all of them, if it is fussy or strict."""
        if not self.may_land(layout, name):
            return False
        if self.keeps_two_nodes and len(layout.census.replicas[self.pod.owner]) <= 2:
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

    def _is_allowed(self, layout: Layout, name: str, kin: Kin) -> bool:
        """The scheduler may come before the old pod has stopped, or after."""
        if not layout.allows(self.successor, name):
            return False
        if not self.lingers or (self.lingers.terminating and not self._may_repel_itself(kin)):
            return True
        with layout.trial():
            layout.count(self.lingers, self.pod.node, +1)
            allowance = layout.topology.passing_allowance(self.successor)
            # As with one replica in each zone: if nothing could take it sooner, it waits for the old pod's end.
            return allowance.covers(layout.hosts[name].labels) or (
                self.lingers.terminating and not self._has_room_within(layout, allowance)
            )

    def _has_room_within(self, layout: Layout, allowance: Allowance) -> bool:
        asked = self.successor.pod_class
        return any(allowance.covers(host.labels) and host.takes(asked) for host in layout.launchable.values()) or any(
            layout.hosts[name].takes(asked) for name in layout.topology.nodes_within(allowance)
        )

    def _may_repel_itself(self, kin: Kin) -> bool:
        """Or attract itself. No spread counts a terminating pod, and its host is no destination anyway."""
        rules = self.pod.required
        for term in rules.repels:
            if term.key != keys.HOSTNAME_LABEL and term in kin.terms:
                return True
        return not kin.terms.isdisjoint(rules.attracts)

    def _strands_a_partner(self, layout: Layout, name: str, kin: Kin) -> bool:
        """The scheduler lets a pod leave a zone where another needs it, which could then not start there again."""
        census = layout.census
        for term in kin.terms:
            if (holders := census.required.attracts.get(term)) and term.key != keys.HOSTNAME_LABEL:
                home = census.labels[self.pod.node].get(term.key)
                leaves = census.labels[name].get(term.key) != home
                if leaves and home in holders.counts and home not in census.selected_by(term):
                    return True
        return False


def _present_comfort(layout: Layout, pod: Pod, kin: Kin) -> Discomfort:
    if not pod.node:
        return {}
    if not (kin.entangled or pod.preferred_nodes or layout.hosts[pod.node].gate.discouragements(pod.pod_class)):
        return {}
    if not pod.preferred and layout.census.preferred.repels.keys().isdisjoint(kin.terms):
        return discomfort(layout, pod, pod.node)  # no pods are counted, so its own presence makes no difference
    with layout.trial():
        layout.count(pod, pod.node, -1)
        return discomfort(layout, pod, pod.node)


def _what_lingers(pod: Pod, surges: bool) -> Pod | None:
    if surges:
        return replace(pod, labels={key: value for key, value in pod.labels.items() if key != keys.TEMPLATE_HASH_LABEL})
    # A StatefulSet makes no replacement until the pod is gone.
    return None if pod.owner and pod.owner.kind == "StatefulSet" else replace(pod, stops_by=0)


def _is_apart_by_choice(layout: Layout, pod: Pod, kin: Kin) -> bool:
    if not pod.preferred:
        return False
    apart = (*pod.preferred.repels, *(spread.term for spread in pod.preferred.spreads))
    return not kin.terms.isdisjoint(apart) and len(layout.census.replicas[pod.owner]) > 1


def _home(layout: Layout, pod: Pod, kin: Kin) -> frozenset[tuple[str, str | None]]:
    """The domains that it leaves, of those that a rule counts. Which host it leaves matters only to a spread."""
    labels = layout.hosts[pod.node].labels if pod.node else {}
    return frozenset([(key, labels.get(key)) for key in _counted_keys(pod.required, kin.terms)])


@lru_cache(maxsize=8192)
def _counted_keys(rules: PodRules, selecting: frozenset[Term]) -> frozenset[str]:
    wide = {term.key for term in (*rules.terms(), *selecting)} - {keys.HOSTNAME_LABEL}
    return frozenset(wide.union(each.term.key for each in rules.spreads))


def _known_architectures(layout: Layout, pod: Pod) -> frozenset[str | None] | None:
    """The scheduler does not look at images. A pod whose own rules name an architecture is left to those."""
    if _names_an_architecture(pod.pod_class, pod.preferred_nodes):
        return None
    if pod.owner:
        replicas = layout.census.replicas_by(pod.owner, keys.ARCH_LABEL)
        return None if replicas.unlabelled else _or_unlabelled(*replicas.counts)
    own = layout.hosts[pod.node].labels.get(keys.ARCH_LABEL)
    return None if own is None else _or_unlabelled(own)


@lru_cache(maxsize=8192)
def _names_an_architecture(pod: PodClass, preferred_nodes: tuple[tuple[int, Selector], ...]) -> bool:
    rules = (*pod.node_terms, *(term for _, term in preferred_nodes))
    return any(each.key in (keys.ARCH_LABEL, keys.OLDER_LABELS[keys.ARCH_LABEL]) for term in rules for each in term)


@lru_cache(maxsize=64)
def _or_unlabelled(*architectures: str) -> frozenset[str | None]:
    return frozenset([*architectures, None])
