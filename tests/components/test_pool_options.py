"""What a pool takes beside its shapes."""

import pytest

from eks_spot.model.errors import BadInput
from pulumi_eks_spot import ExistingCluster, SpotNodePool
from pulumi_eks_spot.offline import evaluate
from tests.components.accounts import EXISTING, ROLE, Watched, WithClusters
from tests.components.declared import bare_cluster, of_kind, tags_of, waits_for, with_pool

S3 = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"


def sizes(declared):
    groups = of_kind(declared, "Group").items()
    return {name.replace("us-east-1", ""): (each.inputs["minSize"], each.inputs["maxSize"]) for name, each in groups}


def test_a_pool_can_keep_to_one_zone():
    assert sizes(with_pool(like="m5.large", zones="us-east-1b")).keys() == {"p-spot-2x8-b", "p-on-demand-2x8-b"}


def test_the_floor_is_on_the_smallest_on_demand_shape_spread_over_the_zones():
    floor = {name: least for name, (least, _) in sizes(with_pool(sizes=["8x32", "2x8"], min_on_demand_nodes=4)).items()}
    assert {name: least for name, least in floor.items() if least} == {
        "p-on-demand-2x8-a": 2,
        "p-on-demand-2x8-b": 1,
        "p-on-demand-2x8-c": 1,
    }


def test_a_floor_without_the_fallback_has_room_only_to_replace_a_node():
    found = sizes(with_pool(sizes=["2x8", "8x32"], min_on_demand_nodes=2, on_demand_fallback=False))
    on_demand = {name: size for name, size in found.items() if "on-demand" in name}
    assert on_demand == {"p-on-demand-2x8-a": (1, 2), "p-on-demand-2x8-b": (1, 2), "p-on-demand-2x8-c": (0, 1)}


def test_each_group_may_take_the_whole_of_the_pools_limits():
    found = sizes(with_pool(gpus=[1, 4], max_nodes=10, max_vcpus=100, max_gpus=12, on_demand_fallback=False))
    assert {(name[:-2], most) for name, (_, most) in found.items()} == {
        ("p-spot-4x16-1gpu", 10),
        ("p-spot-48x192-4gpu", 2),
    }


def test_tags_reach_groups_instances_volumes_and_interfaces_and_the_pools_win():
    def program():
        cluster = bare_cluster(autoscaler=False, tags={"team": "platform", "env": "prod"})
        SpotNodePool("p", cluster=cluster, like="m5.large", tags={"team": "data"})

    declared, wanted = evaluate(program), {"team": "data", "env": "prod"}
    assert all(wanted.items() <= tags_of(each).items() for each in of_kind(declared, "Group").values())
    specifications = of_kind(declared, "LaunchTemplate")["p-spot-2x8"].inputs["tagSpecifications"]
    assert {each["resourceType"]: each["tags"] for each in specifications} == {
        kind: {"Name": "p-spot-2x8", **wanted} for kind in ("instance", "volume", "network-interface")
    }


def test_as_many_tags_fit_as_the_message_says():
    def with_tags(count):
        return with_pool(gpus=1, max_gpus=4, labels={"a": "b"}, tags={f"k{each}": "" for each in range(count)})

    with pytest.raises(BadInput, match=r"have 41 entries.*give up to (\d+)") as refusal:
        with_tags(40)
    most = int(str(refusal.value).split()[-1])
    assert {len(tags_of(each)) for each in of_kind(with_tags(most - 1), "Group").values()} == {50}


def test_more_policies_are_attached_before_any_node_and_more_security_groups_join_the_clusters():
    usual = "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"
    declared = with_pool(like="m5.large", policy_arns=[S3, usual], security_group_ids="sg-db")
    attached = [
        each.inputs["policyArn"] for name, each in of_kind(declared, "RolePolicyAttachment").items() if name[0] == "p"
    ]
    assert (attached.count(S3), attached.count(usual)) == (1, 1)
    group = of_kind(declared, "Group")["p-spot-2x8-us-east-1a"]
    assert [each for each in waits_for(declared, group) if "p-node-policy-AmazonS3ReadOnlyAccess" in each]
    template = of_kind(declared, "LaunchTemplate")["p-spot-2x8"]
    assert template.inputs["vpcSecurityGroupIds"] == ["sg-00000000000000000", "sg-db"]


def test_a_plain_arn_keeps_its_resource_in_a_list_or_under_any_key():
    as_list, as_dict = (
        of_kind(with_pool(like="m5.large", policy_arns=each), "RolePolicyAttachment")
        for each in ([S3], {"one": S3, "again": S3})
    )
    assert as_list.keys() == as_dict.keys()


