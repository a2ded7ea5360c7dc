"""What moto's EKS lacks: updates, add-ons, access entries, Pod Identity, and node groups that have instances."""

import re
import time
import uuid
from typing import NamedTuple
from urllib.parse import unquote

import boto3

from tests.lab.cloud import backends
from tests.lab.cloud.eks_updates import Invalid, Updates, check_addon_version
from tests.lab.cloud.replies import json_reply
from tests.lab.control_plane import SERVICE_CIDR


class _Kind(NamedTuple):
    reply_key: str
    identity: str
    arn: str
    defaults: dict


_KINDS = {
    "addons": _Kind("addon", "addonName", "addonArn", {"status": "ACTIVE"}),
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
ROUTE = re.compile(
    rf"/clusters/([^/]+)/({'|'.join(_KINDS)}|updates|update-config)/?(.*)|/addons/supported-versions|/tags/.*:eks:.*"
)


class Eks:
    def __init__(self, endpoint, plane):
        self.children = {kind: {} for kind in _KINDS}
        self.updates, self._answered = Updates(), {}
        self._endpoint, self._plane = endpoint, plane

    def answer(self, request, *route):
        """A request that is sent again gets its first answer."""
        asked = request.get_json(force=True, silent=True) or {}
        token = asked.get("clientRequestToken") or uuid.uuid4()
        if token not in self._answered:
            self._answered[token] = self._answer(request, asked, *route)
        return self._answered[token]

    def _answer(self, request, asked, name, kind, key):
        if request.path.startswith("/tags/"):
            return self._tag(request, unquote(request.path.removeprefix("/tags/")))
        if not name:
            return self.updates.describe_addon_versions(request.args)
        if not (cluster := backends.eks().clusters.get(name)):
            return json_reply({"message": f"No cluster found for name: {name}"}, 404, "ResourceNotFoundException")
        try:
            if kind == "update-config":
                return self.updates.configure_cluster(cluster, asked)
            if kind == "updates":
                node_groups = self.children["node-groups"].values()
                return self.updates.describe(key) if key else self.updates.upgrade_cluster(cluster, asked, node_groups)
            if kind == "access-entries" and not takes_access_entries(cluster):
                message = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]"
                return json_reply({"message": message}, 400, "InvalidRequestException")
            if request.method == "POST" and not key:
                return self._create(cluster, kind, asked)
            return self._about_child(request.method, cluster, kind, unquote(key), asked)
        except Invalid as refusal:
            return refusal.reply()

    def _create(self, cluster, kind, asked):
        about, children = _KINDS[kind], self.children[kind]
        child = {
            "associationId": f"a-{uuid.uuid4().hex[:17]}",
            about.arn: f"{_ARN}:{about.reply_key}/{cluster.name}/{uuid.uuid4()}",
            "clusterName": cluster.name,
            "createdAt": time.time(),
            "modifiedAt": time.time(),
            "tags": {},
            **about.defaults,
            **asked,
        }
        if child[about.identity] in children:
            return json_reply({"message": "It already exists"}, 409, "ResourceInUseException")
        if kind == "addons":
            check_addon_version(
                cluster, child.setdefault("addonVersion", self.updates.default_version(cluster.version))
            )
        if kind == "node-groups":
            self._create_managed_group(child)
        children[child[about.identity]] = child
        return json_reply({about.reply_key: child})

    def _about_child(self, method, cluster, kind, path, asked):
        about, children = _KINDS[kind], self.children[kind]
        key, operation = re.fullmatch(r"(.*?)(?:/(update|update-version|access-policies.*))?", path).groups("")
        if key not in children:
            return json_reply({"message": f"{key} was not found"}, 404, "ResourceNotFoundException")
        child = children[key]
        if operation == "update":
            return self.updates.update_addon(cluster, child, asked)
        if operation == "update-version":
            return self.updates.update_node_group(cluster, child, asked)
        if operation:
            return _access_policies(method, child, operation.partition("/")[2], asked)
        if method == "POST":
            child |= asked
        elif method == "DELETE":
            del children[key]
            if kind == "node-groups":
                backends.auto_scaling().delete_auto_scaling_group(child["resources"]["autoScalingGroups"][0]["name"])
        return json_reply({about.reply_key: child})

    def _tag(self, request, arn):
        tags = {each.arn: each.tags for each in backends.eks().clusters.values()}
        for kind, children in self.children.items():
            tags |= {child[_KINDS[kind].arn]: child["tags"] for child in children.values()}
        if request.method == "POST":
            tags[arn] |= request.get_json(force=True)["tags"]
        for key in request.args.getlist("tagKeys"):
            tags[arn].pop(key, None)
        return json_reply({"tags": tags[arn]})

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


def _access_policies(method, entry, policy_arn, asked):
    policies = entry.setdefault("policies", {})
    if method == "POST":
        policies[asked["policyArn"]] = {**asked, "associatedAt": time.time(), "modifiedAt": time.time()}
    elif method == "DELETE":
        del policies[policy_arn]
    return json_reply({"associatedAccessPolicies": list(policies.values())})
