"""From a pool's arguments to the kinds of node that it has. User data and template tags both follow from these."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from eks_spot.catalog.shape import Shape
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.groups import Market
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import EFFECTS, Taint

_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?{_WORD}", re.ASCII)
_VALUE = re.compile(f"({_WORD})?", re.ASCII)
_RESERVED = re.compile(r"(.*\.)?(kubernetes|k8s)\.io/.*")
_OPEN_TO_KUBELETS = re.compile(r"(.*\.)?(node|kubelet)\.kubernetes\.io/.*")
_OURS = (
    keys.POOL_LABEL,
    keys.MARKET_LABEL,
    keys.SYSTEM_LABEL,
    keys.INSTANCE_TYPE_LABEL,
    keys.EBS_ZONE_LABEL,
    keys.ACCELERATOR_LABEL,
)
_LONGEST_KEY = 128 - len(keys.LABEL_TAG_PREFIX)


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeKind:
    """One shape in one market. It has a launch template, and a group in each zone."""

    pool: str
    shape: Shape
    market: Market
    user_labels: Mapping[str, str]
    user_taints: tuple[Taint, ...]
    disk_gib: int
    max_pods: int | None

    @property
    def name(self) -> str:
        return f"{self.pool}-{self.market}-{self.shape.name}"

    @property
    def labels(self) -> dict[str, str]:
        # The autoscaler counts a node with this label as unready until its GPUs are allocatable.
        gpu = {keys.ACCELERATOR_LABEL: "nvidia"} if self.shape.gpus else {}
        return {**gpu, **self.user_labels, keys.POOL_LABEL: self.pool, keys.MARKET_LABEL: str(self.market)}

    @property
    def taints(self) -> tuple[Taint, ...]:
        needs_gpu_taint = self.shape.gpus and all(taint.key != keys.GPU for taint in self.user_taints)
        return (*self.user_taints, Taint(keys.GPU, "true")) if needs_gpu_taint else self.user_taints

    @property
    def allocatable(self) -> Resources:
        return self.shape.allocatable(self.disk_gib, self.max_pods)

    def template_tags(self, zone: str) -> dict[str, str]:
        """All that the autoscaler knows of a group with no node."""
        labels = {
            **self.labels,
            keys.ARCH_LABEL: self.shape.architecture.in_kubernetes,
            keys.ZONE_LABEL: zone,
            keys.EBS_ZONE_LABEL: zone,
        }
        return {
            **{keys.LABEL_TAG_PREFIX + key: value for key, value in labels.items()},
            **{keys.TAINT_TAG_PREFIX + taint.key: f"{taint.value}:{taint.effect}" for taint in self.taints},
            **{keys.RESOURCE_TAG_PREFIX + name: amount for name, amount in self.allocatable.quantities().items()},
        }


def real_group_name(name: str, cluster_name: str) -> str:
    """Known without the group itself. Otherwise a pool that depends on its cluster would wait for the priority
    ConfigMap, which would wait for the pool."""
    return f"{name}-{hashlib.sha256(cluster_name.encode()).hexdigest()[:7]}"


def checked_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """A label that the kubelet dislikes stops it, and the node never joins."""
    for key, value in labels.items():
        _check_key_and_value("labels", key, value)
        if key in _OURS:
            raise BadInput(f"labels has the key {key!r}, which is set on each node already; leave it out")
        if _RESERVED.fullmatch(key) and not _OPEN_TO_KUBELETS.fullmatch(key):
            raise BadInput(f"labels has the key {key!r}, which a kubelet may not be given; use a prefix of your own")
    return dict(labels)


def checked_taints(taints: Mapping[str, str]) -> tuple[Taint, ...]:
    result = []
    for key, text in taints.items():
        taint = Taint.parse(key, f":{text}" if text in EFFECTS else str(text))
        if taint is None:
            raise BadInput(f"taints[{key!r}] is {text!r}; write VALUE:EFFECT, where EFFECT is {listed(EFFECTS, 'or')}")
        _check_key_and_value("taints", key, taint.value)
        result.append(taint)
    return tuple(result)


def _check_key_and_value(field: str, key: object, value: object) -> None:
    rule = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
    if not isinstance(key, str) or not _KEY.fullmatch(key):
        raise BadInput(f"{field} has the key {key!r}; after any domain and slash, use {rule}")
    if len(key) > _LONGEST_KEY:
        raise BadInput(f"{field} has the key {key!r}; use up to {_LONGEST_KEY} characters, so that it fits in a tag")
    if not isinstance(value, str) or not _VALUE.fullmatch(value):
        raise BadInput(f"{field}[{key!r}] has the value {value!r}; use a string of {rule}")
