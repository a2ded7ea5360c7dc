import json
from pathlib import Path

import pulumi
import pulumi_aws as aws
import pulumi_eks as eks
import pulumi_kubernetes as k8s
import pytest
import re2

from eks_spot.model.errors import BadInput
from pulumi_eks_spot import ClusterAutoscaler, ExistingCluster, Scaler, ScalerSettings, SpotNodePool, placement
from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import EXISTING, ROLE, WithClusters
from tests.components.declared import (
    PREBUILT,
    containers_of,
    of_kind,
    only,
    priorities_of,
    rights,
    user_data_of,
    waits_for,
)


def joined(*components, account=None, **arguments):
    def program():
        cluster = ExistingCluster("c", **{**EXISTING, **arguments})
        for component in components:
            component(cluster)

    return evaluate(program, account=account or WithClusters())


def pool(cluster):
    SpotNodePool("p", cluster=cluster, like="m5.large")


def autoscaler(cluster):
    ClusterAutoscaler("a", cluster=cluster, scaler=PREBUILT)


def scaler(**arguments):
    return lambda cluster: Scaler("s", cluster=cluster, **{"image": "scaler:1", **arguments})


def test_resource_names_stay_as_they_are():
    """A changed name or parent would replace the resource in users' stacks."""
    declared = [*joined(pool, autoscaler, pod_identity_agent="install"), *joined(scaler(mode="on"))]
    urns = sorted({each.urn.removeprefix("urn:pulumi:demo::eks-spot::") for each in declared})
    assert urns == Path(__file__).with_name("existing_cluster_urns.txt").read_text().splitlines()


def test_a_pool_takes_the_users_network_and_the_clusters_own_facts_and_needs_no_kubernetes():
    declared = joined(pool, subnet_ids=["subnet-2b", "subnet-a", "subnet-1b"])
    groups, template = of_kind(declared, "Group"), of_kind(declared, "LaunchTemplate")["p-spot-2x8"]
    assert groups["p-spot-2x8-us-east-1b"].inputs["vpcZoneIdentifiers"] == ["subnet-1b", "subnet-2b"]
    assert len(groups) == 4
    assert template.inputs["vpcSecurityGroupIds"] == ["sg-nodes"]
    assert '"cidr": "10.100.0.0/16"' in user_data_of(template)
    assert "AccessEntry p-node" in waits_for(declared, groups["p-spot-2x8-us-east-1a"])
    assert not of_kind(declared, "kubernetes")


@pytest.mark.parametrize("mode", ["CONFIG_MAP", None])
def test_a_cluster_without_access_entries_needs_a_role_that_it_already_lets_in(mode):
    with pytest.raises(BadInput, match=r"is CONFIG_MAP.*give node_role_arn"):
        joined(pool, account=WithClusters(mode))
    declared = joined(pool, account=WithClusters(mode), node_role_arn=ROLE)
    assert only(declared, "InstanceProfile").inputs["role"] == "nodes"
    assert not of_kind(declared, "Role") | of_kind(declared, "AccessEntry")


@pytest.mark.parametrize(("mode", "warns"), [("API", True), ("API_AND_CONFIG_MAP", False)])
def test_a_role_that_nothing_lets_in_gets_a_warning(mode, warns, monkeypatch):
    warnings = []
    monkeypatch.setattr(pulumi.log, "warn", lambda message, *_: warnings.append(message))
    joined(pool, account=WithClusters(mode, lacking=["getAccessEntry"]), node_role_arn=ROLE)
    assert any("No access entry" in each for each in warnings) is warns


@pytest.mark.parametrize("component", [autoscaler, scaler()])
def test_a_missing_pod_identity_agent_is_named_or_installed(component):
    def without_agent(**arguments):
        return joined(component, account=WithClusters(lacking=["getAddon"]), **arguments)

    with pytest.raises(BadInput, match=r'eks-pod-identity-agent was not found on prod.*"install"'):
        without_agent()
    declared = without_agent(pod_identity_agent="install")
    assert "Addon c-eks-pod-identity-agent" in waits_for(declared, only(declared, "Deployment"))
    assert not of_kind(without_agent(pod_identity_agent="present"), "Addon")


def test_the_autoscaler_follows_the_cluster_sets_no_limit_and_its_scaler_observes():
    containers = containers_of(joined(pool, autoscaler))
    assert containers["cluster-autoscaler"]["image"].endswith(":v1.35.2")
    assert "--max-nodes-total=0" in containers["cluster-autoscaler"]["args"]
    assert "--mode=observe" in containers["scaler"]["args"]


