"""A private cluster in a VPC that you already have, with what a company's rules tend to ask for."""

from typing import Any

import pulumi

from pulumi_eks_spot import SpotCluster, SpotNodePool

config = pulumi.Config()

cluster = SpotCluster(
    "prod",
    subnet_ids=config.require_object("subnetIds"),
    public_endpoint=False,
    private_access_cidrs=["192.168.0.0/16"],  # the VPN's
    admin_arns=config.get_object("adminArns"),
    kms_key_arn=config.get("kmsKeyArn"),
    log_types=["api", "audit", "authenticator"],
    scheduler_scoring="MostAllocated",
    tags={"cost-centre": "1234"},
    min_on_demand_nodes=2,
)


def faster_disk(args: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
    """For a setting that a component does not offer. The names are the provider's own, in camelCase."""
    if args.type_ != "aws:ec2/launchTemplate:LaunchTemplate":
        return None
    props: dict[str, Any] = dict(args.props)
    props["blockDeviceMappings"][-1]["ebs"]["throughput"] = 500
    return pulumi.ResourceTransformResult(props, args.opts)


SpotNodePool(
    "data",
    cluster=cluster,
    like="r7g.2xlarge",
    ami_family="bottlerocket",
    zones=cluster.zones[:1],
    max_vcpus=128,
    disk_gib=200,
    user_data='[settings.kernel.sysctl]\n"vm.max_map_count" = "262144"',
    policy_arns=["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"],
    opts=pulumi.ResourceOptions(transforms=[faster_disk]),
)
