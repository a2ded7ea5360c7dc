import json
from ipaddress import IPv4Network
from itertools import combinations
from pathlib import Path

import pulumi
import pulumi_aws as aws
import pytest
import yaml

from pulumi_eks_spot import SpotCluster, SpotNodePool
from pulumi_eks_spot.offline import evaluate, evaluate_ready_stack
from tests.components.accounts import ROLE
from tests.components.declared import PREBUILT, bare_cluster, of_kind, only, waits_for, with_cluster

HERE = Path(__file__).parent


def test_resource_names_stay_as_they_are(ready_stack):
    """A changed name or parent would replace the resource in users' stacks."""
    urns = sorted(each.urn.removeprefix("urn:pulumi:demo::eks-spot::") for each in ready_stack)
    assert urns == (HERE / "ready_stack_urns.txt").read_text().splitlines()


def test_the_ready_stacks_defaults_are_the_components(ready_stack):
    by_name_alone = evaluate(lambda: SpotCluster("demo", scaler=PREBUILT))
    assert {each.urn: each.inputs for each in by_name_alone} == {each.urn: each.inputs for each in ready_stack}


def test_all_the_ready_stacks_config_is_typed_described_and_read():
    config = yaml.safe_load((HERE.parents[1] / "Pulumi.yaml").read_text())["config"]
    program = (HERE.parents[1] / "infra/__main__.py").read_text()
    assert all(entry["type"] and entry["description"] and f'"{key}"' in program for key, entry in config.items())


def test_bad_config_is_reported_without_a_traceback():
    with pytest.raises(pulumi.RunError, match="preset is 'greedy'; use eager, balanced or calm"):
        evaluate_ready_stack({"scalerPreset": "greedy"})


def test_subnets_are_large_apart_and_tagged_for_load_balancers(ready_stack):
    subnets = of_kind(ready_stack, "Subnet")
    ranges = [IPv4Network(each.inputs["cidrBlock"]) for each in subnets.values()]
    assert len(ranges) == 6
    assert not any(one.overlaps(other) for one, other in combinations(ranges, 2))
    assert subnets["demo-private-us-east-1b"].inputs["cidrBlock"] == "10.0.32.0/19"
    assert subnets["demo-private-us-east-1b"].inputs["tags"]["kubernetes.io/role/internal-elb"] == "1"
    assert subnets["demo-public-us-east-1b"].inputs["tags"]["kubernetes.io/role/elb"] == "1"
    assert len(only(ready_stack, "VpcEndpoint").inputs["routeTableIds"]) == 3


def test_a_zones_subnets_do_not_depend_on_the_other_zones():
    few, many = (of_kind(with_cluster(zones=[f"us-east-1{z}" for z in zones]), "Subnet") for zones in ("db", "abcd"))
    assert all(subnet.inputs == many[name].inputs for name, subnet in few.items())


def test_with_a_nat_gateway_for_each_zone_each_uses_its_own(ready_stack):
    def gateways(declared):
        return {route.inputs["natGatewayId"] for name, route in of_kind(declared, "Route").items() if "private" in name}

    assert (len(gateways(ready_stack)), len(gateways(with_cluster(nat_gateways=3)))) == (1, 3)


def test_things_are_made_in_the_order_that_they_are_needed(ready_stack):
    addons = of_kind(ready_stack, "Addon")
    before_nodes = {
        "Addon demo-vpc-cni",
        "Addon demo-kube-proxy",
        "Addon demo-eks-pod-identity-agent",
        "Route demo-private-us-east-1a",
    }
    assert before_nodes <= waits_for(ready_stack, only(ready_stack, "NodeGroup"))
    for group in of_kind(ready_stack, "Group").values():
        assert before_nodes | {"AccessEntry demo-general-node"} <= waits_for(ready_stack, group)
    for name in ("coredns", "metrics-server", "aws-ebs-csi-driver"):
        assert "NodeGroup demo-system" in waits_for(ready_stack, addons[f"demo-{name}"])
    assert "PodIdentityAssociation demo-ebs-csi" in waits_for(ready_stack, addons["demo-aws-ebs-csi-driver"])
    before_autoscaler = {"Addon demo-coredns", "PodIdentityAssociation demo-autoscaler", "RolePolicy demo-autoscaler"}
    assert before_autoscaler <= waits_for(ready_stack, only(ready_stack, "Deployment"))
    assert json.loads(addons["demo-vpc-cni"].inputs["configurationValues"])["env"]["ENABLE_PREFIX_DELEGATION"] == "true"


def test_the_default_storage_class_is_encrypted_gp3(ready_stack):
    storage = only(ready_stack, "StorageClass").inputs
    assert storage["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"] == "true"
    assert storage["parameters"] == {"type": "gp3", "encrypted": "true"}


def test_workloads_come_after_all_that_they_need_and_go_before_it(ready_stack):
    needed = {
        "StorageClass demo-gp3",
        "Addon demo-aws-ebs-csi-driver",
        "Deployment demo-autoscaler",
        "Group demo-general-spot-2x8-us-east-1a",
    }
    assert needed <= waits_for(ready_stack, of_kind(ready_stack, "kubernetes")["demo"])


def test_the_kubeconfig_signs_in_as_the_clusters_creator(monkeypatch):
    def options(config=None, provider=None, **arguments):
        def program():
            bare_cluster(opts=pulumi.ResourceOptions(providers=provider and [provider()]), **arguments)

        providers = of_kind(evaluate(program, config=config), "kubernetes").values()
        (kubeconfig,) = {each.inputs["kubeconfig"] for each in providers}
        return json.loads(kubeconfig)["users"][0]["user"]["exec"]["args"][2:]

    monkeypatch.setenv("AWS_PROFILE", "personal")
    assert options() == options(provider=lambda: aws.Provider("p")) == []
    assert (
        options({"aws:profile": "team"})
        == options(provider=lambda: aws.Provider("p", profile="team"))
        == ["--profile=team"]
    )
    assert options(kubeconfig_role_arn=ROLE) == [f"--role-arn={ROLE}"]


def test_a_pool_uses_its_clusters_provider():
    def program():
        cluster = bare_cluster(opts=pulumi.ResourceOptions(providers=[aws.Provider("other-account")]))
        SpotNodePool("p", cluster=cluster, like="m5.large")

    made_in_aws = [each for each in evaluate(program) if each.type.startswith("aws:") and "eksCluster" not in each.name]
    assert all("other-account" in each.provider for each in made_in_aws)
