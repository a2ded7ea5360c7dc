"""Where pods go: rules that combine with `|`, and apply to pulumi-kubernetes arguments and to plain dicts.

where = placement.one_per_node({"app": "train"}) | placement.on_demand_only()
template = where.apply(template)
"""

from pulumi_eks_spot.placement.merging import Placement, VolumeZoneWarning
from pulumi_eks_spot.placement.rules import (
    do_not_disrupt,
    on_demand_only,
    on_pool,
    one_per_node,
    prefer_spot,
    same_zone_different_nodes,
    spread_across_zones,
)

__all__ = [
    "Placement",
    "VolumeZoneWarning",
    "do_not_disrupt",
    "on_demand_only",
    "on_pool",
    "one_per_node",
    "prefer_spot",
    "same_zone_different_nodes",
    "spread_across_zones",
]
