"""An organisation's own policy pack, with these rules among its own. It goes beside a PulumiPolicy.yaml."""

from pulumi_policy import (
    EnforcementLevel,
    PolicyPack,
    ReportViolation,
    ResourceValidationArgs,
    ResourceValidationPolicy,
)

from pulumi_eks_spot_policies import policies


def no_users(args: ResourceValidationArgs, report: ReportViolation) -> None:
    if args.resource_type == "aws:iam/user:User":
        report("Use a role instead.", None)


PolicyPack(
    "platform",
    [
        ResourceValidationPolicy("no-iam-users", "Long-lived keys leak.", no_users),
        # This pack also sees stacks that have nothing to do with Kubernetes.
        *policies(untagged_groups=False),
    ],
    initial_config={"imdsv1": EnforcementLevel.MANDATORY, "vcpu-ceiling": {"maxVcpus": 2000}},
)
