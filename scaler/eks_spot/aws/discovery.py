"""Finding the groups of a cluster that someone else has built."""

import re
from collections import Counter
from collections.abc import Sequence

from eks_spot.aws.session import ATTENDED, Session, aws_errors

_MOST_INSTANCES = 50
_NAMING_TAG = re.compile(r"(?:kubernetes\.io/cluster|k8s\.io/cluster-autoscaler)/(?!enabled$)([\w-]+)")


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
