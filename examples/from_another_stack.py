"""A team's own pool on the ready stack's cluster. Config: clusterStack, such as organization/eks-spot/prod; zones."""

import pulumi

from pulumi_eks_spot import ExistingCluster, SpotNodePool

config = pulumi.Config()
platform = pulumi.StackReference(config.require("clusterStack"))

cluster = ExistingCluster(
    "platform",
    cluster=platform.require_output("clusterName"),
    subnet_ids=platform.require_output("subnetIds"),
    security_group_ids=[platform.require_output("securityGroupId")],
    zones=config.require_object("zones"),  # they decide which groups exist, so they cannot be an Output
)
SpotNodePool(
    "builds",
    cluster=cluster,
    like="c6i.2xlarge",
    max_nodes=10,
    taints={"ci": "true:NoSchedule"},
    termination_hook=True,  # the other stack's scaler completes it
)
