"""The rights that each controller cannot do without: those that the manifests grant, less what its setup never uses."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from eks_spot import manifests
from eks_spot.aws.group_settings import GroupSettings
from eks_spot.aws.roles import Attempt
from eks_spot.doctor.examination import Autoscaler, Scaler
from eks_spot.kube.accounts import Access
from eks_spot.model import keys
from eks_spot.model.settings import Mode
from eks_spot.rules.autoscaler import minor_number

_FIRST_NEEDED_IN = {"volumeattachments": 32, "deviceclasses": 35, "resourceslices": 35, "resourceclaims": 35}
"""By the autoscaler's minor version."""
_ANY_VERSION, _ANY_CLUSTER = "1.99", "any"
_NODE_GROUP = "eks:DescribeNodegroup"
_NEVER_NEEDED = ("autoscaling:DescribeTags", "autoscaling:DescribeAutoScalingInstances", "ec2:DescribeInstanceTypes")
"""Current releases make no such call, or fall back on a list of their own."""


def autoscalers_access(autoscaler: Autoscaler, kubernetes_version: str) -> list[Access]:
    minor = minor_number(autoscaler.tag) or minor_number(kubernetes_version)
    renamed = {keys.AUTOSCALER: autoscaler.lease, keys.AUTOSCALER_STATUS_CONFIG_MAP: autoscaler.status_map}
    rules, needed = manifests.cluster_rules(_ANY_VERSION, Mode.OFF, autoscaler.has_quotas), []
    for access in _granted(manifests.access(rules, Mode.OFF)):
        if access.resource == "configmaps" and access.verb in ("list", "watch"):
            is_needed = "priority" in autoscaler.expanders
        elif access.resource == "configmaps":
            access = access._replace(name=keys.AUTOSCALER_STATUS_CONFIG_MAP) if access.verb == "get" else access
            is_needed = bool(autoscaler.status_map)
        elif access.resource == "leases":
            is_needed = bool(autoscaler.lease)
        else:
            # It reads the rest from its watches, and the upstream roles do not grant every get.
            is_watched = access.verb == "get" and access.resource != "nodes"
            is_needed = not is_watched and minor >= _FIRST_NEEDED_IN.get(access.resource, 0)
        if is_needed:
            place = autoscaler.home if access.namespace else ""
            needed.append(access._replace(namespace=place, name=renamed.get(access.name, access.name)))
    return needed


def scalers_access(scaler: Scaler) -> list[Access]:
    return list(dict.fromkeys(_granted(manifests.scaler_access(_mode(scaler), scaler.autoscaler_namespace))))


def autoscalers_attempts(groups: Sequence[GroupSettings], cluster: str) -> list[Attempt]:
    by_attributes = any(each.requirements for each in groups)
    used = {
        **dict.fromkeys([*_NEVER_NEEDED, _NODE_GROUP], False),
        "autoscaling:DescribeLaunchConfigurations": any(each.launch_configuration_name for each in groups),
        "ec2:DescribeLaunchTemplateVersions": any(
            not (each.overrides or each.launch_configuration_name) for each in groups
        ),
        "ec2:DescribeImages": by_attributes,
        "ec2:GetInstanceTypesFromInstanceRequirements": by_attributes,
    }
    # It asks EKS for the labels and taints of a managed group that is empty.
    managed = (each for each in groups if each.node_group and each.can_grow and not each.min_size and each.arn)
    attempts = _attempts(manifests.iam_policy(_ANY_CLUSTER, Mode.OFF), groups, used)
    return [*attempts, *(Attempt([_NODE_GROUP], _node_group_arn(each, cluster), each.tags) for each in managed)]


def scalers_attempts(scaler: Scaler, groups: Sequence[GroupSettings], queue_arn: str | None) -> list[Attempt]:
    # A price file may or may not hold spot prices.
    used = dict.fromkeys(["pricing:GetProducts", "ec2:DescribeSpotPriceHistory"], not scaler.has_price_file)
    used["autoscaling:CompleteLifecycleAction"] = scaler.has_queue
    return list(_attempts(manifests.scaler_iam_policy(_ANY_CLUSTER, _mode(scaler), queue_arn), groups, used))


def trespass(role: str, region: str) -> Attempt:
    """On a made-up group of another cluster."""
    _, partition, _, _, account, _ = role.split(":", 5)
    arn = f"arn:{partition}:autoscaling:{region}:{account}:autoScalingGroup:0:autoScalingGroupName/0"
    (attempt,) = (each for each in manifests.iam_policy(_ANY_CLUSTER, Mode.OFF)["Statement"] if "Condition" in each)
    return Attempt(attempt["Action"], arn, {keys.ENABLED_TAG: "true"})


def _mode(scaler: Scaler) -> Mode:
    return Mode.ON if scaler.acts else Mode.OBSERVE


def _granted(objects: Sequence[manifests.Manifest]) -> Iterator[Access]:
    for role in objects:
        for rule in role.get("rules", ()):
            for group, resource, verb, name in product(
                rule["apiGroups"], rule["resources"], rule["verbs"], rule.get("resourceNames", [""])
            ):
                yield Access(verb, group, resource, role["metadata"].get("namespace", ""), name)


def _attempts(
    policy: manifests.Manifest, groups: Sequence[GroupSettings], used: Mapping[str, bool]
) -> Iterator[Attempt]:
    for statement in policy["Statement"]:
        actions = [each for each in statement["Action"] if used.get(each, True)]
        if "Condition" in statement:
            yield from (Attempt(actions, each.arn, each.tags) for each in groups if each.can_grow and each.arn)
        else:
            yield Attempt(actions, statement["Resource"])


def _node_group_arn(group: GroupSettings, cluster: str) -> str:
    _, partition, _, region, account, _ = group.arn.split(":", 5)
    uuid = "-".join(group.name.split("-")[-5:])  # EKS ends the group's name with it
    return f"arn:{partition}:eks:{region}:{account}:nodegroup/{cluster}/{group.node_group}/{uuid}"