def test_two_pools_of_one_name_are_refused():
    with pytest.raises(BadInput, match="a pool named c-general"):
        evaluate(lambda: SpotNodePool("c-general", cluster=bare_cluster(general_pool=True, sizes=["2x8"])))


def test_a_role_that_is_not_the_pools_own_gets_no_policy():
    def program():
        SpotNodePool("p", cluster=ExistingCluster("c", node_role_arn=ROLE, **EXISTING), policy_arns=[S3])

    with pytest.raises(BadInput, match="attach them to that role"):
        evaluate(program, account=WithClusters())


def test_bottlerocket_has_its_data_on_a_second_disk_and_a_device_plugin_of_its_own():
    declared = with_pool(gpus=1, ami_family="bottlerocket", disk_gib=200)
    disks = of_kind(declared, "LaunchTemplate")["p-spot-4x16-1gpu"].inputs["blockDeviceMappings"]
    assert [(each["deviceName"], each["ebs"]["volumeSize"], each["ebs"]["encrypted"]) for each in disks] == [
        ("/dev/xvda", 4, "true"),
        ("/dev/xvdb", 200, "true"),
    ]
    assert not of_kind(declared, "DaemonSet")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "p" * 49}, "name is 'p+'; use up to 48"),
        ({"like": "m5.xlarg"}, "like has 'm5.xlarg'.*did you mean m5.xlarge"),
        ({"gpus": "1"}, "gpus is '1'; give a list of int"),
        ({"labels": {"node-role.kubernetes.io/worker": ""}}, "a kubelet may not be given"),
        ({"labels": {"eks-spot/pool": "other"}}, "set on each node already"),
        ({"labels": {"team": "a --flag=b"}}, r"labels\['team'\] has the value"),
        ({"labels": {"team": "a\n"}}, r"labels\['team'\] has the value"),
        ({"labels": {"team": 1}}, "use a string"),
        ({"labels": {"a,b": "c"}}, "has the key 'a,b'"),
        ({"labels": {f"k{number}": "v" for number in range(40)}}, "40 entries"),
        ({"taints": {"ci": "true"}}, "write VALUE:EFFECT"),
        ({"taints": {"ci": "$(x):NoSchedule"}}, r"taints\['ci'\] has the value"),
        ({"tags": {"aws:team": "a"}}, "aws: is AWS's"),
        ({"tags": {"k8s.io/cluster-autoscaler/other": "owned"}}, "the component's own"),
        ({"tags": {"k" * 129: "a"}}, "use up to 128"),
        ({"tags": {"cost": 42}}, r"tags\['cost'\] is 42; give a string"),
        ({"max_pods": 500}, "max_pods is 500"),
        ({"like": "t3.nano", "max_pods": 30}, "would reserve all its memory"),
        ({"like": "m5.4xlarge", "max_vcpus": 8}, "max_vcpus is 8, and one node of the shape 16x64 has 16"),
        ({"max_gpus": 4}, "have no GPU"),
        ({"min_on_demand_nodes": 6, "max_nodes": 5}, "min_on_demand_nodes is 6, and the pool's limits allow 5"),
        ({"zones": ["us-east-1d"]}, "zones has 'us-east-1d'; choose from the cluster's"),
        ({"instance_types": ["hpc7a.12xlarge"]}, "does not sell as spot"),
        ({"termination_hook": "yes"}, "termination_hook is 'yes'"),
        ({"disk_gib": 8}, "disk_gib is 8"),
        ({"like": ["m5.large", "m6g.large"], "ami_id": "ami-1"}, "two architectures"),
        ({"ami_id": "resolve:ssm:/mine"}, "ami_id is 'resolve:ssm:/mine'"),
        ({"ami_family": "ubuntu"}, "ami_family is 'ubuntu'; use al2023 or bottlerocket"),
        ({"ami_family": "bottlerocket", "ami_release": "v20260930"}, "a release of Bottlerocket"),
        ({"user_data": "#!/bin/sh\n" + "x" * 11_000}, "EC2 takes 16384"),
        ({"policy_arns": ["AmazonS3ReadOnlyAccess"]}, "policy_arns is 'AmazonS3ReadOnlyAccess'; give a policy's ARN"),
        ({"security_group_ids": ["default"]}, "begin with sg-"),
    ],
)
def test_a_bad_argument_fails_before_any_of_the_pool_is_registered(arguments, message):
    def program():
        SpotNodePool(**{"name": "p", "cluster": ExistingCluster("c", **EXISTING), **arguments})

    account = Watched()
    with pytest.raises(BadInput, match=message):
        evaluate(program, preview=True, account=account)
    assert account.registered == ["c"]
