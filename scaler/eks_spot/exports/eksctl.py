"""A pool as the self-managed node groups of an eksctl config."""

import re
from collections.abc import Iterator, Sequence

from eks_spot.catalog.group_tags import owner_tag
from eks_spot.catalog.node_template import kubelet_config
from eks_spot.catalog.pool_layout import SPOT_STRATEGY
from eks_spot.exports.pool import Pool, PoolGroup, check_tag_count
from eks_spot.model.errors import BadInput
from eks_spot.model.groups import Market

_MOST_TYPES = 20
_LONGEST_NAME = 63
"""eksctl puts it in a label."""
_OWN_TAGS = 7
"""What eksctl adds to a group: three for the cluster, three for the node group, and Name."""


def cluster_config(pool: Pool, groups: Sequence[PoolGroup]) -> dict[str, object]:
    if empty := [key for key, value in pool.labels.items() if not value]:
        raise BadInput(f"--labels has no value for {empty[0]!r}, and eksctl's tags cannot be empty; give it one")
    return {
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "metadata": {"name": pool.cluster, "region": pool.region},
        "nodeGroups": [_node_group(pool, group) for group in groups],
    }


def notes_on(groups: Sequence[PoolGroup]) -> Iterator[str]:
    if any(len(group.planned.types) > _MOST_TYPES for group in groups):
        yield f"eksctl takes {_MOST_TYPES} types in a group, so longer lists have lost their newest."
    yield (
        "eksctl cannot protect instances from scale-in, and the scaler launches into no group without that. "
        "Give each `aws autoscaling update-auto-scaling-group --new-instances-protected-from-scale-in`."
    )


def _node_group(pool: Pool, group: PoolGroup) -> dict[str, object]:
    check_tag_count(group, _OWN_TAGS)
    planned = group.planned
    name = re.sub("[._]", "-", planned.name)
    if (excess := len(name) - _LONGEST_NAME) > 0:
        raise BadInput(f"--pool makes the name {name}, which is too long for eksctl; shorten it by {excess}")
    spot = planned.market is Market.SPOT
    return {
        "name": name,
        "availabilityZones": [planned.zone],
        "privateNetworking": True,
        "minSize": planned.min_size,
        "maxSize": pool.max_nodes,
        "desiredCapacity": planned.min_size,
        "instancesDistribution": {
            "instanceTypes": list(planned.types[:_MOST_TYPES]),
            "onDemandBaseCapacity": 0,
            "onDemandPercentageAboveBaseCapacity": 0 if spot else 100,
            "spotAllocationStrategy": SPOT_STRATEGY,
        },
        "amiFamily": "AmazonLinux2023",
        "volumeSize": pool.disk_gib,
        "volumeType": "gp3",
        "volumeEncrypted": True,
        "disableIMDSv1": True,
        "disablePodIMDS": True,
        "labels": dict(group.labels),
        "taints": [{"key": each.key, "value": each.value, "effect": each.effect} for each in group.taints],
        "kubeletExtraConfig": kubelet_config(group.max_pods, group.kube_reserved),
        # Not propagateASGTags, which writes a taint with no effect. eksctl sets the owner's tag where it belongs.
        "tags": {key: value for key, value in group.tags.items() if key != owner_tag(pool.cluster)},
    }
