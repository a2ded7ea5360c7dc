"""What `shapes --format` and `manifests` print is what the components declare."""

import email
import json
from shlex import split

import pytest
import yaml

from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, Scaler, ScalerSettings, SpotNodePool
from pulumi_eks_spot.offline import evaluate
from tests.command import eks_spot, eks_spot_json
from tests.components.accounts import EXISTING, WithClusters
from tests.components.declared import of_kind, only, tags_of, types_of, user_data_of

OIDC = "arn:aws:iam::123456789012:oidc-provider/oidc.example/id/0"
WHOLE = "--kubernetes-version 1.35"
SETTINGS = {"movable_kinds": ["Job"], "max_moves_per_hour": 4}
SET = "--preset calm --set movable-kinds=Job --set 'max-moves-per-hour = 4'"


class WithRealAddresses(WithClusters):
    def new_resource(self, args):
        identity, state = super().new_resource(args)
        if args.typ == "aws:sqs/queue:Queue":
            state["url"] = f"https://sqs.us-east-1.amazonaws.com/123456789012/{state['name']}"
        elif args.typ == "aws:iam/role:Role":
            state["arn"] = f"arn:aws:iam::123456789012:role/{state['name']}"
        return identity, state


def declared_by(component, arguments, **of_cluster):
    def program():
        component("x", cluster=ExistingCluster("c", **EXISTING, **of_cluster), **arguments)

    return evaluate(program, account=WithRealAddresses())


def by_identity(objects):
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


@pytest.mark.parametrize(
    ("component", "arguments", "options", "irsa"),
    [
        (ClusterAutoscaler, {"scaler": ScalerSettings(image="i:1")}, f"{WHOLE} --image i:1", False),
        (
            ClusterAutoscaler,
            {
                "scaler": ScalerSettings(image="i:1", mode="on", preset="calm", settings=SETTINGS),
                "priorities": {50: ["^a,b$", "it's"], -1: ["x=y"]},
                "flags": {"status-config-map-name": "$(HOME)"},
                "autoscaler_image": "own:v1.36.1",
                "max_nodes_total": 80,
            },
            f"{WHOLE} --image i:1 --mode on {SET} --priorities '50=^a,b$' --priorities \"50=it's\" --priorities -1=x=y "
            "--flags 'status-config-map-name=$(HOME)' --autoscaler-image own:v1.36.1 --max-nodes-total 80",
            True,
        ),
        (
            ClusterAutoscaler,
            {"scaler": ScalerSettings(mode="off"), "capacity_quotas": "off"},
            f"{WHOLE} --mode off --capacity-quotas off",
            False,
        ),
        (Scaler, {"image": "i:1", "interruption_queue": False}, "--standalone --image i:1", True),
        (
            Scaler,
            {"image": "i:1", "mode": "on", "preset": "calm", "settings": SETTINGS, "autoscaler_namespace": "ops"},
            f"--standalone --image i:1 --mode on {SET} --autoscaler-namespace ops",
            False,
        ),
    ],
)
def test_the_manifests_are_the_components(component, arguments, options, irsa):
    declared = declared_by(component, arguments, **({"oidc_provider_arn": OIDC} if irsa else {}))
    role = only(declared, "role:Role")
    expected = {
        "iam_policy": only(declared, "RolePolicy").inputs["policy"],
        "trust_policy": role.inputs["assumeRolePolicy"],
    }
    line = f"manifests --cluster prod {options}"
    if irsa:
        line += f" --oidc-provider-arn {OIDC} --irsa-role-arn arn:aws:iam::123456789012:role/{role.name}-0000000"
    for queue in of_kind(declared, "Queue").values():
        line += f" --queue https://sqs.us-east-1.amazonaws.com/123456789012/{queue.inputs['name']}"
        expected["queue_policy"] = queue.inputs["policy"]
        expected["event_pattern"] = only(declared, "EventRule").inputs["eventPattern"]
    objects = by_identity(each.inputs for each in declared if each.type.startswith("kubernetes:"))
    for each in objects.values():
        each["metadata"].get("annotations", {}).pop("pulumi.com/patchForce", None)

    whole = eks_spot_json(*split(line))
    assert by_identity(whole["items"]) == objects
    assert list(yaml.safe_load_all(eks_spot(*split(line)))) == whole["items"]
    assert whole["aws"] == {name: json.loads(text) for name, text in expected.items()}
    for name, document in whole["aws"].items():
        assert json.loads(eks_spot(*split(line), "--only", name.replace("_", "-"))) == document


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ({}, ""),
        (
            {"gpus": [1], "labels": {"team": "1e3"}, "taints": {"ci": "true:NoSchedule", "bare": "NoExecute"}},
            "--gpus 1 --labels team=1e3 --taints ci=true:NoSchedule,bare:NoExecute",
        ),
        (
            {
                "like": "m6g.large",
                "on_demand_fallback": False,
                "max_nodes": 7,
                "priority": -3,
                "disk_gib": 30,
                "max_pods": 40,
            },
            "--like m6g.large --no-on-demand-fallback --max-nodes 7 --priority -3 --disk-gib 30 --max-pods 40",
        ),
    ],
)
def test_the_tfvars_are_the_pools_groups(arguments, options, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    declared = declared_by(SpotNodePool, arguments)
    groups, templates = of_kind(declared, "Group"), of_kind(declared, "LaunchTemplate")
    line = f"shapes --format tfvars --cluster prod --zones us-east-1b,us-east-1a --pool x {options}"
    exported = eks_spot_json(*split(line))["node_groups"]
    assert exported.keys() == groups.keys()
    for key, ours in exported.items():
        inputs, template = groups[key].inputs, templates[key.removesuffix(f"-{ours['zone']}")]
        assert (ours["name"], ours["min_size"], ours["max_size"]) == (
            inputs["name"],
            inputs["minSize"],
            inputs["maxSize"],
        )
        assert (ours["instance_types"], ours["tags"]) == (types_of(groups[key]), tags_of(groups[key]))
        assert {*ours["propagated_tags"]} == {tag["key"] for tag in inputs["tags"] if tag["propagateAtLaunch"]}
        assert inputs["mixedInstancesPolicy"]["instancesDistribution"] == {
            "onDemandBaseCapacity": 0,
            "onDemandPercentageAboveBaseCapacity": ours["on_demand_percentage"],
            "onDemandAllocationStrategy": ours["on_demand_allocation_strategy"],
            "spotAllocationStrategy": ours["spot_allocation_strategy"],
        }
        assert [disk["ebs"]["volumeSize"] for disk in template.inputs["blockDeviceMappings"]] == [ours["disk_gib"]]
        (part,) = email.message_from_string(user_data_of(template)).get_payload()
        node_config = json.loads(part.get_payload())
        del node_config["spec"]["cluster"]
        assert json.loads(ours["node_config"]) == node_config
        assert f"x-image-{ours['architecture']}-{ours['ami_variant']}" in {each.name for each in declared}
