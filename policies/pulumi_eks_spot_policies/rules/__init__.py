"""Every rule. Each reads the stack, and leaves to eks_spot.rules what holds of a live cluster too."""

from pulumi_eks_spot_policies.rules import (
    autoscaler,
    ceiling,
    groups,
    priorities,
    security,
    shapes,
    template_tags,
    workloads,
)

RULES = (
    *shapes.RULES,
    *groups.RULES,
    *template_tags.RULES,
    *ceiling.RULES,
    *autoscaler.RULES,
    *priorities.RULES,
    *workloads.RULES,
    *security.RULES,
)
