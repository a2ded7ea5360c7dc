"""What a SpotCluster takes beside its defaults. The lab's life of a cluster shows what the engine makes of them."""

import json

import pulumi
import pytest

from eks_spot.model.errors import BadInput
from pulumi_eks_spot import ExistingCluster, Scaler
from pulumi_eks_spot.offline import evaluate, evaluate_ready_stack
from tests.components.accounts import EXISTING, ROLE, Watched, WithClusters
from tests.components.declared import bare_cluster, of_kind, only, waits_for
from tests.policies.engine import from_declared, run_pack

KEY = "arn:aws:kms:us-east-1:123456789012:key/1"
PROVIDER = "arn:aws:iam::123456789012:oidc-provider/oidc.example/id/0"
IRSA_ROLE = "eks.amazonaws.com/role-arn"


def declared_with(account=None, **arguments):
    return evaluate(lambda: bare_cluster(**arguments), account=account or WithClusters())


def test_in_the_users_own_vpc_no_network_is_built_and_every_subnet_is_used():
    subnets = ["subnet-b", "subnet-1a", "subnet-2a"]
    declared = declared_with(subnet_ids=subnets, general_pool=True, sizes=["2x8"])
    assert not [each for each in declared if "Network" in each.urn]
    control_plane = only(declared, "index:Cluster").inputs
    assert (control_plane["vpcId"], sorted(control_plane["privateSubnetIds"])) == ("vpc-1", sorted(subnets))
    assert sorted(only(declared, "NodeGroup").inputs["subnetIds"]) == sorted(subnets)
    group = of_kind(declared, "Group")["c-general-spot-2x8-us-east-1a"]
    assert group.inputs["vpcZoneIdentifiers"] == ["subnet-1a", "subnet-2a"]


@pytest.mark.parametrize(
    ("asked", "change", "message"),
    [
        (
            "getVpc",
            lambda _: {"enableDnsHostnames": False},
            "modify-vpc-attribute --vpc-id vpc-1 --enable-dns-hostnames",
        ),
        ("getSubnet", lambda args: {"vpcId": f"vpc-{args['id'][-1]}"}, "vpc-a and vpc-b; give subnets of one VPC"),
        ("getSubnet", lambda _: {"availabilityZone": "us-east-1a"}, "subnet_ids has only the zones"),
    ],
)
def test_a_vpc_in_which_the_cluster_would_not_work_is_refused(asked, change, message):
    class Changed(WithClusters):
        def call(self, args):
            answer, failures = super().call(args)
            return answer | (change(args.args) if args.token.endswith(asked) else {}), failures

    with pytest.raises(BadInput, match=message):
        declared_with(Changed(), subnet_ids=EXISTING["subnet_ids"])


class Deployed(WithClusters):
    """A stack that was first deployed in two zones, with a key."""

    def new_resource(self, args):
        first = {"c-vpc": "10.0.0.0/16 us-east-1b us-east-1c", "c-key": KEY}
        return ("id", {"input": first[args.name]}) if args.name in first else super().new_resource(args)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vpc_cidr": "10.1.0.0/16"}, "the VPC 10.1.0.0/16, and a cluster cannot leave its own"),
        ({"subnet_ids": EXISTING["subnet_ids"]}, "the VPC vpc-1, and a cluster cannot leave its own"),
        ({"zones": ["us-east-1a", "us-east-1c"]}, "zones lacks us-east-1b"),
        ({"kms_key_arn": f"{KEY}2"}, "EKS cannot change a cluster's key"),
    ],
)
def test_what_aws_cannot_change_is_refused(change, message):
    with pytest.raises(pulumi.RunError, match=message):
        declared_with(Deployed(), **change)


def test_a_new_zone_and_the_same_key_are_not():
    assert len(of_kind(declared_with(Deployed(), kms_key_arn=KEY), "Subnet")) == 6


