"""CrossGuard policies for EKS on spot instances. `PolicyPack("name", policies())` serves them."""

from pulumi_eks_spot_policies.crossguard import policies
from pulumi_eks_spot_policies.rules import RULES

__all__ = ["RULES", "policies"]
