"""What a cluster's controllers have made in AWS and left behind, with the command that removes each."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import boto3
from botocore.exceptions import ClientError

from eks_spot.aws.session import READING

_CNI_DESCRIPTION = "aws-K8S-"
_CNI_INSTANCE_TAG = "node.k8s.amazonaws.com/instance_id"
_CNI_CLUSTER_TAG = "cluster.k8s.amazonaws.com/name"
_INTERFACE_OWNER_TAG = "eks:eni:owner"
_CLUSTER_TAG_PREFIX = "kubernetes.io/cluster/"
_SERVICE_TAG = "kubernetes.io/service-name"
_BALANCER_CONTROLLER_TAG = "elbv2.k8s.aws/cluster"
_MOST_TAGGED = 20
"""For one DescribeTags of either kind of load balancer."""
_EC2_PAGES = {"PageSize": 500}

Command = Sequence[str]
"""The arguments of `aws`."""
_Item = Mapping[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterSite:
    name: str
    arn: str
    vpc_id: str
    security_group_id: str
    owns_vpc: bool
    """The VPC is deleted with the cluster."""
    system_nodes: str
    """What the name of the system nodes' managed group begins with."""
    profile: str | None = None
    role_arn: str | None = None

    @property
    def region(self) -> str:
        return self.arn.split(":")[3]

    @property
    def account(self) -> str:
        return self.arn.split(":")[4]

    def shell_line(self, command: Command) -> str:
        return shlex.join(
            ["aws", "--region", self.region, *(["--profile", self.profile] if self.profile else []), *command]
        )


@dataclass(frozen=True, slots=True)
class Leftover:
    what: str
    command: Command
    blocks: bool = False
    """It is surely this cluster's, and the VPC or the cluster's security group cannot be deleted while it is there."""


class Search(NamedTuple):
    subject: str
    run: Callable[["Finder"], Iterable[Leftover]]
    by_hand: Command