def test_a_private_endpoint_is_open_to_the_vpc_and_the_given_networks_and_needs_no_exemption():
    declared = declared_with(public_endpoint=False, private_access_cidrs=["192.168.0.0/24"])
    control_plane = only(declared, "index:Cluster").inputs
    assert (control_plane["endpointPublicAccess"], control_plane["endpointPrivateAccess"]) == (False, True)
    assert not {"publicAccessCidrs", "clusterTags"} & control_plane.keys()
    assert only(declared, "SecurityGroup").inputs["ingress"] == [
        {"protocol": "tcp", "fromPort": 443, "toPort": 443, "cidrBlocks": ["10.0.0.0/16", "192.168.0.0/24"]}
    ]
    assert run_pack(from_declared(declared)) == ({}, {})


def test_an_admin_has_its_policy_until_the_last_kubernetes_object_has_gone():
    declared = declared_with(admin_arns=[ROLE])
    association = only(declared, "AccessPolicyAssociation")
    assert association.inputs["principalArn"] == only(declared, "AccessEntry").inputs["principalArn"] == ROLE
    assert association.inputs["policyArn"] == "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
    for provider in of_kind(declared, "kubernetes").values():
        assert f"AccessPolicyAssociation {association.name}" in waits_for(declared, provider)


def test_the_creator_is_refused_as_an_admin_even_behind_a_path():
    with pytest.raises(pulumi.RunError, match="creates the cluster and so is its admin already"):
        declared_with(admin_arns="arn:aws:iam::123456789012:role/aws-reserved/sso/deployer")


def assert_has_irsa(declared, role, account):
    (trust,) = json.loads(of_kind(declared, "iam/role:Role")[f"{role}-irsa"].inputs["assumeRolePolicy"])["Statement"]
    assert (trust["Principal"], trust["Action"]) == ({"Federated": PROVIDER}, ["sts:AssumeRoleWithWebIdentity"])
    assert trust["Condition"]["StringEquals"] == {
        "oidc.example/id/0:sub": f"system:serviceaccount:kube-system:{account}",
        "oidc.example/id/0:aud": "sts.amazonaws.com",
    }
    assert not of_kind(declared, "PodIdentityAssociation")


def test_with_irsa_each_role_trusts_its_own_account_alone_and_the_pods_restart():
    declared = declared_with(irsa=True)
    assert only(declared, "OpenIdConnectProvider").inputs["url"] == "https://oidc.example/id/0"
    assert_has_irsa(declared, "c-autoscaler", "cluster-autoscaler")
    assert_has_irsa(declared, "c-ebs-csi", "ebs-csi-controller-sa")
    assert "c-ebs-csi" in of_kind(declared, "Addon")["c-aws-ebs-csi-driver"].inputs["serviceAccountRoleArn"]
    for annotated in (only(declared, "ServiceAccount").inputs, only(declared, "Deployment").inputs["spec"]["template"]):
        assert "c-autoscaler" in annotated["metadata"]["annotations"][IRSA_ROLE]


def test_on_another_cluster_irsa_needs_no_agent_and_the_provider_must_be_its_own():
    def program(provider):
        Scaler("s", cluster=ExistingCluster("c", cluster="prod", oidc_provider_arn=provider), image="scaler:1")

    declared = evaluate(lambda: program(PROVIDER), account=WithClusters(lacking=["getAddon"]))
    assert_has_irsa(declared, "s", "eks-spot")
    with pytest.raises(BadInput, match="give the provider of the cluster's issuer"):
        evaluate(lambda: program(f"{PROVIDER}1"), account=WithClusters())


def test_an_addon_keeps_its_version_until_the_control_plane_has_a_new_one_unless_it_is_pinned():
    declared = declared_with(kubernetes_version="1.35", addon_versions={"coredns": "v1.12.1-eksbuild.2"})
    kept = of_kind(declared, "Stash")
    for name, addon in of_kind(declared, "Addon").items():
        version, pinned = kept[f"{name}-version"], name == "c-coredns"
        assert addon.inputs["addonVersion"] == ("v1.12.1-eksbuild.2" if pinned else "v0.0.0-eksbuild.1")
        assert (version.ignore_changes, version.replacement_trigger) == ([] if pinned else ["input"], "1.35")
        assert "Cluster c" in waits_for(declared, version)


