"""A pool as the variables of examples/terraform."""

import json
from collections.abc import Sequence

from eks_spot.catalog.group_tags import propagated_tags
from eks_spot.catalog.node_template import NODE_CONFIG_HEAD, nodeadm_kubelet
from eks_spot.catalog.pool_layout import ON_DEMAND_STRATEGY, SPOT_STRATEGY, real_group_name
from eks_spot.exports.pool import Pool, PoolGroup, check_tag_count
from eks_spot.model.groups import Market


def variables(pool: Pool, groups: Sequence[PoolGroup]) -> dict[str, object]:
    by_name = {group.planned.name: _node_group(pool, group) for group in groups}
    return {"cluster_name": pool.cluster, "region": pool.region, "node_groups": by_name}


def _node_group(pool: Pool, group: PoolGroup) -> dict[str, object]:
    check_tag_count(group)
    planned = group.planned
    kubelet = nodeadm_kubelet(group.labels, group.taints, group.max_pods, group.kube_reserved)
    return {
        "name": real_group_name(planned.name, pool.cluster),
        "zone": planned.zone,
        "min_size": planned.min_size,
        "max_size": pool.max_nodes,
        "on_demand_percentage": 0 if planned.market is Market.SPOT else 100,
        "on_demand_allocation_strategy": ON_DEMAND_STRATEGY,
        "spot_allocation_strategy": SPOT_STRATEGY,
        "architecture": str(planned.shape.architecture),
        "ami_variant": "nvidia" if planned.shape.gpus else "standard",
        "disk_gib": pool.disk_gib,
        "instance_types": list(planned.types),
        "node_config": json.dumps({**NODE_CONFIG_HEAD, "spec": {"kubelet": kubelet}}),
        "tags": group.tags,
        "propagated_tags": list(propagated_tags(pool.cluster)),
    }
