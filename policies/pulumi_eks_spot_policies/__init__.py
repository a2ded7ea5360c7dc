"""CrossGuard policies for EKS on spot instances. `PolicyPack("name", policies())` serves them."""

from typing import TYPE_CHECKING

from pulumi_eks_spot_policies.rules import RULES

__all__ = ["RULES", "policies"]

if TYPE_CHECKING:
    from pulumi_eks_spot_policies.crossguard import policies
else:

    def __getattr__(name: str) -> object:
        # Only the wiring needs pulumi-policy, which is an extra. The demo runs the rules without it.
        if name != "policies":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pulumi_eks_spot_policies.crossguard import policies

        return policies