def test_the_ready_stack_passes_its_config_on():
    config = {"kmsKeyArn": KEY, "logTypes": '["audit", "api"]', "tags": '{"cost": 1234}', "minOnDemandNodes": "1"}
    declared = evaluate_ready_stack({"scalerImage": "scaler:1", **config})
    control_plane = only(declared, "index:Cluster").inputs
    assert (control_plane["encryptionConfigKeyArn"], control_plane["enabledClusterLogTypes"]) == (KEY, ["api", "audit"])
    for kind in ("index:Cluster", "Vpc", "NatGateway", "NodeGroup"):
        assert only(declared, kind).inputs["tags"]["cost"] == "1234"
    assert sum(each.inputs["minSize"] for each in of_kind(declared, "Group").values()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kubernetes_version": 1.35}, "kubernetes_version is 1.35; give a string"),
        ({"kubernetes_version": "1.29"}, "from 1.32 on"),
        ({"kubernetes_version": "1.99"}, "give autoscaler_image with a v1.99 tag"),
        ({"zones": ["us-east-1a"]}, "at least two"),
        ({"zones": ["us-east-1a", "us-east-1e"]}, "zones has the zone 'us-east-1e'"),
        ({"vpc_cidr": "10.0.0.1/16"}, "vpc_cidr is '10.0.0.1/16'"),
        ({"nat_gateways": 4}, "nat_gateways is 4; give a whole number from 1 to 3"),
        ({"subnet_ids": EXISTING["subnet_ids"], "nat_gateways": 2}, "nat_gateways is given, but subnet_ids"),
        ({"subnet_ids": ["vpc-1"]}, "begin with subnet-"),
        ({"public_endpoint": False, "public_access_cidrs": ["203.0.113.0/24"]}, "give private_access_cidrs"),
        ({"public_access_cidrs": ["10.1.0.0/16"]}, "10.1.0.0/16, which is private"),
        ({"public_access_cidrs": [f"203.0.113.{each}/32" for each in range(41)]}, "EKS takes 40"),
        ({"kms_key_arn": "alias/eks"}, "kms_key_arn is 'alias/eks'; give a key's ARN"),
        ({"kms_key_arn": KEY.replace("us-east-1", "eu-west-1")}, "a key of the cluster's region, us-east-1"),
        ({"kubeconfig_role_arn": "admin"}, "kubeconfig_role_arn is 'admin'; give a role's ARN"),
        ({"admin_arns": ["arn:aws:iam::123456789012:role/*"]}, "give a role's or user's ARN"),
        ({"autoscaler": False, "autoscaler_image": "mine"}, "autoscaler_image is given, but autoscaler is False"),
        ({"general_pool": False, "max_nodes": 5}, "max_nodes is given"),
        ({"system_instance_type": 5}, "system_instance_type has '5'"),
        ({"log_types": ["controller-manager"]}, "log_types is 'controller-manager'; use api, audit"),
        ({"scheduler_scoring": "most"}, "use LeastAllocated or MostAllocated"),
        ({"admin_arns": ["arn:aws:sts::123456789012:assumed-role/a/b"]}, "give a role's or user's ARN"),
        ({"addon_versions": {"vpc_cni": "v1.20.0-eksbuild.1"}}, "has 'vpc_cni'; the cluster's add-ons are vpc-cni"),
        ({"addon_versions": {"coredns": "latest"}}, "describe-addon-versions --addon-name coredns"),
        ({"tags": {f"k{each}": "" for each in range(21)}}, "21 entries; give up to 20"),
        ({"system_instance_type": "t3.micro"}, "at least 4 GiB"),
        ({"sizes": ["3x7"]}, "no usable instance type"),
        ({"max_nodes": 0}, "max_nodes is 0"),
        ({"max_vcpus": 8}, "max_vcpus is 8"),
        ({"min_on_demand_nodes": 51}, "min_on_demand_nodes is 51"),
        ({"general_pool": False, "min_on_demand_nodes": 1}, "min_on_demand_nodes is given, but general_pool is False"),
    ],
)
def test_a_bad_argument_fails_before_any_child_is_registered(arguments, message):
    account = Watched()
    with pytest.raises(BadInput, match=message):
        evaluate(lambda: bare_cluster(**{"general_pool": True, **arguments}), account=account)
    assert account.registered in ([], ["c"])
