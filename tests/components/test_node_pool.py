from pathlib import Path

import pulumi
import pytest
from lightkube.utils.quantity import parse_quantity

from eks_spot.catalog.instance_types import known_types
from eks_spot.model.errors import BadInput
from pulumi_eks_spot import SpotNodePool
from pulumi_eks_spot.offline import SampleAccount, evaluate
from tests.builders import TEMPLATE
from tests.components.declared import bare_cluster, of_kind, only, tags_of, types_of, user_data_of, with_pool
from tests.lab import bottlerocket, nodeadm


def under(prefix, tags):
    return {
        key.removeprefix(f"{TEMPLATE}/{prefix}/"): value
        for key, value in tags.items()
        if key.startswith(f"{TEMPLATE}/{prefix}/")
    }


def assert_tags_match_the_nodes(declared, system=nodeadm):
    templates = of_kind(declared, "LaunchTemplate")
    for name, group in of_kind(declared, "Group").items():
        template, zone, tags = templates[name[: -len("-us-east-1a")]], name[-len("us-east-1a") :], tags_of(group)
        _, kubelet = system.read_user_data(user_data_of(template))
        disk_gib = int(template.inputs["blockDeviceMappings"][-1]["ebs"]["volumeSize"])
        for instance_type in types_of(group):
            node = nodeadm.node_object(
                kubelet, instance_id="i-1", instance_type=instance_type, zone=zone, disk_gib=disk_gib
            )
            labels = {**node["metadata"]["labels"], "topology.ebs.csi.aws.com/zone": zone}
            assert kubelet.labels.items() <= under("label", tags).items() <= labels.items()
            assert under("taint", tags) == {each["key"]: f"{each['value']}:{each['effect']}" for each in kubelet.taints}
            assert under("resources", tags).keys() == node["status"]["allocatable"].keys()
            for resource, tagged in under("resources", tags).items():
                share = parse_quantity(tagged) / parse_quantity(node["status"]["allocatable"][resource])
                assert 0.95 < share <= 1 if resource in ("memory", "ephemeral-storage") else share == 1


def test_the_general_pools_tags_say_what_its_nodes_advertise(ready_stack):
    assert len(of_kind(ready_stack, "Group")) == 24
    assert_tags_match_the_nodes(ready_stack)


@pytest.mark.parametrize(
    "arguments",
    [
        {
            "like": "m6g.xlarge",
            "labels": {"team": "data", "example.com/empty": ""},
            "taints": {"db": "true:NoSchedule", "x": "NoExecute"},
        },
        {"gpus": [1, 4], "disk_gib": 200},
        {"vcpus": 2, "memory_gib": 8, "max_pods": 110},
    ],
)
@pytest.mark.parametrize(("family", "system"), [("al2023", nodeadm), ("bottlerocket", bottlerocket)])
def test_so_do_any_other_pools(arguments, family, system):
    assert_tags_match_the_nodes(with_pool(ami_family=family, **arguments), system)


def test_r19_an_empty_group_advertises_all_that_a_pod_with_a_zonal_volume_needs():
    declared = with_pool(
        like="m5.large", labels={"team": "data"}, taints={"db": "true:NoSchedule"}, on_demand_fallback=False
    )
    assert_tags_match_the_nodes(declared)
    tags = {name: tags_of(group) for name, group in of_kind(declared, "Group").items()}
    for name, own in tags.items():
        zones = {under("label", own)[key] for key in ("topology.kubernetes.io/zone", "topology.ebs.csi.aws.com/zone")}
        assert zones == {name[-len("us-east-1a") :]}
        assert under("taint", own) == {"db": "true:NoSchedule"}
        assert parse_quantity(under("resources", own)["ephemeral-storage"]) > 0
    wanted = {"team": "data", "topology.ebs.csi.aws.com/zone": "us-east-1c"}
    matching = [name for name, own in tags.items() if wanted.items() <= under("label", own).items()]
    assert (len(tags), matching) == (3, ["p-spot-2x8-us-east-1c"])


@pytest.mark.parametrize(
    ("other", "dimension"), [("m5.2xlarge", "vCPUs"), ("c5.xlarge", "memory"), ("m6g.xlarge", "architecture")]
)
def test_r20_unequal_types_in_one_group_fail_the_preview_by_the_dimension(other, dimension):
    with pytest.raises(BadInput, match=f"differ in {dimension}"):
        evaluate(lambda: SpotNodePool("p", cluster=bare_cluster(), instance_types=["m5.xlarge", other]), preview=True)


def test_r23_groups_are_of_one_market_and_zone_and_leave_their_size_to_the_autoscaler(ready_stack):
    for name, group in of_kind(ready_stack, "Group").items():
        inputs, tags = group.inputs, tags_of(group)
        distribution = inputs["mixedInstancesPolicy"]["instancesDistribution"]
        assert distribution["onDemandPercentageAboveBaseCapacity"] == (0 if "-spot-" in name else 100)
        assert distribution["onDemandBaseCapacity"] == 0
        assert inputs["suspendedProcesses"] == ["AZRebalance"]
        assert distribution["spotAllocationStrategy"] == "price-capacity-optimized"
        assert (len(inputs["vpcZoneIdentifiers"]), inputs["minSize"], inputs["maxSize"]) == (1, 0, 50)
        assert inputs["protectFromScaleIn"]
        assert "desiredCapacity" not in inputs
        assert {"k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/demo-eksCluster-0000000"} <= tags.keys()


def test_every_node_has_imdsv2_and_an_encrypted_disk(ready_stack):
    for template in of_kind(ready_stack, "LaunchTemplate").values():
        assert template.inputs["metadataOptions"]["httpTokens"] == "required"
        assert template.inputs["blockDeviceMappings"][0]["ebs"]["encrypted"] == "true"


def test_the_user_data_is_as_reviewed():
    declared = with_pool(like="m6i.xlarge", labels={"team": "data"}, taints={"db": "true:NoSchedule"})
    rendered = user_data_of(of_kind(declared, "LaunchTemplate")["p-spot-4x16"])
    assert rendered == Path(__file__).with_name("user_data.txt").read_text()


def test_a_gpu_pool_gets_the_device_plugin_and_a_taint():
    declared = with_pool(gpus=1, on_demand_fallback=False)
    assert [tags_of(group)[f"{TEMPLATE}/taint/nvidia.com/gpu"] for group in of_kind(declared, "Group").values()] == [
        "true:NoSchedule"
    ] * 3
    assert only(declared, "DaemonSet").inputs["spec"]["template"]["spec"]["nodeSelector"]["eks-spot/pool"] == "p"


def test_a_group_lists_only_the_types_that_its_zone_offers():
    class Patchy(SampleAccount):
        def call(self, args):
            if "Offerings" not in args.token:
                return super().call(args)
            lacking = {"a": ("g5",), "b": ("g4", "g5", "g6"), "c": ()}[args.args["filters"][0]["values"][0][-1]]
            return {"instanceTypes": [name for name in known_types() if not name.startswith(lacking)]}, []

    groups = of_kind(with_pool(Patchy(), gpus=1, on_demand_fallback=False), "Group")
    assert {name[-1]: types_of(group) for name, group in groups.items()} == {
        "a": ["g4dn.xlarge", "g6.xlarge"],
        "c": ["g4dn.xlarge", "g5.xlarge", "g6.xlarge"],
    }


def test_an_output_cannot_choose_the_shapes():
    with pytest.raises(BadInput, match="cannot be an Output"):
        evaluate(lambda: SpotNodePool("p", cluster=bare_cluster(), like=pulumi.Output.from_input(["m5.large"])))
