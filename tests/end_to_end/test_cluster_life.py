"""One cluster with every option, on the real engine and provider, from its first preview through an upgrade."""

import json
from datetime import UTC, datetime

import boto3
import pytest

from tests.command import eks_spot
from tests.lab.workloads import workload

pytestmark = pytest.mark.lab

ADMIN = "arn:aws:iam::123456789012:role/team/ops"
KEY = "arn:aws:kms:us-east-1:123456789012:key/1"
PROGRAM = f"""
import pulumi
from pulumi_eks_spot import ScalerSettings, SpotCluster, SpotNodePool

config = pulumi.Config()
cluster = SpotCluster(
    "lab",
    kubernetes_version=config.require("kubernetesVersion"),
    addon_versions={{"metrics-server": "v1.33.0-eksbuild.7"}},
    subnet_ids=config.require_object("ownSubnets"),
    public_endpoint=False,
    admin_arns=["{ADMIN}"],
    irsa=config.require_bool("irsa"),
    kms_key_arn=config.get("kmsKeyArn") or None,
    log_types=["audit"],
    scheduler_scoring="MostAllocated",
    tags=config.require_object("tags"),
    general_pool=False,
    scaler=ScalerSettings(image="scaler:1", interruption_queue=False),
)

def faster_disk(args):
    if args.type_ == "aws:ec2/launchTemplate:LaunchTemplate":
        args.props["blockDeviceMappings"][-1]["ebs"]["throughput"] = 500
        return pulumi.ResourceTransformResult(args.props, args.opts)

SpotNodePool(
    "base",
    cluster=cluster,
    like="m6g.large",
    zones="us-east-1b",
    ami_family="bottlerocket",
    min_on_demand_nodes=config.require_int("minOnDemandNodes"),
    max_nodes=20,
    user_data="settings.motd = 'hello'",
    policy_arns=["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"],
    security_group_ids=[config.require("securityGroupId")],
    opts=pulumi.ResourceOptions(transforms=[faster_disk]),
)
SpotNodePool("gpu", cluster=cluster, gpus=1, max_gpus=2, on_demand_fallback=False, user_data="#!/bin/sh\\ntrue")
"""


def test_every_option_then_changes_that_must_leave_the_nodes_alone_then_an_upgrade(lab, monkeypatch):
    lab.stack.write(PROGRAM)
    lab.stack.configure(kubernetesVersion="1.34", minOnDemandNodes=3, irsa="true", kmsKeyArn=KEY, **own_vpc(lab))
    lab.stack.pulumi("config", "set", "--path", "tags.team", "web")
    # The quota of the other pool may not be read.
    lab.cloud.quotas.values["L-3819A6DF"] = 0
    printed = lab.stack.pulumi("up", "--yes")
    assert "gpu may use 8 spot vCPUs" in printed and "base may use" not in printed
    assert_every_option_reached_aws(lab)
    assert_a_gpu_pool_scales_from_zero(lab)

    monkeypatch.setenv("KUBECONFIG", str(lab.plane.kubeconfig))
    eks_spot("pause", "--reason", "its empty nodes are to stay")
    floor = group_named("base-on-demand")
    client(lab, "autoscaling").set_desired_capacity(AutoScalingGroupName=floor.name, DesiredCapacity=12)
    images, objects = lab.cloud.images.in_templates(), kubernetes_objects(lab)
    lab.cloud.images.publish("v20260202")
    lab.cloud.eks.updates.newest_build = 2
    lab.stack.pulumi("config", "set", "--path", "tags.team", "data")
    lab.stack.configure(kmsKeyArn="", **{"aws:profile": "colleague"})
    steps = planned_steps(lab)
    # R40, and a key that is dropped: nothing is replaced, and no Kubernetes object changes.
    assert [step["urn"].rpartition("$")[2] for step in steps if step["op"] != "update"] == [
        "pulumi:index:Stash::lab-key"
    ]
    assert not [step["urn"] for step in steps if "$kubernetes:" in step["urn"]]
    assert any("providers:kubernetes" in step["urn"] for step in steps)
    lab.stack.pulumi("up", "--yes", "--skip-preview")
    assert kubernetes_objects(lab) == objects
    # R31 and R32: the size stays the autoscaler's, and no new release is taken up.
    assert (floor.desired_capacity, {tag["Key"]: tag["Value"] for tag in floor.tags}["team"]) == (12, "data")
    assert lab.cloud.images.in_templates() == images
    assert set(addon_versions(lab).values()) == {"v1.34.0-eksbuild.1", "v1.33.0-eksbuild.7"}
    assert not lab.cloud.auto_scaling.terminations

    lab.cloud.eks.updates.made.clear()
    lab.stack.configure(kubernetesVersion="1.35", minOnDemandNodes=15, irsa="false")
    lab.stack.up()
    assert floor.desired_capacity == 15
    assert_r33_the_upgrade_went_in_order(lab)
    assert "serviceAccountRoleArn" not in lab.cloud.eks.children["addons"]["aws-ebs-csi-driver"]
    lab.wait_for("the new floor", lambda: len(lab.group_nodes()) == 16)
    assert not lab.cloud.auto_scaling.terminations
    lab.stack.pulumi("preview", "--refresh", "--expect-no-changes")


