"""Pulumi components for EKS on spot instances.

The API is the names below, with their arguments and their documented attributes. The modules may change.
"""

from pulumi_eks_spot import placement
from pulumi_eks_spot.autoscaler import ClusterAutoscaler
from pulumi_eks_spot.cluster import SpotCluster
from pulumi_eks_spot.existing_cluster import ExistingCluster
from pulumi_eks_spot.node_pool import SpotNodePool
from pulumi_eks_spot.scaler import Scaler
from pulumi_eks_spot.scaler_settings import ScalerSettings

__all__ = [
    "ClusterAutoscaler",
    "ExistingCluster",
    "Scaler",
    "ScalerSettings",
    "SpotCluster",
    "SpotNodePool",
    "placement",
]
