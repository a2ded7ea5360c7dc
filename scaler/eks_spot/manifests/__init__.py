"""The Kubernetes objects, IAM policies and event pattern of the Cluster Autoscaler and the scaler, as plain data.

Parameters typed `object` are only placed in the result, so they may be Pulumi outputs.
"""

from eks_spot.manifests.events import EVENT_PATTERN, queue_policy
from eks_spot.manifests.objects import Manifest, price_config_map, priority_config_map, records, scaler_records
from eks_spot.manifests.quotas import has_quotas, quota, quota_definition
from eks_spot.manifests.rights import access, cluster_rules, iam_policy, scaler_access, scaler_iam_policy
from eks_spot.manifests.workloads import (
    OFF_SPOT_PLACEMENT,
    SYSTEM_PLACEMENT,
    Container,
    ScalerContainer,
    autoscaler_args,
    autoscaler_image,
    deployment,
    disruption_budget,
    scaler_args,
    scaler_deployment,
)

__all__ = [
    "EVENT_PATTERN",
    "OFF_SPOT_PLACEMENT",
    "SYSTEM_PLACEMENT",
    "Container",
    "Manifest",
    "ScalerContainer",
    "access",
    "autoscaler_args",
    "autoscaler_image",
    "cluster_rules",
    "deployment",
    "disruption_budget",
    "has_quotas",
    "iam_policy",
    "price_config_map",
    "priority_config_map",
    "queue_policy",
    "quota",
    "quota_definition",
    "records",
    "scaler_access",
    "scaler_args",
    "scaler_deployment",
    "scaler_iam_policy",
    "scaler_records",
]
