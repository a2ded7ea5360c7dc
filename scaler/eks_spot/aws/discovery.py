"""Finding and describing the groups of a cluster, whoever has built it. It only reads."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec

from eks_spot.aws.group_descriptions import MANAGED_TAG, read_groups
from eks_spot.aws.outlines import Launch, NodeGroup
from eks_spot.aws.session import ATTENDED, Session, aws_errors
from eks_spot.model import keys
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Market

log = logging.getLogger(__name__)

Description = dict[str, Any]

_MOST_INSTANCES, _PAGE_SIZE = 50, 100
_NAMING_TAG = re.compile(r"(?:kubernetes\.io/cluster|k8s\.io/cluster-autoscaler)/(?!enabled$)([\w-]+)")
_KEPT_TAGS = ("k8s.io/", "kubernetes.io/", "eks-spot/", "eks:", "aws-node-termination-handler/")
"""Any other may hold anything."""


def cluster_name_of(session: Session, instance_ids: Sequence[str]) -> str:
    """By the tags of these instances' groups. Empty if they have none."""
    if not (ids := [each for each in instance_ids if each.startswith("i-")][:_MOST_INSTANCES]):
        return ""
    with aws_errors():
        client = session.client("autoscaling", config=ATTENDED)
        instances = client.describe_auto_scaling_instances(InstanceIds=ids)["AutoScalingInstances"]
        if not (names := sorted({each["AutoScalingGroupName"] for each in instances})):
            return ""
        groups = client.describe_auto_scaling_groups(AutoScalingGroupNames=names)["AutoScalingGroups"]
    matches = (_NAMING_TAG.fullmatch(tag["Key"]) for group in groups for tag in group.get("Tags", ()))
    votes = Counter(match[1] for match in matches if match)
    return max(votes, key=votes.__getitem__, default="")


def every_description(session: Session) -> list[Description]:
    """Of the account and region, with all their tags."""
    with aws_errors():
        paginator = session.client("autoscaling", config=ATTENDED).get_paginator("describe_auto_scaling_groups")
        pages = paginator.paginate(PaginationConfig={"PageSize": _PAGE_SIZE})
        return [dict(each) for page in pages for each in page["AutoScalingGroups"]]


def describe_groups(
    session: Session, cluster: str, every: Sequence[Description], named: Collection[str]
) -> list[Description]:
    """Those with the autoscaler's usual tags, and those that it names, since it can be given other tags or a list."""
    usual = {keys.ENABLED_TAG, keys.cluster_tag(cluster)}
    ours = [dict(each) for each in every if usual <= _tags(each).keys() or each["AutoScalingGroupName"] in named]
    for description, group in zip(ours, read_groups({"AutoScalingGroups": ours}), strict=True):
        description["Tags"] = [tag for tag in description.get("Tags", ()) if tag["Key"].startswith(_KEPT_TAGS)]
        try:
            if not group.types:
                description["Launch"] = _launch(session, description)
            if not group.template and (name := _tags(description).get(MANAGED_TAG)):
                description["Nodegroup"] = _node_group(session, cluster, name)
        except Unavailable as error:
            log.warning("%s is known only by its tags and nodes: %s", group.name, error)
    return msgspec.to_builtins(ours)  # type: ignore[no-any-return]


def _tags(description: Description) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in description.get("Tags", ())}


def _launch(session: Session, description: Description) -> Launch:
    """No more than this, since user data often holds secrets."""
    with aws_errors():
        if name := description.get("LaunchConfigurationName"):
            client = session.client("autoscaling", config=ATTENDED)
            for each in client.describe_launch_configurations(LaunchConfigurationNames=[name])["LaunchConfigurations"]:
                return Launch(each["InstanceType"], Market.SPOT if each.get("SpotPrice") else Market.ON_DEMAND)
        mixed = description.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
        if template := description.get("LaunchTemplate") or mixed.get("LaunchTemplateSpecification"):
            which = "LaunchTemplateId" if "LaunchTemplateId" in template else "LaunchTemplateName"
            asked: dict[str, Any] = {which: template[which], "Versions": [template.get("Version") or "$Default"]}
            reply = session.client("ec2", config=ATTENDED).describe_launch_template_versions(**asked)
            for version in reply["LaunchTemplateVersions"]:
                data = version.get("LaunchTemplateData", {})
                # Overrides that name no type give requirements, and the template's type is then ignored.
                return Launch("" if mixed.get("Overrides") else data.get("InstanceType", ""), _market_type(data))
    return Launch()


def _market_type(data: Mapping[str, Any]) -> str:
    if data.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget"):
        return "reserved"
    return str(data.get("InstanceMarketOptions", {}).get("MarketType", Market.ON_DEMAND))


def _node_group(session: Session, cluster: str, name: str) -> NodeGroup:
    with aws_errors():
        reply = session.client("eks", config=ATTENDED).describe_nodegroup(clusterName=cluster, nodegroupName=name)
    return msgspec.convert(reply["nodegroup"], NodeGroup)
