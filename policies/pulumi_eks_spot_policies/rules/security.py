"""Rules about what a node, the autoscaler's role and the API's endpoint give away."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Network, collapse_addresses

from eks_spot.model import keys
from eks_spot.model.errors import listed
from eks_spot.rules.mistake import Fault, Mistake, NotChecked
from eks_spot.rules.rights import UNSCOPED_SCALING_RIGHTS, scope_it, unscoped
from pulumi_eks_spot_policies.reading.groups import LAUNCH_CONFIGURATION, LAUNCH_TEMPLATE, MANAGED_GROUP
from pulumi_eks_spot_policies.resources import Resource, Value
from pulumi_eks_spot_policies.rule import Rule

_STORAGE_CLASS = "kubernetes:storage.k8s.io/v1:StorageClass"
_ROLE = "aws:iam/role:Role"
_POLICIES = ("aws:iam/policy:Policy", "aws:iam/rolePolicy:RolePolicy", "aws:iam/userPolicy:UserPolicy")
_ATTACHMENTS = (
    "aws:iam/rolePolicyAttachment:RolePolicyAttachment",
    "aws:iam/rolePolicyAttachmentsExclusive:RolePolicyAttachmentsExclusive",
    "aws:iam/policyAttachment:PolicyAttachment",
)
_RESIZING_ANY_GROUP = (
    "AutoScalingFullAccess",
    "AutoScalingConsoleFullAccess",
    "AmazonEC2FullAccess",
    "PowerUserAccess",
    "AdministratorAccess",
)
_ROOT_DISKS = ("/dev/xvda", "/dev/sda1", "the root disk")
_SCALING = ("SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup", "UpdateAutoScalingGroup")
_THE_WORLD = IPv4Network("0.0.0.0/0")


def imdsv1(template: Resource) -> Iterator[Fault]:
    options = template.inputs["metadataOptions"]
    if options["httpTokens"].text() != "required" and options["httpEndpoint"].text() != "disabled":
        yield Fault("does not require IMDSv2", "set metadataOptions.httpTokens to required")


def unencrypted_disks(resource: Resource) -> Iterator[Fault]:
    inputs = resource.inputs
    if resource.type == MANAGED_GROUP:
        if inputs["launchTemplate"].raw is None:
            yield Fault(
                "has no launch template, so its disks follow the account's default", "give it an encrypting one"
            )
    elif resource.type == _STORAGE_CLASS:
        if "ebs" in inputs["provisioner"].text() and not _is_on(inputs["parameters"]["encrypted"]):
            yield Fault("makes unencrypted volumes", 'set parameters.encrypted to "true"')
    elif plain := [name for name, disk in _disks(resource) if not _is_on(disk["encrypted"])]:
        yield Fault(f"does not encrypt {listed(plain)}", "set encrypted to true")
    elif not any(name in _ROOT_DISKS for name, _ in _disks(resource)):
        yield Fault("leaves its root disk to the image and the account's default", "describe it, with encrypted true")


def unscoped_scaling_rights(resource: Resource) -> Iterator[Fault]:
    inputs = resource.inputs
    documents = [inputs["policy"], *(each["policy"] for each in inputs["inlinePolicies"].each())]
    for statement in (each for document in documents for each in _statements(document)):
        if (
            statement["Effect"].text() == "Allow"
            and (actions := _scaling_actions(statement))
            and not _is_scoped(statement)
        ):
            yield unscoped(f"autoscaling:{actions[0]}")
    # An ARN that is not known yet is of a policy in the stack, which is judged by itself.
    for arn in (inputs["policyArn"], *inputs["policyArns"].each(), *inputs["managedPolicyArns"].each()):
        if (name := str(arn.raw).partition(":aws:policy/")[2]) in _RESIZING_ANY_GROUP:
            yield Fault(f"attaches {name}, which can resize any group", f"write a policy for that, and {scope_it()}")


def open_endpoint(cluster: Resource) -> Iterator[Fault]:
    network = cluster.inputs["vpcConfig"]
    if network["endpointPublicAccess"].text() == "false":
        return
    ranges = []
    for text in network["publicAccessCidrs"].texts() or [str(_THE_WORLD)]:
        with suppress(ValueError):
            ranges.append(IPv4Network(text, strict=False))
    if _THE_WORLD in collapse_addresses(ranges):
        yield Fault(
            "lets any address reach its API", "list your own networks in publicAccessCidrs, or turn public access off"
        )


def _is_on(setting: Value) -> bool:
    """A launch template has it as text, and "false" is not empty."""
    return setting.text().lower() in ("true", "1")


def _disks(template: Resource) -> list[tuple[str, Value]]:
    inputs = template.inputs
    if template.type == LAUNCH_TEMPLATE:
        mappings = inputs["blockDeviceMappings"].each()
        return [(each["deviceName"].text("a disk"), each["ebs"]) for each in mappings if each["ebs"].raw is not None]
    extra = [(each["deviceName"].text("a disk"), each) for each in inputs["ebsBlockDevices"].each()]
    return [("the root disk", inputs["rootBlockDevice"]), *extra]


def _statements(document: Value) -> list[Value]:
    if isinstance(document.raw, str) and document.raw:
        try:
            document = Value(json.loads(document.raw), document.path)
        except ValueError:
            raise NotChecked(f"{document.path} is not JSON") from None
    return _one_or_more(document["Statement"])


def _scaling_actions(statement: Value) -> list[str]:
    def names(key: str, action: str) -> bool:
        patterns = (each.text().lower() for each in _one_or_more(statement[key]))
        return any(fnmatchcase(f"autoscaling:{action}".lower(), pattern) for pattern in patterns)

    if statement["NotAction"].is_given:
        return [action for action in _SCALING if not names("NotAction", action)]
    return [action for action in _SCALING if names("Action", action)]


def _is_scoped(statement: Value) -> bool:
    # An IfExists or a negated operator lets through the groups that lack the tag, and every cluster's have `enabled`.
    for operator, tests in statement["Condition"].entries().items():
        tags = [key.partition("/")[2] for key in tests.entries() if "resourcetag/" in key.lower()]
        if not re.search("IfExists|Not|ForAllValues", operator) and any(tag != keys.ENABLED_TAG for tag in tags):
            return True
    resources = [each.text() for each in _one_or_more(statement["Resource"])]
    return bool(resources) and not any(re.search(r"(^|:|autoScalingGroupName/)\*$", arn) for arn in resources)


def _one_or_more(value: Value) -> list[Value]:
    return value.each() or ([value] if value.is_given else [])


def _of_type(*types: str) -> Callable[[Resource], Resource | None]:
    return lambda resource: resource if resource.type in types else None


RULES = (
    Rule(
        Mistake(
            "imdsv1",
            "A launch template that does not require IMDSv2",
            "Under IMDSv1, any pod or forged request can take the node's credentials.",
        ),
        read=_of_type(LAUNCH_TEMPLATE, LAUNCH_CONFIGURATION),
        check=imdsv1,
    ),
    Rule(
        Mistake(
            "unencrypted-disks",
            "A node's disk or an EBS StorageClass without encryption",
            "A node's disk holds its pods' images, logs and scratch data.",
        ),
        read=_of_type(LAUNCH_TEMPLATE, LAUNCH_CONFIGURATION, MANAGED_GROUP, _STORAGE_CLASS),
        check=unencrypted_disks,
    ),
    Rule(
        UNSCOPED_SCALING_RIGHTS,
        read=_of_type(_ROLE, *_POLICIES, *_ATTACHMENTS),
        check=unscoped_scaling_rights,
    ),
    Rule(
        Mistake(
            "open-endpoint",
            "A public API endpoint open to every address",
            "A leaked credential then works from anywhere.",
        ),
        read=_of_type("aws:eks/cluster:Cluster"),
        check=open_endpoint,
    ),
)
