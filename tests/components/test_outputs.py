"""Any argument that does not decide which resources exist may be an Output."""

import pulumi
import pulumi_aws as aws
import pytest

from eks_spot.model.errors import BadInput
from eks_spot.model.pool_sizes import PoolSize
from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, Scaler, ScalerSettings, SpotCluster, SpotNodePool
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import ROLE, WithClusters
from tests.components.declared import bare_cluster


def program(given):
    cluster = SpotCluster(
        "c",
        kubernetes_version=given("1.35"),
        vpc_cidr=given("10.8.0.0/18"),
        system_instance_type=given("t4g.medium"),
        sizes=["2x8"],
        max_nodes=given(7),
        general_pool_settings=given({"evict_local_data": "true"}),
        scaler=ScalerSettings(preset=given("calm"), settings={"max_moves_per_hour": given(4)}, image=given("scaler:1")),
        priorities=given({"50": ["^reserved-"]}),
        public_access_cidrs=[given("203.0.113.0/24")],
        private_access_cidrs=given(["10.9.0.0/16"]),
        addon_versions={"coredns": given("v1.12.1-eksbuild.2")},
        admin_arns={"team": pulumi.Output.from_input(given(ROLE))},
        kms_key_arn=given("arn:aws:kms:us-east-1:123456789012:key/1"),
        log_types=[given("api")],
        scheduler_scoring=given("MostAllocated"),
        tags={"env": given("prod")},
        max_vcpus=given(10),
        min_on_demand_nodes=1,
    )
    SpotNodePool(
        "p",
        cluster=cluster,
        like="m5.large",
        max_nodes=given(5),
        priority=given(3),
        labels={"team": given("data")},
        taints=given({"db": "true:NoSchedule"}),
        disk_gib=given(100),
        max_pods=given(40),
        ami_id=given("ami-1"),
        max_vcpus=given(8),
        tags=given({"team": "data"}),
        user_data=[given("#!/bin/sh")],
        policy_arns={"own": pulumi.Output.from_input(given("arn:aws:iam::123456789012:policy/own"))},
        security_group_ids=[given("sg-2")],
        settings={"movable_kinds": [given("Job")]},
    )
    bare_cluster(name="own", subnet_ids=[given("subnet-a"), given("subnet-b")], zones=["us-east-1a", "us-east-1b"])
    other = ExistingCluster(
        "other",
        cluster=given("prod"),
        subnet_ids=given(["subnet-a", "subnet-b"]),
        zones=["us-east-1a", "us-east-1b"],
        security_group_ids=[given("sg-1")],
        node_role_arn=given(ROLE),
        kubeconfig=given("{}"),
    )
    SpotNodePool("q", cluster=other, like="m5.large")
    ClusterAutoscaler(
        "a",
        cluster=other,
        scaler=ScalerSettings(mode="off"),
        priorities={1: [given("x")]},
        max_nodes_total=given(9),
        flags={"scan-interval": given("5s")},
    )
    Scaler(
        "s",
        cluster=other,
        image=given("s:1"),
        preset=given("eager"),
        settings=given({"windows": "01:00-02:00"}),
        autoscaler_namespace=given("scaling"),
    )


def from_the_engine(value):
    return pulumi.Output.from_input(float(value) if isinstance(value, int) else value)


def unknown(_):
    return pulumi.Output.from_input(pulumi.UNKNOWN)


def declared_with(given, preview=False):
    return {each.urn: each.inputs for each in evaluate(lambda: program(given), account=WithClusters(), preview=preview)}


def test_outputs_give_the_same_stack_as_plain_values_and_unknown_ones_the_same_resources():
    plain = declared_with(lambda value: value)
    assert declared_with(from_the_engine) == plain
    assert declared_with(unknown, preview=True).keys() == plain.keys()


def test_a_derived_value_keeps_its_type_wherever_the_output_is():
    size, config, seen = PoolSize(1, 2, 0), aws.eks.outputs.ClusterAccessConfig(authentication_mode="API"), []

    def deriving():
        def later(value):
            return from_the_engine("").apply(lambda _: value)

        derive(lambda *known: seen.extend(known), later(size), {7: [later(config)]}, size._replace(vcpus=later(2)))

    evaluate(deriving)
    whole, nested, around = seen
    assert (whole.vcpus, nested[7][0].authentication_mode, around.vcpus) == (2, "API", 2)


def test_a_value_that_is_derived_from_a_secret_is_one():
    secrecy = []

    def deriving():
        derived = derive(str, {"key": [pulumi.Output.secret("value")]})
        pulumi.Output.from_input(derived.is_secret()).apply(secrecy.append)

    evaluate(deriving)
    assert secrecy == [True]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: bare_cluster(nat_gateways=from_the_engine(2)), "nat_gateways is an Output"),
        (lambda: bare_cluster(general_pool=from_the_engine("yes")), "plain True or False"),
        (lambda: bare_cluster(admin_arns=[from_the_engine(ROLE)]), "holds an Output.*give a dict"),
        (lambda: ScalerSettings(mode=from_the_engine("on")), "mode is an Output"),
        (lambda: SpotNodePool("p", cluster=bare_cluster(), vcpus=from_the_engine(2), memory_gib=8), "plain number"),
        (lambda: SpotNodePool("p", cluster=bare_cluster(), max_nodes=from_the_engine(0)), "max_nodes is 0"),
    ],
)
def test_one_that_cannot_be_or_that_holds_a_bad_value_is_named(attempt, message):
    with pytest.raises((BadInput, pulumi.RunError), match=message):
        evaluate(attempt)
