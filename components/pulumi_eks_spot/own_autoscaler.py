"""The autoscaler that a SpotCluster makes itself."""

from dataclasses import dataclass

import pulumi

from eks_spot import manifests
from pulumi_eks_spot.arguments import check_flag, refuse_given
from pulumi_eks_spot.autoscaler import (
    ClusterAutoscaler,
    Priorities,
    checked_limit,
    checked_priorities,
    checked_settings,
)
from pulumi_eks_spot.cluster_base import Cluster
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.scaler_settings import ScalerSettings


@dataclass(kw_only=True)
class OwnAutoscaler:
    """Its arguments. It checks them too, but only after the network and the control plane are registered."""

    name: str
    wanted: bool
    kubernetes_version: pulumi.Input[str]
    image: pulumi.Input[str] | None
    scaler: ScalerSettings | None
    priorities: Priorities | None
    max_nodes_total: pulumi.Input[int] | None

    def __post_init__(self) -> None:
        check_flag("autoscaler", self.wanted)
        if not self.wanted:
            refuse_given(
                "autoscaler is False, and your ClusterAutoscaler takes its own",
                autoscaler_image=self.image,
                scaler=self.scaler,
                priorities=self.priorities,
                max_nodes_total=self.max_nodes_total,
            )
            return
        self.scaler = checked_settings(self.scaler)
        checked_priorities(self.priorities)
        checked_limit(self.max_nodes_total)
        self.image = self.image or derive(manifests.autoscaler_image, self.kubernetes_version)

    @property
    def builds_image(self) -> bool:
        return self.scaler is not None and self.scaler._builds_image

    def create(self, cluster: Cluster) -> ClusterAutoscaler | None:
        if not self.wanted:
            return None
        return ClusterAutoscaler(
            self.name,
            cluster=cluster,
            scaler=self.scaler,
            priorities=self.priorities,
            autoscaler_image=self.image,
            max_nodes_total=self.max_nodes_total,
            opts=pulumi.ResourceOptions(parent=cluster),
        )
