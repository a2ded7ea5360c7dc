"""Room that moves must leave free, as ghosts: pods that do not exist. Room that is not there is never added."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, repeat

from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.groups import Group
from eks_spot.model.pods import HostPort, Pod, PodClass, PodRules, in_both
from eks_spot.model.resources import GIB, Resources
from eks_spot.model.selectors import Requirement, Selector, Toleration, VolumeRequirement, selecting, selects
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot
from eks_spot.model.workloads import Deployment, Workload

# No real namespace has this name, so not even a selector that asks for no label counts a ghost.
_NAMESPACE = "(headroom)"
_MOST_OF_A_KIND = 2000
_PIECE = Resources(cpu=1000, memory=4 * GIB)
# Rather than grow too many, pieces grow up to this many times as large.
_LARGEST_PIECE = 4
_ZONE_KEYS = (keys.ZONE_LABEL, keys.OLDER_LABELS[keys.ZONE_LABEL], keys.EBS_ZONE_LABEL)
_DEFAULTS = Settings()

_Labels = Mapping[str, Mapping[str, str]]


@dataclass(slots=True)
class Family:
    """A workload as its user knows it, over all its revisions."""

    title: str
    revisions: list[Workload] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)
    """Pending ones too, and those that are stopping: their successors cannot have their room yet."""


def families(snapshot: Snapshot) -> Mapping[str, Family]:
    by_title: dict[str, Family] = {}
    for workload in snapshot.cluster.workloads:
        family = by_title.get(title := workload.title) or by_title.setdefault(title, Family(title))
        family.revisions.append(workload)
        if pods := snapshot.cluster.pods_by_owner.get(workload.id):
            settled = len(pods.needing_homes) == len(pods)
            family.pods += pods if settled else (pod for pod in pods if _is_counted(pod, snapshot.now))
    return by_title


def keeps_headroom(groups: Iterable[Group], settings: Settings) -> bool:
    """Whether there could be any ghost."""
    asked = any(any(_spare(each)) for each in (settings, *map(_own_settings, groups)))
    return asked or settings.rollout_room or bool(settings.peak_window_seconds)


def ghosts(snapshot: Snapshot, settings: Settings, moved: _Labels | None = None) -> list[Pod]:
    """For peaks, then for rollouts, then spare capacity. No name of a pod or node has any bearing on them.

    `moved` has the labels of the node that a plan has taken a pod to, by the pod's key.
    """
    spare = islice(_spare_ghosts(snapshot.groups, settings), _MOST_OF_A_KIND)
    if not (settings.peak_window_seconds or settings.rollout_room):
        return list(spare)
    return [*_WorkloadRoom(snapshot, settings, moved or {}).ghosts(), *spare]


def purpose(ghost: Pod) -> str:
    """What its room is kept for, such as "the recent peak of Deployment shop/web"."""
    return ghost.name.partition(" for ")[2]


def holds_room_for(pod: Pod, snapshot: Snapshot, settings: Settings) -> str:
    """The workload whose peak a stopping pod still counts towards. No ghost can take its place until it has gone."""
    workload = snapshot.cluster.workload_of.get(pod.owner)
    if workload is None or not _is_counted(pod, snapshot.now):
        return ""
    return workload.title if _recent_peak(snapshot, settings, workload.title) > workload.replicas else ""


def _is_counted(pod: Pod, now: float) -> bool:
    return not pod.released and (pod.stops_by is None or pod.stops_by >= now)


def _recent_peak(snapshot: Snapshot, settings: Settings, title: str) -> int:
    window = settings.peak_window_seconds
    return snapshot.state.peak_of(title, since=snapshot.now - window) if window else 0


def _numbered(what_for: str, classes: Iterable[PodClass], rules: PodRules | None = None) -> Iterator[Pod]:
    for number, pod_class in enumerate(classes, 1):
        name = f"room {number} for {what_for}"
        yield Pod(
            namespace=_NAMESPACE, name=name, uid=name, pod_class=pod_class, required=rules or PodRules(), ghost=True
        )


class _WorkloadRoom:
    def __init__(self, snapshot: Snapshot, settings: Settings, moved: _Labels) -> None:
        self._snapshot, self._settings, self._cluster, self._moved = snapshot, settings, snapshot.cluster, moved
        self._families = dict(sorted(families(snapshot).items()))
        self._zones: dict[tuple[str, tuple[Selector, ...]], set[str]] = {}

    def ghosts(self) -> list[Pod]:
        peaks = {title: self._most_pods(family) - len(family.pods) for title, family in self._families.items()}
        surges = self._surges() if self._settings.rollout_room else {}
        return [*self._made("the recent peak of", peaks), *self._made("a rollout of", surges, after=peaks)]

    def _most_pods(self, family: Family) -> int:
        return max(len(family.pods), _recent_peak(self._snapshot, self._settings, family.title))

    def _surges(self) -> dict[str, int]:
        """Of each pool's largest rollout, the part that its peak does not cover."""
        members = self._snapshot.members
        pool_of = {
            node.name: member.group.pool for node in self._cluster.nodes if (member := members.get(node.instance_id))
        }
        largest: dict[str, tuple[float, str, int]] = {}
        for title, family in self._families.items():
            parent, replicas = family.revisions[0].parent, sum(each.replicas for each in family.revisions)
            if not (parent and parent.kind == "Deployment" and (model := self._model(family))):
                continue
            surge = self._cluster.deployment_of.get(parent, Deployment(id=parent)).surge(replicas)
            covered = max(0, self._most_pods(family) - replicas)
            rollout = surge * model.pod_class.requests.size, title, max(0, surge - covered)
            for pool in {pool_of[pod.node] for pod in family.pods if pod.node in pool_of}:
                largest[pool] = max(rollout, largest.get(pool, rollout))
        return dict(sorted((title, count) for _, title, count in largest.values()))

    def _made(self, what_for: str, counts: Mapping[str, int], after: Mapping[str, int] | None = None) -> Iterator[Pod]:
        """If there would be too many, every workload gives up the same share."""
        share = min(1, _MOST_OF_A_KIND / max(1, sum(counts.values())))
        made = (
            ghost
            for title, count in counts.items()
            if count
            for ghost in self._of_family(what_for, title, math.ceil(count * share), after[title] if after else 0)
        )
        return islice(made, _MOST_OF_A_KIND)

    def _of_family(self, what_for: str, title: str, count: int, earlier: int) -> Iterator[Pod]:
        family = self._families[title]
        if not (model := self._model(family)):
            return iter(())
        repels = tuple(term for term in model.required.repels if term.key == keys.HOSTNAME_LABEL)
        # A new replica of a StatefulSet is not tied to another's volume.
        terms = (
            tuple(each for each in term if not isinstance(each, VolumeRequirement))
            for term in model.pod_class.node_terms
        )
        pod_class = replace(model.pod_class, node_terms=tuple(dict.fromkeys(terms)))
        if any(model.namespace in term.namespaces and selects(term.selector, model.labels) for term in repels):
            # Without labels the ghosts cannot repel one another. A port that only they have does as much.
            pod_class = replace(pod_class, ports=(*pod_class.ports, HostPort(0, protocol=title)))
        classes: Iterable[PodClass] = repeat(pod_class, count)
        key = next((each.term.key for each in model.required.spreads if each.term.key in _ZONE_KEYS), None)
        if key and (held := self._pods_by_zone(family, key, pod_class)):
            _next_zones(held, min(earlier, _MOST_OF_A_KIND))
            pins = ((Requirement(key, "In", zones),) for zones in _next_zones(held, count))
            classes = (replace(pod_class, node_terms=in_both(pod_class.node_terms, (pin,))) for pin in pins)
        return _numbered(f"{what_for} {title}", classes, PodRules(repels=repels))

    def _model(self, family: Family) -> Pod | None:
        """What its next pod will be like: as its largest, or else as its template."""
        unlike = {(pod.owner, pod.pod_class): pod for pod in family.pods}.values()
        if pods := [self._cluster.successor_of(pod) for pod in unlike]:
            return pods[0] if len(pods) == 1 else max(pods, key=_by_size)
        owners = (self._cluster.deployment_of.get(family.revisions[0].parent), *family.revisions)
        template = next((owner.template for owner in owners if owner and owner.template), None)
        return Pod(namespace="", name="", uid="", pod_class=template) if template else None

    def _pods_by_zone(self, family: Family, key: str, pod_class: PodClass) -> dict[str, int]:
        """For each zone that has a node which its pods select."""
        terms, nodes = pod_class.node_terms, self._cluster.node_named
        if (key, terms) not in self._zones:
            selected = (labels for labels in self._label_sets if any(selects(term, labels) for term in terms))
            self._zones[key, terms] = {labels[key] for labels in selected if key in labels}
        placed = (pod for pod in family.pods if pod.node in nodes)
        held = Counter(self._moved.get(pod.key, nodes[pod.node].labels).get(key) for pod in placed)
        return {zone: held[zone] for zone in sorted(self._zones[key, terms])}

    @cached_property
    def _label_sets(self) -> list[dict[str, str]]:
        unlike = {frozenset({**node.labels, keys.HOSTNAME_LABEL: ""}.items()) for node in self._cluster.nodes}
        return [dict(labels) for labels in unlike]


