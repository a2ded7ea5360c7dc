"""The scaler alone, beside a Cluster Autoscaler that already runs. Config: clusterName, mode, image."""

import pulumi

from pulumi_eks_spot import ExistingCluster, Scaler

config = pulumi.Config()

cluster = ExistingCluster("prod", cluster=config.require("clusterName"))
Scaler("scaler", cluster=cluster, mode=config.get("mode", "observe"), image=config.get("image"))
