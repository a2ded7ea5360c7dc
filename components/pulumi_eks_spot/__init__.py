"""Pulumi components for EKS on spot instances."""

from pulumi_eks_spot.autoscaler import ClusterAutoscaler
from pulumi_eks_spot.cluster import SpotCluster
from pulumi_eks_spot.node_pool import SpotNodePool
from pulumi_eks_spot.scaler import Scaler

__all__ = ["ClusterAutoscaler", "Scaler", "SpotCluster", "SpotNodePool"]
