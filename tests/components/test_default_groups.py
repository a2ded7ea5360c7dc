"""A replay's default groups are those that the components declare."""

import json

import msgspec

from eks_spot.aws.group_descriptions import read_groups
from eks_spot.catalog.instance_types import known_types
from eks_spot.conditions.default_groups import general_pool, gpu_pool
from eks_spot.model.resources import GIB, Resources
from pulumi_eks_spot import SpotNodePool
from pulumi_eks_spot.offline import evaluate
from tests.components.declared import bare_cluster, of_kind

ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]


def as_aws_describes(declared):
    def in_aws_case(value):
        if isinstance(value, dict):
            return {key[0].upper() + key[1:]: in_aws_case(item) for key, item in value.items()}
        return [in_aws_case(item) for item in value] if isinstance(value, list) else value

    zones = {f"{name}-id": each.inputs["availabilityZone"] for name, each in of_kind(declared, "Subnet").items()}
    described = [
        {
            **in_aws_case(group.inputs),
            "AutoScalingGroupName": name,
            "DesiredCapacity": 0,
            "SuspendedProcesses": [{"ProcessName": each} for each in group.inputs["suspendedProcesses"]],
            "AvailabilityZones": [zones[subnet] for subnet in group.inputs["vpcZoneIdentifiers"]],
        }
        for name, group in of_kind(declared, "group:Group").items()
    ]
    return read_groups({"AutoScalingGroups": described})


def facts(groups):
    """But for the launch template's id, and the stack's name."""
    text = msgspec.json.encode([msgspec.structs.replace(each, launches_from="", alias=None) for each in groups])
    return {group["name"]: group for group in json.loads(text.replace(b"demo-general", b"general"))}


def test_the_general_pool_is_the_ready_stacks(ready_stack):
    assert len(general_pool(ZONES)) == 24
    assert facts(general_pool(ZONES)) == facts(as_aws_describes(ready_stack))


def test_the_gpu_pool_is_the_one_that_a_program_would_declare_for_its_pods():
    requests = [Resources(cpu, 8 * GIB, gpus=1, pods=1) for cpu in (1000, 3000, 12_000)]
    declared = evaluate(lambda: SpotNodePool("gpu", cluster=bare_cluster(), gpus=1, sizes=["4x16", "16x64"]))
    assert facts(gpu_pool(requests, known_types(), ZONES)) == facts(as_aws_describes(declared))