def assert_every_option_reached_aws(lab):
    from tests.lab.cloud import backends

    (cluster,) = backends.eks().clusters.values()
    assert not [each for each in lab.cloud.leftovers() if each.startswith(("NAT", "pod-identity"))]
    assert cluster.resources_vpc_config["endpointPublicAccess"] is False
    assert cluster.encryption_config[0]["provider"]["keyArn"] == KEY
    assert {"types": ["audit"], "enabled": True} in cluster.logging["clusterLogging"]
    (policy,) = lab.cloud.eks.children["access-entries"][ADMIN]["policies"]
    assert policy.endswith("/AmazonEKSClusterAdminPolicy")
    printed = lab.stack.pulumi("stack", "export")
    resources = json.loads(printed[printed.index("{") :])["deployment"]["resources"]
    (state,) = (each for each in resources if each["type"] == "aws:eks/cluster:Cluster")
    assert state["inputs"]["kubeSchedulerConfig"]["nodeResourcesFit"]["scoringStrategy"]["type"] == "MostAllocated"
    assert state["provider"] == next(each["provider"] for each in resources if each["type"].endswith(":NodeGroup"))

    lab.wait_for("the floor", lambda: len(lab.group_nodes()) == 3)
    assert {node["metadata"]["labels"]["kubernetes.io/arch"] for node in lab.group_nodes()} == {"arm64"}
    template = group_named("base-on-demand").ec2_launch_template.latest_version().data
    assert (len(template["SecurityGroupIds"]), int(template["BlockDeviceMappings"][1]["Ebs"]["Throughput"])) == (2, 500)


def assert_a_gpu_pool_scales_from_zero(lab):
    training = workload("train", "1", "4Gi", replicas=1, tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}])
    training["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": 1}
    lab.deploy(training)
    assert [name[:-11] for name in lab.launched_groups()[3:]] == ["gpu-spot-4x16-1gpu"]


def assert_r33_the_upgrade_went_in_order(lab):
    at = {update.subject: update.at for update in lab.cloud.eks.updates.made}
    networking = [at["vpc-cni"], at["kube-proxy"], at["eks-pod-identity-agent"]]
    assert at["cluster"] < min(networking) <= max(networking) < at["node group"] < at["coredns"]
    for group in (group_named("base-on-demand"), group_named("gpu-spot")):
        assert group.ec2_launch_template.latest_version().create_time.replace(tzinfo=UTC).timestamp() > max(networking)
    assert lab.cloud.images.in_templates() == {
        "bottlerocket-arm64-standard-1.35-v20260202",
        "x86_64-nvidia-1.35-v20260202",
    }
    versions = addon_versions(lab)
    assert (versions.pop("metrics-server"), set(versions.values())) == ("v1.33.0-eksbuild.7", {"v1.35.0-eksbuild.2"})
    replica_sets = lab.plane.items("/apis/apps/v1/namespaces/kube-system/replicasets")
    (newest,) = (each for each in replica_sets if "cluster-autoscaler:v1.35" in json.dumps(each["spec"]))
    assert datetime.fromisoformat(newest["metadata"]["creationTimestamp"]).timestamp() >= int(at["coredns"])


def own_vpc(lab):
    ec2 = client(lab, "ec2")
    vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
    subnets = [
        ec2.create_subnet(VpcId=vpc, AvailabilityZone=f"us-east-1{zone}", CidrBlock=f"10.9.{number}.0/24")["Subnet"]
        for number, zone in enumerate("ab")
    ]
    group = ec2.create_security_group(VpcId=vpc, GroupName="database", Description="database")["GroupId"]
    return {"ownSubnets": json.dumps([each["SubnetId"] for each in subnets]), "securityGroupId": group}


def client(lab, service):
    return boto3.Session().client(service, endpoint_url=lab.cloud.url)


def group_named(start):
    from tests.lab.cloud.auto_scaling import groups

    return next(group for group in groups() if group.name.startswith(start))


def addon_versions(lab):
    return {name: addon["addonVersion"] for name, addon in lab.cloud.eks.children["addons"].items()}


def kubernetes_objects(lab):
    paths = ("/apis/apps/v1/deployments", "/apis/apps/v1/daemonsets", "/api/v1/namespaces/kube-system/configmaps")
    return {item["metadata"]["uid"] for path in paths for item in lab.plane.items(path)}


def planned_steps(lab):
    lab.stack.pulumi("refresh", "--yes", "--skip-preview")
    printed = lab.stack.pulumi("preview", "--json")
    return [step for step in json.loads(printed[printed.index("{") :])["steps"] if step["op"] != "same"]
