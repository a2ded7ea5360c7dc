"""Which pods a node's labels and taints let in."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from eks_spot.model import keys
from eks_spot.model.cluster import MARK_TAINTS, Mark, Node
from eks_spot.model.groups import Group
from eks_spot.model.pods import NODE_NAME, PodClass
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import Taint, VolumeRequirement, selects

CORDON = (Taint(keys.UNSCHEDULABLE_TAINT), MARK_TAINTS[Mark.CORDONED])


class Gate:
    """A group has one set of labels for each type that it may launch."""

    def __init__(self, label_sets: Sequence[Mapping[str, str]], taints: Sequence[Taint]) -> None:
        self._label_sets, self._taints = label_sets, taints
        self._hard = [taint for taint in taints if taint.effect != "PreferNoSchedule"]
        # Steering sets and lifts its own taint as it goes, so scoring is told of that separately.
        self._soft = [each for each in taints if each.effect == "PreferNoSchedule" and each.key != keys.AVOIDED_TAINT]
        self._verdicts: dict[PodClass, bool] = {}

    @staticmethod
    def of_node(node: Node, taints: Sequence[Taint]) -> "Gate":
        return Gate([{keys.HOSTNAME_LABEL: node.name, **node.labels, NODE_NAME: node.name}], taints)

    @staticmethod
    def of_group(group: Group) -> "Gate":
        labels, taints = (tuple(group.template.labels.items()), group.template.taints) if group.template else ((), ())
        return _of_group(group.name, group.types, group.zones, labels, taints)

    @property
    def labels(self) -> Mapping[str, str]:
        """Of a group, those of its first type and zone, by which the autoscaler judges it too."""
        return self._label_sets[0]

    def cordoned(self) -> "Gate":
        return Gate(self._label_sets, (*self._taints, *CORDON))

    def admits(self, pod: PodClass) -> bool:
        if (verdict := self._verdicts.get(asked := as_gates_see(pod))) is None:
            verdict = self._verdicts[asked] = self._admits_on_all(asked)
        return verdict

    def may_admit(self, pod: PodClass) -> bool:
        return self.admits(pod) or any(self._admits(pod, labels) for labels in self._label_sets)

    def is_selected_by(self, pod: PodClass) -> bool:
        """By the pod's own selector and affinity, wherever its volumes are."""
        own = (tuple(each for each in term if not isinstance(each, VolumeRequirement)) for term in pod.node_terms)
        return any(selects(term, self.labels) for term in own)

    def is_tolerated_by(self, pod: PodClass) -> bool:
        return all(tolerates(pod, taint) for taint in self._hard)

    def discouragements(self, pod: PodClass) -> int:
        return sum(not tolerates(pod, taint) for taint in self._soft) if self._soft else 0

    def _admits_on_all(self, pod: PodClass) -> bool:
        return all(self._admits(pod, labels) for labels in self._label_sets)

    def _admits(self, pod: PodClass, labels: Mapping[str, str]) -> bool:
        return self.is_tolerated_by(pod) and any(selects(term, labels) for term in pod.node_terms)


@lru_cache(maxsize=32768)
def as_gates_see(pod: PodClass) -> PodClass:
    """Most classes differ only in what they request, so a gate has few verdicts to reach and to keep."""
    return _shared(PodClass(Resources(), pod.node_terms, pod.tolerations))


@lru_cache(maxsize=8192)
def _shared(pod: PodClass) -> PodClass:
    return pod


@lru_cache(maxsize=32768)
def tolerates(pod: PodClass, taint: Taint) -> bool:
    return any(toleration.tolerates(taint) for toleration in pod.tolerations)


def labels_of_launch(group: Group, instance_type: str, zone: str) -> dict[str, str]:
    return _launched(group.name, group.template.labels if group.template else {}, instance_type, zone)


@lru_cache(maxsize=1024)
def _of_group(
    name: str,
    types: tuple[str, ...],
    zones: tuple[str, ...],
    labels: tuple[tuple[str, str], ...],
    taints: tuple[Taint, ...],
) -> Gate:
    return Gate([_launched(name, dict(labels), each, zone) for each in types or [""] for zone in zones], taints)


def _launched(group: str, own: Mapping[str, str], instance_type: str, zone: str) -> dict[str, str]:
    labels = {
        keys.OS_LABEL: "linux",
        **own,
        keys.HOSTNAME_LABEL: f"new/{group}",
        keys.ZONE_LABEL: zone,
        keys.EBS_ZONE_LABEL: zone,
        keys.INSTANCE_TYPE_LABEL: instance_type,
    }
    return labels | {older: labels[key] for key, older in keys.OLDER_LABELS.items() if key in labels}