def test_an_autoscaler_with_its_pools_in_other_stacks_still_puts_spot_first():
    (highest, spot), (_, rest) = priorities_of(joined(autoscaler)).items()
    names = {name: group.inputs["name"] for name, group in of_kind(joined(pool), "Group").items()}
    assert all(bool(re2.search(spot[0], real)) is ("-spot-" in name) for name, real in names.items())
    assert (highest, rest) == (20, [".*"])


def test_the_scaler_starts_with_no_right_to_change_anything():
    observing, acting = joined(scaler()), joined(scaler(mode="on", autoscaler_namespace="scaling"))
    assert {resource for resource, verb in rights(observing) if verb not in ("get", "list", "watch")} == {"leases"}
    assert "SetDesiredCapacity" not in only(observing, "RolePolicy").inputs["policy"]
    assert containers_of(observing)["scaler"]["args"][2] == "--mode=observe"
    assert {("nodes", "patch"), ("pods/eviction", "create")} <= rights(acting)
    assert of_kind(acting, "v1:Role")["s-eks-spot-write-priorities"].inputs["metadata"]["namespace"] == "scaling"
    assert containers_of(acting)["scaler"]["args"][-2:] == ["--standalone", "--autoscaler-namespace=scaling"]
    assert [each.inputs["metadata"]["name"] for each in of_kind(acting, "ConfigMap").values()] == ["eks-spot-state"]


def test_a_built_image_keeps_to_its_architecture_and_a_placement_adds_to_that(docker):
    docker(0)
    declared = joined(scaler(image=None, placement=placement.on_pool("base")), system_architecture="arm64")
    selector = only(declared, "Deployment").inputs["spec"]["template"]["spec"]["nodeSelector"]
    assert (selector["kubernetes.io/arch"], selector["eks-spot/pool"]) == ("arm64", "base")
    assert only(declared, "Image").inputs["platforms"] == ["linux/arm64"]


def test_the_kubeconfig_holds_no_token_and_the_provider_is_tied_to_the_cluster():
    provider = only(joined(scaler(), kubeconfig_role_arn=ROLE), "kubernetes").inputs
    command = json.loads(provider["kubeconfig"])["users"][0]["user"]["exec"]
    assert " ".join(command["args"]).endswith(f"eks get-token --cluster-name prod --output json --role-arn={ROLE}")
    assert provider["clusterIdentifier"] == "arn:aws:eks:us-east-1:1:cluster/prod"


def test_explicit_providers_are_used_for_all_that_joins_the_cluster():
    def program():
        providers = [aws.Provider("china", region="cn-north-1"), k8s.Provider("own")]
        cluster = ExistingCluster("c", **EXISTING, opts=pulumi.ResourceOptions(providers=providers))
        SpotNodePool("p", cluster=cluster, gpus=1, opts=pulumi.ResourceOptions(providers=providers[1:]))
        autoscaler(cluster)

    declared = evaluate(program, account=WithClusters())
    assert all("::china::" in each.provider for each in declared if each.type.startswith("aws:"))
    assert all("::own::" in each.provider for each in declared if each.type.startswith("kubernetes:"))
    assert all(
        each.inputs["policyArn"].startswith("arn:aws-cn:")
        for each in of_kind(declared, "RolePolicyAttachment").values()
    )
    assert {each["value"] for each in containers_of(declared)["scaler"]["env"] if "REGION" in each["name"]} == {
        "cn-north-1"
    }


def test_a_cluster_resource_lends_its_provider_its_security_group_and_gets_the_agent():
    def program():
        europe = pulumi.ResourceOptions(providers=[aws.Provider("europe", region="eu-west-1")])
        control_plane = eks.Cluster("e", version="1.36", authentication_mode="API", opts=europe)
        subnets = pulumi.Output.from_input(EXISTING["subnet_ids"])
        cluster = ExistingCluster("c", cluster=control_plane, subnet_ids=subnets, zones=["eu-west-1b"])
        pool(cluster)
        autoscaler(cluster)

    declared = evaluate(program, account=WithClusters())
    assert of_kind(declared, "Group")["p-spot-2x8-eu-west-1b"].inputs["vpcZoneIdentifiers"] == ["subnet-b"]
    assert of_kind(declared, "LaunchTemplate")["p-spot-2x8"].inputs["vpcSecurityGroupIds"] == ["sg-of-pulumi-eks"]
    assert "::europe::" in only(declared, "Addon").provider


