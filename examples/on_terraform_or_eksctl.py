"""A pool on a cluster that Pulumi did not build. Config: clusterName, subnetIds, securityGroupIds, nodeRoleArn."""

import pulumi

from pulumi_eks_spot import ExistingCluster, SpotNodePool

config = pulumi.Config()

cluster = ExistingCluster(
    "prod",
    cluster=config.require("clusterName"),
    subnet_ids=config.require_object("subnetIds"),
    security_group_ids=config.require_object("securityGroupIds"),  # those that its nodes have now
    node_role_arn=config.get("nodeRoleArn"),  # needed only if the cluster has no access entries
)
# Its groups carry the discovery tags, so the cluster's own autoscaler finds them.
SpotNodePool("general", cluster=cluster, sizes=["2x8", "8x32"])
