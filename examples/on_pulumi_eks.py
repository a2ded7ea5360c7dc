"""A pool and the autoscaler on a pulumi_eks.Cluster. Config: vpcId, subnetIds, nodeRoleArn."""

import pulumi
import pulumi_aws as aws
import pulumi_eks as eks

from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, SpotNodePool

config = pulumi.Config()
subnet_ids = config.require_object("subnetIds")

control_plane = eks.Cluster(
    "prod",
    version="1.36",
    vpc_id=config.require("vpcId"),
    private_subnet_ids=subnet_ids,
    authentication_mode=eks.AuthenticationMode.API,
    endpoint_private_access=True,
    endpoint_public_access=True,
    public_access_cidrs=["203.0.113.0/24"],
    skip_default_node_group=True,
    skip_default_security_groups=True,
)
disk = aws.ec2.LaunchTemplate(
    "base",
    metadata_options={"http_tokens": "required"},
    block_device_mappings=[{"device_name": "/dev/xvda", "ebs": {"encrypted": "true"}}],
)
# The autoscaler needs nodes that are not spot, and that are there before it is.
base = aws.eks.NodeGroup(
    "base",
    cluster_name=control_plane.eks_cluster.name,
    node_role_arn=config.require("nodeRoleArn"),
    subnet_ids=subnet_ids,
    instance_types=["t3.medium"],
    launch_template={"id": disk.id, "version": "1"},
    scaling_config={"min_size": 2, "desired_size": 2, "max_size": 2},
)

cluster = ExistingCluster("prod", cluster=control_plane, subnet_ids=subnet_ids)
SpotNodePool("general", cluster=cluster)
ClusterAutoscaler("autoscaler", cluster=cluster, opts=pulumi.ResourceOptions(depends_on=[base]))