@pytest.mark.parametrize(
    ("components", "arguments", "message"),
    [
        ([pool], {"subnet_ids": None}, "has no subnet_ids"),
        ([pool], {"security_group_ids": None}, "has no security_group_ids"),
        ([], {"security_group_ids": ["nodes"]}, "ids that begin with sg-"),
        ([], {"subnet_ids": []}, "subnet_ids is \\[\\]"),
        ([], {"zones": ["us-east-1c"]}, "subnet_ids are in us-east-1a and us-east-1b"),
        ([], {"node_role_arn": "nodes"}, "give a role's ARN"),
        ([], {"cluster": "arn:aws:eks:us-east-1:1:cluster/prod"}, "an EKS cluster's name"),
        ([], {"pod_identity_agent": "yes"}, "use find, install or present"),
        ([], {"kubeconfig": "{}", "kubeconfig_role_arn": ROLE}, "keep one"),
        ([lambda _: pool("prod")], {}, "as ExistingCluster"),
        ([scaler(mode="off")], {}, "nothing to deploy"),
        ([scaler(mode=None)], {}, "use on, observe or off"),
        ([scaler(autoscaler_namespace="Kube System")], {}, "give a namespace's name"),
        ([autoscaler, scaler()], {}, "s would be a scaler on a cluster that has one in a"),
        ([lambda c: ClusterAutoscaler("a", cluster=c, scaler="on")], {}, "give ScalerSettings"),
    ],
)
def test_a_bad_argument_is_named(components, arguments, message):
    with pytest.raises(BadInput, match=message):
        joined(*components, **arguments)


def test_subnets_that_are_outputs_need_their_zones_named():
    with pytest.raises(BadInput, match="list them in zones"):
        evaluate(lambda: ExistingCluster("c", cluster="prod", subnet_ids=[pulumi.Output.from_input("subnet-a")]))


def test_a_cluster_that_is_not_there_is_named():
    with pytest.raises(BadInput, match=r"cluster is 'prod'.*couldn't find"):
        joined(account=WithClusters(lacking=["getCluster"]))


def test_what_only_an_output_can_tell_is_named_too():
    def program():
        pool(ExistingCluster("c", **{**EXISTING, "cluster": pulumi.Output.from_input("prod")}))

    with pytest.raises(pulumi.RunError, match=r"^the authentication mode of prod is CONFIG_MAP"):
        evaluate(program, account=WithClusters("CONFIG_MAP"))


def test_an_ipv6_cluster_gets_no_pool():
    with pytest.raises(BadInput, match="ipv6"):
        joined(pool, account=WithClusters(ip_family="ipv6"))


def test_a_scaler_can_stand_beside_an_autoscaler_that_has_none():
    def without(cluster):
        ClusterAutoscaler("a", cluster=cluster, scaler=ScalerSettings(mode="off"))

    assert len(of_kind(joined(without, scaler()), "Deployment")) == 2


def test_a_kubernetes_provider_counts_where_it_is_named_and_not_where_it_is_inherited():
    def program():
        of_another = pulumi.ResourceOptions(providers=[k8s.Provider("another-cluster")])
        parent = pulumi.ComponentResource("team:index:Platform", "platform", None, of_another)
        cluster = ExistingCluster("c", **EXISTING, opts=pulumi.ResourceOptions(parent=parent))
        ClusterAutoscaler("a", cluster=cluster, scaler=ScalerSettings(mode="off"))
        Scaler("s", cluster=cluster, image="s:1", opts=pulumi.ResourceOptions(providers=[k8s.Provider("named")]))

    deployments = of_kind(evaluate(program, account=WithClusters()), "Deployment")
    assert {name: each.provider.split("::")[-2] for name, each in deployments.items()} == {
        "a": "c-system",
        "s": "named",
    }


def test_a_cluster_of_another_region_than_the_provider_is_refused():
    class InEurope(WithClusters):
        def new_resource(self, args):
            identity, state = super().new_resource(args)
            return identity, state | {"arn": "arn:aws:eks:eu-west-1:1:cluster/e"}

    def program():
        ExistingCluster(
            "c", cluster=aws.eks.Cluster("e", region="eu-west-1", role_arn=ROLE, vpc_config={"subnet_ids": []})
        )

    with pytest.raises(pulumi.RunError, match="give opts a provider for eu-west-1"):
        evaluate(program, account=InEurope())


def test_a_provider_with_no_profile_leaves_the_kubeconfig_known_in_preview():
    def program():
        scaler()(ExistingCluster("c", cluster="prod", opts=pulumi.ResourceOptions(providers=[aws.Provider("own")])))

    kubeconfig = only(evaluate(program, account=WithClusters(), preview=True), "kubernetes").inputs["kubeconfig"]
    assert json.loads(kubeconfig)["current-context"] == "prod"
