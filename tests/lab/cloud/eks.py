"""What moto's EKS lacks: add-ons, access entries, Pod Identity, and node groups that have instances."""

import re
import time
import uuid
from typing import NamedTuple
from urllib.parse import unquote

import boto3

from tests.lab.cloud import backends
from tests.lab.cloud.replies import json_reply
from tests.lab.control_plane import SERVICE_CIDR


class _Kind(NamedTuple):
    reply_key: str
    identity: str
    arn: str
    defaults: dict


_KINDS = {
    "addons": _Kind("addon", "addonName", "addonArn", {"status": "ACTIVE", "addonVersion": "v1.0.0-eksbuild.1"}),
    "access-entries": _Kind("accessEntry", "principalArn", "accessEntryArn", {"type": "STANDARD", "username": "node"}),
    "pod-identity-associations": _Kind("association", "associationId", "associationArn", {"disableSessionTags": False}),
    "node-groups": _Kind(
        "nodegroup",
        "nodegroupName",
        "nodegroupArn",
        {"status": "ACTIVE", "releaseVersion": "1.0.0-20260101", "updateConfig": {"maxUnavailable": 1}},
    ),
}
_ARN = f"arn:aws:eks:{backends.REGION}:{backends.ACCOUNT}"
ROUTE = re.compile(rf"/clusters/([^/]+)/({'|'.join(_KINDS)})/?(.*)")


class Eks:
    def __init__(self, endpoint, plane):
        self.children = {kind: {} for kind in _KINDS}
        self._endpoint, self._plane = endpoint, plane

    def answer(self, request, cluster, kind, key):
        about, children, key = _KINDS[kind], self.children[kind], unquote(key)
        if cluster not in backends.eks().clusters:
            return json_reply({"message": f"No cluster found for name: {cluster}"}, 404, "ResourceNotFoundException")
        if kind == "access-entries" and not takes_access_entries(backends.eks().clusters[cluster]):
            message = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]"
            return json_reply({"message": message}, 400, "InvalidRequestException")
        if request.method == "POST" and not key:
            child = {
                "associationId": f"a-{uuid.uuid4().hex[:17]}",
                about.arn: f"{_ARN}:{about.reply_key}/{cluster}/{uuid.uuid4()}",
                "clusterName": cluster,
                "createdAt": time.time(),
                "modifiedAt": time.time(),
                "tags": {},
                **about.defaults,
                **request.get_json(force=True),
            }
            if child[about.identity] in children:
                return json_reply({"message": "It already exists"}, 409, "ResourceInUseException")
            if kind == "node-groups":
                self._create_managed_group(child)
            children[child[about.identity]] = child
            return json_reply({about.reply_key: child})
        if key not in children or request.method not in ("GET", "DELETE"):
            return json_reply({"message": f"{key} was not found"}, 404, "ResourceNotFoundException")
        if request.method == "DELETE" and kind == "node-groups":
            backends.auto_scaling().delete_auto_scaling_group(
                children[key]["resources"]["autoScalingGroups"][0]["name"]
            )
        return json_reply({about.reply_key: children.pop(key) if request.method == "DELETE" else children[key]})

    def complete_cluster(self, asked):
        """Gives a new cluster what EKS would: the rest of the request, an API, a security group and a service range."""
        ec2, cluster = backends.ec2(), backends.eks().clusters[asked["name"]]
        vpc = ec2.get_subnet(cluster.resources_vpc_config["subnetIds"][0]).vpc_id
        group = ec2.get_security_group_by_name_or_id("default", vpc)
        cluster.resources_vpc_config |= {"vpcId": vpc, "clusterSecurityGroupId": group.id}
        cluster.kubernetes_network_config = {"serviceIpv4Cidr": SERVICE_CIDR, "ipFamily": "ipv4"}
        cluster.endpoint, cluster.certificate_authority = self._plane.server, {"data": self._plane.authority}
        cluster.access_config, cluster.upgrade_policy = asked.get("accessConfig"), asked.get("upgradePolicy")

    def _create_managed_group(self, node_group):
        """EKS gives a managed group's Auto Scaling group the autoscaler's discovery tags."""
        name, cluster, sizes = (
            f"eks-{node_group['nodegroupName']}",
            node_group["clusterName"],
            node_group["scalingConfig"],
        )
        tags = {
            "eks:cluster-name": cluster,
            "eks:nodegroup-name": node_group["nodegroupName"],
            "k8s.io/cluster-autoscaler/enabled": "true",
            f"k8s.io/cluster-autoscaler/{cluster}": "owned",
        }
        template = {"LaunchTemplateId": node_group["launchTemplate"]["id"], "Version": "1"}
        boto3.Session().client("autoscaling", endpoint_url=self._endpoint).create_auto_scaling_group(
            AutoScalingGroupName=name,
            MinSize=sizes["minSize"],
            MaxSize=sizes["maxSize"],
            DesiredCapacity=sizes["desiredSize"],
            VPCZoneIdentifier=",".join(node_group["subnets"]),
            MixedInstancesPolicy={
                "LaunchTemplate": {
                    "LaunchTemplateSpecification": template,
                    "Overrides": [{"InstanceType": each} for each in node_group["instanceTypes"]],
                }
            },
            Tags=[{"Key": key, "Value": value, "PropagateAtLaunch": True} for key, value in tags.items()],
        )
        node_group["resources"] = {"autoScalingGroups": [{"name": name}]}


def takes_access_entries(cluster):
    return "API" in (cluster.access_config or {}).get("authenticationMode", "CONFIG_MAP")
