"""From a pool's arguments to the kinds of node that it has. User data and template tags both follow from these."""

from collections.abc import Mapping
from dataclasses import dataclass

import pulumi

from eks_spot.catalog.node_template import (
    accelerator_warning,
    check_launchable,
    node_labels,
    template_tags,
    with_gpu_taint,
)
from eks_spot.catalog.shape import Shape
from eks_spot.model.groups import Market
from eks_spot.model.resources import Resources
from eks_spot.model.selectors import Taint
from pulumi_eks_spot.node_images import AmiFamily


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
        check_launchable(self.shape, self.market, self.allocatable)
        if self.market is Market.SPOT and (warning := accelerator_warning(self.pool, self.shape)):
            pulumi.log.warn(warning)

    def template_tags(self, zone: str) -> dict[str, str]:
        return template_tags(self.shape, zone, self.labels, self.taints, self.allocatable)
