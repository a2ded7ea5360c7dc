"""The pool that a SpotCluster makes itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import pulumi

from eks_spot.catalog.choice import ShapeRequest
from eks_spot.catalog.pool_layout import DEFAULT_MAX_NODES
from pulumi_eks_spot.arguments import as_list, check_flag, refuse_given
from pulumi_eks_spot.cluster_base import Cluster
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.node_pool import SpotNodePool
from pulumi_eks_spot.pool_plan import plan_pool
from pulumi_eks_spot.setting_arguments import SettingsInput, setting_tags


@dataclass(frozen=True, kw_only=True)
class GeneralPool:
    """Its arguments. The pool checks them too, but only after the network and the control plane are registered."""

    name: str
    wanted: bool
    sizes: str | Sequence[str] | None
    min_on_demand_nodes: int
    max_nodes: pulumi.Input[int]
    max_vcpus: pulumi.Input[int] | None
    settings: SettingsInput | None

    def __post_init__(self) -> None:
        check_flag("general_pool", self.wanted)
        if not self.wanted:
            refuse_given(
                "general_pool is False, and a SpotNodePool takes its own",
                sizes=self.sizes or None,
                min_on_demand_nodes=self.min_on_demand_nodes or None,
                max_nodes=None if self.max_nodes == DEFAULT_MAX_NODES else self.max_nodes,
                max_vcpus=self.max_vcpus,
                general_pool_settings=self.settings,
            )
        derive(setting_tags, "general_pool_settings", self.settings)

    def check_zones(self, cluster: Cluster) -> None:
        """Whether they offer its shapes, and its limits hold them."""
        if self.wanted:
            plan_pool(
                self.name,
                cluster,
                ShapeRequest(sizes=as_list("sizes", self.sizes, str)),
                cluster.zones,
                min_on_demand_nodes=self.min_on_demand_nodes,
                max_nodes=self.max_nodes,
                max_vcpus=self.max_vcpus,
            )

    def create(self, cluster: Cluster) -> SpotNodePool | None:
        if not self.wanted:
            return None
        return SpotNodePool(
            self.name,
            cluster=cluster,
            sizes=self.sizes,
            min_on_demand_nodes=self.min_on_demand_nodes,
            max_nodes=self.max_nodes,
            max_vcpus=self.max_vcpus,
            settings=self.settings,
            opts=pulumi.ResourceOptions(parent=cluster),
        )
