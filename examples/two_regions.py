"""Two clusters in one program, each with its own provider. A pool follows its cluster."""

import pulumi
import pulumi_aws as aws

from pulumi_eks_spot import SpotCluster, SpotNodePool

for name, region in [("america", aws.Region.US_WEST2), ("europe", aws.Region.EU_CENTRAL1)]:
    provider = aws.Provider(name, region=region)
    cluster = SpotCluster(name, opts=pulumi.ResourceOptions(providers=[provider]))
    SpotNodePool(f"{name}-arm", cluster=cluster, like="m7g.xlarge")
    pulumi.export(name, cluster.kubeconfig)