def _by_size(pod: Pod) -> tuple[float, str]:
    return pod.pod_class.requests.size, repr(pod.pod_class)


def _next_zones(held: dict[str, int], count: int) -> list[tuple[str, ...]]:
    """Where each further pod may go, which is counted in `held`. Equal zones are shared out among the last few."""
    found: list[tuple[str, ...]] = []
    while left := count - len(found):
        fewest = min(held.values())
        emptiest = tuple(zone for zone, pods in held.items() if pods == fewest)
        for first in range(min(left, len(emptiest))):
            found.append(emptiest[first::left])
            held[emptiest[first]] += 1
    return found


def _spare_ghosts(groups: Sequence[Group], settings: Settings) -> Iterator[Pod]:
    yield from _pieces(PodClass(_spare(settings)), "")
    asking = defaultdict[str, list[Group]](list)
    for group in sorted(groups, key=lambda group: group.name):
        if any(_spare(_own_settings(group))):
            asking[f" of the pool {group.pool}" if group.pool else f" of the group {group.name}"].append(group)
    for whose, members in asking.items():
        amount = max(_spare(_own_settings(group)) for group in members)
        taints = (taint for group in members if group.template for taint in group.template.taints)
        tolerations = (Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in taints)
        terms = tuple(dict.fromkeys(map(_selecting_nodes_of, members)))
        yield from _pieces(PodClass(amount, terms, tuple(dict.fromkeys(tolerations))), whose)


