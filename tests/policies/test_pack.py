import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, Scaler, ScalerSettings, SpotNodePool
from pulumi_eks_spot.offline import evaluate, evaluate_ready_stack
from pulumi_eks_spot_policies import RULES, policies
from pulumi_eks_spot_policies.rule_table import rule_table
from tests.components.accounts import EXISTING, WithClusters
from tests.components.declared import PREBUILT, bare_cluster
from tests.policies.cases import FAILING
from tests.policies.engine import budget, from_declared, group, run_pack, template

CHECKOUT = Path(__file__).parents[2]


def test_the_mandatory_rules_are_those_of_what_is_certainly_broken():
    assert {policy.name for policy in policies() if policy.enforcement_level.value == "mandatory"} == {
        "unequal-shapes",
        "instance-weights",
        "spot-group-buys-no-spot",
        "template-tags-wrong",
        "price-expander",
        "priorities-malformed",
        "priorities-misplaced",
        "budget-blocks-eviction",
    }


@pytest.mark.parametrize("mode", ["on", "observe", "off"])
def test_the_ready_stack_passes_every_rule(mode):
    assert run_pack(from_declared(evaluate_ready_stack({"scalerImage": "s:1", "scalerMode": mode}))) == ({}, {})


def more_pools():
    cluster = bare_cluster(general_pool=True, public_access_cidrs=["203.0.113.0/24"], scaler=ScalerSettings(mode="off"))
    SpotNodePool("gpu", cluster=cluster, gpus=[1, 4], max_nodes=5)
    SpotNodePool("arm", cluster=cluster, like="m7g.large", labels={"a": "b"}, taints={"c": "NoSchedule"})


def on_an_existing_cluster():
    cluster = ExistingCluster("c", **EXISTING)
    SpotNodePool("p", cluster=cluster)
    ClusterAutoscaler("a", cluster=cluster, scaler=PREBUILT)


def the_scaler_alone():
    Scaler("s", cluster=ExistingCluster("c", cluster="prod"), mode="on", image="s:1")


@pytest.mark.parametrize("program", [more_pools, on_an_existing_cluster, the_scaler_alone])
def test_so_do_the_components_in_their_other_uses(program):
    assert run_pack(from_declared(evaluate(program, account=WithClusters()))) == ({}, {})


def test_the_open_endpoint_passes_only_by_an_exemption_that_an_organisation_can_refuse():
    def findings(**arguments):
        return list(run_pack(from_declared(evaluate(lambda: bare_cluster(**arguments))), self_exemption=False).findings)

    assert findings() == ["open-endpoint"]
    assert findings(public_access_cidrs="203.0.113.0/24") == []


@pytest.mark.parametrize("rule", [rule.id for rule in RULES])
def test_config_exempts_one_resource_from_one_rule(rule):
    stack = FAILING[rule][0][0]
    before = run_pack(stack).findings
    culprit = next(each for each in stack if before[rule][0].startswith(f"{each.name} "))
    for key in (culprit.name, culprit.urn):
        after = run_pack(stack, {rule: {"exempt": {key: "known"}}}).findings
        assert after == {other: messages for other, messages in before.items() if other != rule}
    assert rule in run_pack(stack, {rule: {"exempt": {"another": "known"}}}).findings


@pytest.mark.parametrize(
    ("rule", "marked"),
    [
        ("mixed-purchase-options", lambda mark: group(on_demand=50, tags=mark)),
        ("imdsv1", lambda mark: template(tags=mark)),
        (
            "budget-blocks-eviction",
            lambda mark: replace(budget(), inputs={"metadata": {"annotations": mark}, "spec": {"maxUnavailable": 0}}),
        ),
    ],
)
def test_a_resource_exempts_itself_with_a_tag_or_annotation_that_gives_a_reason(rule, marked):
    key = f"eks-spot/exempt.{rule}"
    assert rule not in run_pack([marked({key: "agreed with security"})]).findings
    assert "only with a reason" in run_pack([marked({key: " "})]).findings[rule][0]
    assert rule in run_pack([marked({"eks-spot/exempt.other": "why"})]).findings
    assert rule in run_pack([marked({key: "why"})], self_exemption=False).findings


@pytest.mark.parametrize(
    ("rule", "config", "stack"),
    [
        ("unequal-shapes", {"memoryTolerancePercent": 0.0}, [group(types=["r4.large", "r5.large"])]),
        ("too-few-types", {"minTypes": 4.0}, [group()]),
        ("vcpu-ceiling", {"maxVcpus": 19.0}, [group()]),
    ],
)
def test_a_threshold_can_be_set(rule, config, stack):
    assert rule not in run_pack(stack).findings
    assert rule in run_pack(stack, {rule: config}).findings
    assert config.keys() < next(each for each in policies() if each.name == rule).config_schema.properties.keys()


def test_groups_that_are_no_nodes_can_be_left_out():
    stack = [group("web", ["m5.large", "c5.large"], tags={"Name": "web"}), group("nodes", ["m5.large", "c5.large"])]
    assert [each.split()[0] for each in run_pack(stack, untagged_groups=False).findings["unequal-shapes"]] == ["nodes"]


def test_the_manuals_table_is_the_generated_one():
    """To renew it: python -m pulumi_eks_spot_policies.rule_table"""
    assert rule_table() in (CHECKOUT / "docs/policies.md").read_text()


def test_the_pack_has_the_packages_version():
    pack = yaml.safe_load((CHECKOUT / "policies/PulumiPolicy.yaml").read_text())
    assert pack["version"] == tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
