"""A pool and the autoscaler on a pulumi_eks.Cluster. Config: vpcId, subnetIds."""

import pulumi
import pulumi_eks as eks

from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, SpotNodePool

config = pulumi.Config()
subnet_ids = config.require_object("subnetIds")

# Yours, as it is. It needs an on-demand node for the autoscaler, such as one of an eks.ManagedNodeGroup.
control_plane = eks.Cluster(
    "prod",
    version="1.36",
    vpc_id=config.require("vpcId"),
    private_subnet_ids=subnet_ids,
    authentication_mode=eks.AuthenticationMode.API,
    public_access_cidrs=["203.0.113.0/24"],
    skip_default_node_group=True,
    skip_default_security_groups=True,
)

cluster = ExistingCluster("prod", cluster=control_plane, subnet_ids=subnet_ids)
SpotNodePool("general", cluster=cluster)
ClusterAutoscaler("autoscaler", cluster=cluster)