class Finder:
    """It deletes nothing but the detached interfaces of this cluster's VPC CNI."""

    def __init__(self, session: boto3.Session, site: ClusterSite) -> None:
        self.removed: list[str] = []
        self._site, self._session = site, session
        self._blocking_balancers: set[str] = set()

    def has_system_nodes(self) -> bool:
        wanted = [{"Name": "tag:eks:cluster-name", "Values": [self._site.name]}]
        client = self._session.client("autoscaling", config=READING)
        groups = _listed(client, "describe_auto_scaling_groups", "AutoScalingGroups", Filters=wanted)
        names = (_tags(each.get("Tags", ())).get("eks:nodegroup-name", "") for each in groups)
        return any(name.startswith(self._site.system_nodes) for name in names)

    def classic_balancers(self) -> Iterator[Leftover]:
        client = self._session.client("elb", config=READING)
        every = _listed(client, "describe_load_balancers", "LoadBalancerDescriptions")
        near = {each["LoadBalancerName"]: each for each in every if each.get("VPCId") == self._site.vpc_id}
        for name, tags in self._made_for_services(client, "LoadBalancerName", list(near)):
            command = ["elb", "delete-load-balancer", "--load-balancer-name", name]
            yield Leftover(f"Load balancer {name}{_purpose(tags)}", command, self._holds_up(near[name]))

    def balancers(self) -> Iterator[Leftover]:
        client = self._session.client("elbv2", config=READING)
        every = _listed(client, "describe_load_balancers", "LoadBalancers")
        near = {each["LoadBalancerArn"]: each for each in every if each.get("VpcId") == self._site.vpc_id}
        for arn, tags in self._made_for_services(client, "ResourceArn", list(near)):
            if blocks := self._holds_up(near[arn]):
                self._blocking_balancers.add(arn)
            command = ["elbv2", "delete-load-balancer", "--load-balancer-arn", arn]
            yield Leftover(f"Load balancer {near[arn]['LoadBalancerName']}{_purpose(tags)}", command, blocks)

    def target_groups(self) -> Iterator[Leftover]:
        """One holds nothing up by itself, and goes with its load balancer."""
        client = self._session.client("elbv2", config=READING)
        every = _listed(client, "describe_target_groups", "TargetGroups")
        near = {each["TargetGroupArn"]: each for each in every if each.get("VpcId") == self._site.vpc_id}
        for arn, tags in self._made_for_services(client, "ResourceArn", list(near)):
            blocks = not self._blocking_balancers.isdisjoint(near[arn].get("LoadBalancerArns", ()))
            command = ["elbv2", "delete-target-group", "--target-group-arn", arn]
            yield Leftover(f"Target group {near[arn]['TargetGroupName']}{_purpose(tags)}", command, blocks)

    def interfaces(self) -> Iterator[Leftover]:
        site = self._site
        # All pages first, since a deletion may shift them.
        for each in list(self._in_vpc("describe_network_interfaces", "NetworkInterfaces")):
            name, tags = each["NetworkInterfaceId"], _tags(each.get("TagSet", ()))
            in_our_group = any(group["GroupId"] == site.security_group_id for group in each.get("Groups", ()))
            by_cni = each.get("Description", "").startswith(_CNI_DESCRIPTION) and _CNI_INSTANCE_TAG in tags
            # The CNI names its cluster only if it has been told the name.
            owners = _clusters_named_by(tags)
            ours = owners == {site.name} if owners else in_our_group
            blocks = site.owns_vpc or in_our_group
            delete = ["ec2", "delete-network-interface", "--network-interface-id", name]
            if each["Status"] != "available":
                if by_cni and ours and (instance := each.get("Attachment", {}).get("InstanceId")):
                    end = ["ec2", "terminate-instances", "--instance-ids", instance]
                    yield Leftover(f"Network interface {name}, of the node {instance} that still runs", end)
            elif by_cni and ours and not owners:
                yield Leftover(f"Network interface {name}, of a VPC CNI that did not name its cluster", delete, blocks)
            elif by_cni and ours:
                if refusal := self._delete_interface(name):
                    yield Leftover(f"Network interface {name}, which could not be deleted: {refusal}", delete, blocks)
            elif owners == {site.name} and _INTERFACE_OWNER_TAG in tags:
                yield Leftover(f"Network interface {name}, made by {tags[_INTERFACE_OWNER_TAG]}", delete, blocks)
            elif blocks and not each.get("RequesterManaged"):
                # It may be a resource that this stack has yet to delete, and never would if we stopped for it.
                held = "the VPC" if site.owns_vpc else "the cluster's security group"
                look = ["ec2", "describe-network-interfaces", "--network-interface-ids", name]
                yield Leftover(f"Network interface {name}, not this cluster's, but in the way of {held}", look)

    def security_groups(self) -> Iterator[Leftover]:
        every = list(self._in_vpc("describe_security_groups", "SecurityGroups"))
        ours = [group for group in every if self._is_a_balancers(group)]
        # Those of the controller may admit one another, so no group is deleted before all such rules are revoked.
        for group in ours:
            for other in every:
                if other is not group and (rules := _rules_that_admit(group["GroupId"], other)):
                    revoke = ["ec2", "revoke-security-group-ingress", "--group-id", other["GroupId"]]
                    yield Leftover(
                        f"The rules of {other['GroupId']} that admit {group['GroupId']}",
                        [*revoke, "--ip-permissions", json.dumps(rules, separators=(",", ":"))],
                        self._group_holds_up(group),
                    )
        for group in ours:
            command = ["ec2", "delete-security-group", "--group-id", group["GroupId"]]
            yield Leftover(f"Security group {group['GroupName']}", command, self._group_holds_up(group))

    def volumes(self) -> Iterator[Leftover]:
        wanted = [{"Name": f"tag:{_CLUSTER_TAG_PREFIX}{self._site.name}", "Values": ["owned"]}]
        for each in _listed(self._ec2, "describe_volumes", "Volumes", Filters=wanted, PaginationConfig=_EC2_PAGES):
            goes_anyway = any(attachment.get("DeleteOnTermination") for attachment in each.get("Attachments", ()))
            if not goes_anyway and each["State"] not in ("deleting", "deleted"):
                tags, command = _tags(each.get("Tags", ())), ["ec2", "delete-volume", "--volume-id", each["VolumeId"]]
                claim = [tags.get(f"kubernetes.io/created-for/pvc/{part}") for part in ("namespace", "name")]
                purpose = f", of the claim {claim[0]}/{claim[1]}" if all(claim) else ""
                yield Leftover(f"Volume {each['VolumeId']} ({each['Size']} GiB){purpose}", command)

    def log_group(self) -> Iterator[Leftover]:
        client, name = self._session.client("logs", config=READING), _log_group_of(self._site)
        for each in _listed(client, "describe_log_groups", "logGroups", logGroupNamePrefix=name):
            if each["logGroupName"] == name:
                yield Leftover("The control plane's logs", ["logs", "delete-log-group", "--log-group-name", name])

    @cached_property
    def _ec2(self) -> Any:
        return self._session.client("ec2", config=READING)

    def _in_vpc(self, operation: str, key: str) -> Iterator[_Item]:
        wanted = [{"Name": "vpc-id", "Values": [self._site.vpc_id]}]
        return _listed(self._ec2, operation, key, Filters=wanted, PaginationConfig=_EC2_PAGES)

    def _delete_interface(self, name: str) -> str:
        """Returns why not."""
        try:
            self._ec2.delete_network_interface(NetworkInterfaceId=name)
        except ClientError as error:
            # EKS sweeps them too, now and then.
            code = error.response["Error"]["Code"]
            return "" if code == "InvalidNetworkInterfaceID.NotFound" else code
        self.removed.append(name)
        return ""

    def _made_for_services(self, client: Any, key: str, names: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
        """Not by the cluster's tag alone, which a user may give to a resource that the stack deletes later."""
        for start in range(0, len(names), _MOST_TAGGED):
            for each in _tag_descriptions(client, key, names[start : start + _MOST_TAGGED]):
                tags = _tags(each.get("Tags", ()))
                if self._by_controller(tags) or (self._owns(tags) and _SERVICE_TAG in tags):
                    yield each[key], tags

    def _is_a_balancers(self, group: _Item) -> bool:
        tags = _tags(group.get("Tags", ()))
        return (self._owns(tags) and group["GroupName"].startswith("k8s-elb-")) or self._by_controller(tags)

    def _by_controller(self, tags: Mapping[str, str]) -> bool:
        """The load balancer controller also says what each of its resources is for."""
        purposed = any(key.endswith((".k8s.aws/resource", ".k8s.aws/stack")) for key in tags)
        return purposed and tags.get(_BALANCER_CONTROLLER_TAG) == self._site.name

    def _owns(self, tags: Mapping[str, str]) -> bool:
        return tags.get(_CLUSTER_TAG_PREFIX + self._site.name) == "owned"

    def _holds_up(self, balancer: _Item) -> bool:
        return self._site.owns_vpc or self._site.security_group_id in balancer.get("SecurityGroups", ())

    def _group_holds_up(self, group: _Item) -> bool:
        rules = [*group.get("IpPermissions", ()), *group.get("IpPermissionsEgress", ())]
        named = {pair.get("GroupId") for rule in rules for pair in rule.get("UserIdGroupPairs", ())}
        return self._site.owns_vpc or self._site.security_group_id in named


def searches(site: ClusterSite) -> list[Search]:
    """In the order in which their finds can be deleted."""
    in_vpc = ["--filters", f"Name=vpc-id,Values={site.vpc_id}"]
    owned = ["--filters", f"Name=tag:{_CLUSTER_TAG_PREFIX}{site.name},Values=owned"]

    def query(items: str, field: str) -> list[str]:
        return ["--query", f"{items}[?{field}=='{site.vpc_id}']"]

    return [
        Search(
            "classic load balancers",
            Finder.classic_balancers,
            ["elb", "describe-load-balancers", *query("LoadBalancerDescriptions", "VPCId")],
        ),
        Search(
            "load balancers", Finder.balancers, ["elbv2", "describe-load-balancers", *query("LoadBalancers", "VpcId")]
        ),
        Search(
            "target groups", Finder.target_groups, ["elbv2", "describe-target-groups", *query("TargetGroups", "VpcId")]
        ),
        Search("network interfaces", Finder.interfaces, ["ec2", "describe-network-interfaces", *in_vpc]),
        Search("security groups", Finder.security_groups, ["ec2", "describe-security-groups", *in_vpc]),
        Search("volumes", Finder.volumes, ["ec2", "describe-volumes", *owned]),
        Search(
            "logs", Finder.log_group, ["logs", "describe-log-groups", "--log-group-name-prefix", _log_group_of(site)]
        ),
    ]


def _listed(client: Any, operation: str, key: str, **parameters: Any) -> Iterator[_Item]:
    for page in client.get_paginator(operation).paginate(**parameters):
        yield from page.get(key, ())


def _tag_descriptions(client: Any, key: str, names: Sequence[str]) -> list[_Item]:
    """One that has been deleted since it was listed fails the whole call."""
    try:
        return list(client.describe_tags(**{f"{key}s": list(names)})["TagDescriptions"])
    except ClientError as error:
        if not error.response["Error"]["Code"].endswith("NotFound"):
            raise
    return [each for name in names for each in _tag_descriptions(client, key, [name])] if len(names) > 1 else []


def _tags(pairs: Iterable[_Item]) -> dict[str, str]:
    return {pair["Key"]: pair.get("Value", "") for pair in pairs}


def _clusters_named_by(tags: Mapping[str, str]) -> set[str]:
    named = {key.removeprefix(_CLUSTER_TAG_PREFIX) for key in tags if key.startswith(_CLUSTER_TAG_PREFIX)}
    return named | ({tags[_CNI_CLUSTER_TAG]} if _CNI_CLUSTER_TAG in tags else set())


def _purpose(tags: Mapping[str, str]) -> str:
    if service := tags.get(_SERVICE_TAG) or tags.get("service.k8s.aws/stack"):
        return f", of the Service {service}"
    return f", of the Ingress {ingress}" if (ingress := tags.get("ingress.k8s.aws/stack")) else ""


def _rules_that_admit(source: str, group: _Item) -> list[dict[str, Any]]:
    return [
        {key: rule[key] for key in ("IpProtocol", "FromPort", "ToPort") if key in rule}
        | {"UserIdGroupPairs": [{"GroupId": source}]}
        for rule in group.get("IpPermissions", ())
        if any(pair.get("GroupId") == source for pair in rule.get("UserIdGroupPairs", ()))
    ]


def _log_group_of(site: ClusterSite) -> str:
    return f"/aws/eks/{site.name}/cluster"
