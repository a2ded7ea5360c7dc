"""What every node's launch template has in common."""

import pulumi
import pulumi_aws as aws

from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.tags import Tags

# One hop keeps pods that are not on the host network away from the node's credentials.
IMDSV2_ONLY: aws.ec2.LaunchTemplateMetadataOptionsArgsDict = {
    "http_endpoint": "enabled",
    "http_tokens": "required",
    "http_put_response_hop_limit": 1,
}


def encrypted_disks(*sizes_gib: int) -> list[aws.ec2.LaunchTemplateBlockDeviceMappingArgsDict]:
    """The root disk first."""
    return [
        {
            "device_name": f"/dev/xvd{letter}",
            "ebs": {"volume_size": size, "volume_type": "gp3", "encrypted": "true", "delete_on_termination": "true"},
        }
        for letter, size in zip("ab", sizes_gib, strict=False)
    ]


def tagged_instances(name: str, tags: Tags) -> list[aws.ec2.LaunchTemplateTagSpecificationArgsDict]:
    named = derive(lambda known: {"Name": name, **known}, tags)
    return [{"resource_type": kind, "tags": named} for kind in ("instance", "volume", "network-interface")]


def latest_version(template: aws.ec2.LaunchTemplate) -> pulumi.Output[str]:
    return template.latest_version.apply(lambda number: f"{number:.0f}")
