"""Every rule. An id is never changed or reused, since users' config and exemptions name it."""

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
