"""The pack under the real engine. test_main_job.py has it pass the ready stack."""

import json
import re

import pytest

from pulumi_eks_spot_policies import RULES
from tests.lab.programs import CHECKOUT

pytestmark = pytest.mark.lab

BAD_STACK = (CHECKOUT / "tests/policies/bad_stack.py").read_text()
NO_PERCENTAGE = """
import pulumi_aws as aws

template = {"launch_template_id": aws.ec2.LaunchTemplate("nodes", image_id="ami-1").id, "version": "1"}
policy = {
    "launch_template": {"launch_template_specification": template, "overrides": [{"instance_type": "m5.large"}]},
    "instances_distribution": {"spot_allocation_strategy": "price-capacity-optimized"},
}
aws.autoscaling.Group("nodes", min_size=0, max_size=1, availability_zones=["us-east-1a"], mixed_instances_policy=policy)
"""


def reported(output):
    """Each rule's level, leaving out those that only say what they could not check."""
    found = re.findall(r"\[(mandatory|advisory)\] +([a-z0-9-]+) .*\n(.*)", output)
    return {rule: level for level, rule, message in found if "not checked" not in message}


def test_the_engine_refuses_a_bad_stack_and_honours_config_and_exemptions(lab):
    lab.stack.write(BAD_STACK)
    output = lab.stack.pulumi("up", "--yes", *lab.stack.policy_pack(), succeeds=False)
    # A stack that has a ConfigMap does not lack one.
    assert reported(output) == {
        rule.id: "mandatory" if rule.mandatory else "advisory" for rule in RULES if rule.id != "priorities-missing"
    }
    assert "not checked for undecided: mixedInstancesPolicy.launchTemplate.overrides[1].instanceType" in output
    assert lab.cloud.leftovers() == []

    names = ["workers", "thrifty", "autoscaler", "expander", "unreadable-expander", "web-budget"]
    exempt = {"exempt": dict.fromkeys(names, "To be mended in the next release")}
    config = {rule.id: exempt for rule in RULES if rule.mandatory} | {"too-few-types": {"minTypes": 1}}
    (path := lab.stack.project / "pack.json").write_text(json.dumps(config))
    levels = reported(lab.stack.pulumi("preview", *lab.stack.policy_pack(), f"--policy-pack-config={path}"))
    assert set(levels.values()) == {"advisory"}
    assert "too-few-types" not in levels

    path.write_text(json.dumps({"imdsv1": {"exempt": {"nodes": " "}}}))
    assert "exempt.nodes" in lab.stack.pulumi(
        "preview", *lab.stack.policy_pack(), f"--policy-pack-config={path}", succeeds=False
    )


def test_the_provider_makes_a_distribution_with_no_percentage_wholly_spot(lab):
    """AWS documents a default of 100. The rules go by what the provider really sends."""
    from tests.lab.cloud.auto_scaling import groups

    lab.stack.write(NO_PERCENTAGE)
    lab.stack.up()
    assert groups()[0].mixed_instances_policy["InstancesDistribution"]["OnDemandPercentageAboveBaseCapacity"] == 0


def test_an_organisations_pack_can_hold_the_rules(lab):
    lab.stack.write(BAD_STACK)
    pack = lab.stack.policy_pack(CHECKOUT / "examples/own_policy_pack.py")
    output = lab.stack.pulumi("preview", *pack, succeeds=False)
    levels = reported(output)
    assert (levels["imdsv1"], levels["unequal-shapes"]) == ("mandatory", "mandatory")
    # The one group with no Kubernetes tag, which the whole pack has something to say about.
    assert "not checked for undecided" not in output