def _own_settings(group: Group) -> Settings:
    return _DEFAULTS.with_pool_if_readable(group.settings)


def _spare(settings: Settings) -> Resources:
    return Resources(cpu=settings.spare_cpu, memory=settings.spare_memory)


def _selecting_nodes_of(group: Group) -> Selector:
    labels = group.template.labels if group.template else {}
    if keys.POOL_LABEL in labels:
        return selecting({keys.POOL_LABEL: labels[keys.POOL_LABEL]})
    return (*selecting(labels), Requirement(keys.ZONE_LABEL, "In", group.zones))


def _pieces(whole: PodClass, whose: str) -> Iterator[Pod]:
    cpu, memory = whole.requests.cpu, whole.requests.memory
    if not (wanted := math.ceil(whole.requests.share_of(_PIECE))):
        return iter(())
    count = max(min(wanted, _MOST_OF_A_KIND // 4), wanted // _LARGEST_PIECE)
    piece = replace(whole, requests=Resources(cpu=math.ceil(cpu / count), memory=math.ceil(memory / count), pods=1))
    names = " and ".join(name for name, amount in (("spare_cpu", cpu), ("spare_memory", memory)) if amount)
    return _numbered(names + whose, repeat(piece, min(count, _MOST_OF_A_KIND)))
