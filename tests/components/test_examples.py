import json
import runpy
from pathlib import Path

import pytest

from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import EXISTING, ROLE, WithClusters
from tests.components.declared import of_kind
from tests.policies.engine import from_declared, run_pack

EXAMPLES = Path(__file__).parents[2] / "examples"
CONFIG = {
    "clusterName": "prod",
    "clusterStack": "organization/eks-spot/prod",
    "nodeRoleArn": ROLE,
    "vpcId": "vpc-1",
    "subnetIds": json.dumps(EXISTING["subnet_ids"]),
    "securityGroupIds": '["sg-1"]',
    "zones": '["us-east-1a"]',
}
DECLARES = {
    "pools": ("Group", "memory-spot-32x256-us-east-1a"),
    "in_your_vpc": ("Group", "data-spot-8x64-arm64-us-east-1a"),
    "placing_pods": ("Job", "train"),
    "on_pulumi_eks": ("Deployment", "autoscaler"),
    "from_another_stack": ("Group", "builds-spot-8x16-us-east-1a"),
    "on_terraform_or_eksctl": ("Group", "general-spot-8x32-us-east-1b"),
    "beside_your_autoscaler": ("Deployment", "scaler"),
    "two_regions": ("Group", "europe-arm-spot-4x16-arm64-eu-central-1a"),
}


def run(name):
    return evaluate(lambda: runpy.run_path(str(EXAMPLES / f"{name}.py")), config=CONFIG, account=WithClusters())


def test_each_is_run_by_a_test():
    # The lab runs the policy pack, which never returns.
    assert {path.stem for path in EXAMPLES.glob("*.py")} == {*DECLARES, "own_policy_pack"}


@pytest.mark.parametrize("name", DECLARES)
def test_an_example_runs_and_passes_the_policy_pack(name, docker):
    docker(0)
    declared, (kind, resource) = run(name), DECLARES[name]
    assert resource in of_kind(declared, kind)
    assert len({each.urn for each in declared}) == len(declared)
    assert run_pack(from_declared(declared)) == ({}, {})
    if name == "two_regions":
        provided = [each for each in declared if each.provider]
        assert all(f"::{each.name.removeprefix('api-').split('-')[0]}" in each.provider for each in provided)
