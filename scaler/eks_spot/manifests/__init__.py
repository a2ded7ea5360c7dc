"""The Kubernetes objects, IAM policies and event pattern of the Cluster Autoscaler and the scaler, as plain data.

Parameters typed `object` are only placed in the result, so they may be Pulumi outputs.
"""

from eks_spot.manifests.events import EVENT_PATTERN, RETENTION_SECONDS, queue_policy
from eks_spot.manifests.objects import Manifest, price_config_map, priority_config_map, records, scaler_records
from eks_spot.manifests.priorities import static_priorities
from eks_spot.manifests.programs import autoscaler_args, autoscaler_image, checked_flags, scaler_args
from eks_spot.manifests.quotas import Quotas, has_quotas, quota, quota_definition
from eks_spot.manifests.rights import access, cluster_rules, iam_policy, scaler_access, scaler_iam_policy
from eks_spot.manifests.trust import (
    IRSA_AUDIENCE,
    irsa_trust,
    issuer_of,
    name_irsa_role,
    node_trust,
    pod_identity_trust,
)
from eks_spot.manifests.workloads import (
    OFF_SPOT_PLACEMENT,
    SYSTEM_PLACEMENT,
    Container,
    ScalerContainer,
    deployment,
    disruption_budget,
    scaler_deployment,
)

__all__ = [
    "EVENT_PATTERN",
    "IRSA_AUDIENCE",
    "OFF_SPOT_PLACEMENT",
    "RETENTION_SECONDS",
    "SYSTEM_PLACEMENT",
    "Container",
    "Manifest",
    "Quotas",
    "ScalerContainer",
    "access",
    "autoscaler_args",
    "autoscaler_image",
    "checked_flags",
    "cluster_rules",
    "deployment",
    "disruption_budget",
    "has_quotas",
    "iam_policy",
    "irsa_trust",
    "issuer_of",
    "name_irsa_role",
    "node_trust",
    "pod_identity_trust",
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
    "static_priorities",
]
