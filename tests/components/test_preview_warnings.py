import pulumi
import pytest

from pulumi_eks_spot import ExistingCluster, SpotNodePool
from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import EXISTING, WithClusters

STANDARD, G_FAMILIES = "L-34B43A08", "L-3819A6DF"


class WithQuotas(WithClusters):
    def __init__(self, quotas):
        super().__init__()
        self._quotas = quotas

    def call(self, args):
        if "getServiceQuota" not in args.token:
            return super().call(args)
        if (code := args.args["quotaCode"]) not in self._quotas:
            return {}, [(code, "AccessDeniedException")]
        return {"value": float(self._quotas[code])}, []


@pytest.fixture
def warnings_of(monkeypatch):
    def preview(quotas, **pools):
        def program():
            cluster = ExistingCluster("c", **EXISTING)
            for name, arguments in pools.items():
                SpotNodePool(name, cluster=cluster, **arguments)

        warnings = []
        monkeypatch.setattr(pulumi.log, "warn", lambda message, *_: warnings.append(message))
        evaluate(program, preview=True, account=WithQuotas(quotas))
        return warnings

    return preview


def test_a_new_accounts_quotas_are_named_with_the_command_that_raises_each(warnings_of):
    general, gpu = warnings_of({STANDARD: 5, G_FAMILIES: 0}, general={}, gpu={"gpus": [1, 4], "max_gpus": 8})
    assert "general may use 800 spot vCPUs" in general and f"({STANDARD}) is 5." in general
    assert general.endswith(f"--region us-east-1 --service-code ec2 --quota-code {STANDARD} --desired-value 800")
    assert "gpu may use 96 spot vCPUs" in gpu and f"({G_FAMILIES}) is 0." in gpu


@pytest.mark.parametrize(
    ("quotas", "arguments"), [({STANDARD: 800}, {}), ({STANDARD: 64}, {"max_vcpus": 64}), ({}, {})]
)
def test_a_quota_that_suffices_or_may_not_be_read_gives_no_warning(warnings_of, quotas, arguments):
    assert warnings_of(quotas, general=arguments) == []


def test_more_than_sixty_groups_give_one_warning(warnings_of):
    twenty = {"sizes": ["2x8", "4x16", "8x32", "16x64", "32x128"]}
    assert warnings_of({}, a=twenty, b=twenty, c=twenty) == []
    (warning,) = warnings_of({}, a=twenty, b=twenty, c=twenty, d={"like": "m5.large"}, e={"like": "m5.large"})
    assert warning.startswith("With d the cluster has 64 Auto Scaling groups")
