"""A cluster with more pools than its general one, and priorities for groups that something else made."""

import pulumi

from pulumi_eks_spot import ScalerSettings, SpotCluster, SpotNodePool

# Nodes are only moved while someone is at work.
scaler = ScalerSettings(settings={"windows": "Mon-Fri 10:00-16:00 Europe/Berlin"})
# Capacity that is already paid for comes before any pool.
cluster = SpotCluster("prod", scaler=scaler, priorities={50: ["^reserved-"]})

SpotNodePool("builds", cluster=cluster, like=["c6i.2xlarge", "c6i.8xlarge"], taints={"ci": "true:NoSchedule"})
SpotNodePool(
    "memory", cluster=cluster, sizes=["32x256"], max_nodes=5, priority=-10, settings={"single_replicas": "keep"}
)
SpotNodePool("gpu", cluster=cluster, gpus=[1, 4], max_nodes=8)

pulumi.export("kubeconfig", cluster.kubeconfig)
