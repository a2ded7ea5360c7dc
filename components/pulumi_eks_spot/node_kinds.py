"""From a pool's arguments to the kinds of node that it has. User data and template tags both follow from these."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pulumi

from eks_spot.catalog.instance_types import Trait
from eks_spot.catalog.node_template import node_labels, template_tags, with_gpu_taint
from eks_spot.catalog.shape import Shape
from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.groups import Market
from eks_spot.model.names import check_label, short_hash
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import EFFECTS, Taint
from pulumi_eks_spot.node_images import AmiFamily
from pulumi_eks_spot.tags import LONGEST_TAG_KEY

SPOT_GROUP_NAMES = r"-spot-[0-9]+x[0-9].*-[0-9a-f]{7}$"
"""Matches the real name of every pool's spot groups."""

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
_LONGEST_KEY = LONGEST_TAG_KEY - len(keys.LABEL_TAG_PREFIX)


@dataclass(frozen=True, slots=True)
class NodeSettings:
    """What all of a pool's nodes share."""

    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    tags: Mapping[str, str]
    disk_gib: int
    max_pods: int | None
    ami_family: AmiFamily
    user_data: tuple[str, ...]
    setting_tags: Mapping[str, str]


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeKind:
    """One shape in one market. It has a launch template, and a group in each zone."""

    pool: str
    shape: Shape
    market: Market
    settings: NodeSettings

    @property
    def labels(self) -> dict[str, str]:
        return {**self.settings.labels, **node_labels(self.pool, self.market, self.shape)}

    @property
    def taints(self) -> tuple[Taint, ...]:
        return with_gpu_taint(self.settings.taints) if self.shape.gpus else self.settings.taints

    @property
    def allocatable(self) -> Resources:
        return self.shape.allocatable(self.settings.disk_gib, self.settings.max_pods)

    @property
    def kube_reserved(self) -> Resources:
        return self.shape.kube_reserved(self.settings.max_pods)

    def check_launchable(self) -> None:
        if not self.allocatable.memory:
            raise BadInput(
                f"a node of the shape {self.shape.name} would reserve all its memory for the system, with "
                f"{self.allocatable.pods} pod slots; choose a larger shape, or lower max_pods"
            )
        if self.market is Market.ON_DEMAND:
            return
        if unsold := [member.name for member in self.shape.types if not member.spot]:
            raise BadInput(f"the pool has {listed(unsold)}, which AWS does not sell as spot; choose another type")
        if special := [member.name for member in self.shape.types if Trait.ACCELERATOR in member.traits]:
            pulumi.log.warn(f"{self.pool} has {listed(special)}. Its nodes will not offer their accelerators to pods.")

    def template_tags(self, zone: str) -> dict[str, str]:
        return template_tags(self.shape, zone, self.labels, self.taints, self.allocatable)


def real_group_name(name: str, cluster_name: str) -> str:
    """Known without the group itself. Otherwise a pool that depends on its cluster would wait for the priority
    ConfigMap, which would wait for the pool."""
    return f"{name}-{short_hash(cluster_name)}"


def checked_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """A label that the kubelet dislikes stops it, and the node never joins."""
    for key, value in _entries("labels", labels):
        _check_key_and_value("labels", key, value)
        if key in _OURS:
            raise BadInput(f"labels has the key {key!r}, which is set on each node already; leave it out")
        if _RESERVED.fullmatch(key) and not _OPEN_TO_KUBELETS.fullmatch(key):
            raise BadInput(f"labels has the key {key!r}, which a kubelet may not be given; use a prefix of your own")
    return dict(labels)


def checked_taints(taints: Mapping[str, str]) -> tuple[Taint, ...]:
    result = []
    for key, text in _entries("taints", taints):
        taint = Taint.parse(key, f":{text}" if text in EFFECTS else str(text))
        if taint is None:
            raise BadInput(f"taints[{key!r}] is {text!r}; write VALUE:EFFECT, where EFFECT is {listed(EFFECTS, 'or')}")
        _check_key_and_value("taints", key, taint.value)
        result.append(taint)
    return tuple(result)


def _entries(field: str, entries: object) -> list[tuple[str, str]]:
    if not isinstance(entries, Mapping):
        raise BadInput(f"{field} is {entries!r}; give a dict")
    return sorted(entries.items(), key=lambda entry: str(entry[0]))


def _check_key_and_value(field: str, key: str, value: object) -> None:
    check_label(field, key, value)
    if len(key) > _LONGEST_KEY:
        raise BadInput(f"{field} has the key {key!r}; use up to {_LONGEST_KEY} characters, so that it fits in a tag")
