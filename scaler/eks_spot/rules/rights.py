"""The mistake of a role that may do too much."""

from eks_spot.model import keys
from eks_spot.rules.mistake import Fault, Mistake

UNSCOPED_SCALING_RIGHTS = Mistake(
    "unscoped-scaling-rights",
    "A right to resize groups that no tag or ARN narrows",
    "One wrong flag would let this cluster's autoscaler end another's instances.",
)


def scope_it(cluster: str = "CLUSTER") -> str:
    return f"allow it only where aws:ResourceTag/{keys.cluster_tag(cluster)} is owned"


def unscoped(action: str, cluster: str = "CLUSTER") -> Fault:
    return Fault(f"allows {action} on any cluster's groups", scope_it(cluster))
