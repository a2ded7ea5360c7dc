"""What every node's launch template has in common, and what AWS is asked about instance types."""

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.instance_types import Architecture, InstanceType
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.lookups import lookup_errors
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


def offered_types(zone: str, options: pulumi.InvokeOptions) -> frozenset[str]:
    filters: list[aws.ec2.GetInstanceTypeOfferingsFilterArgsDict] = [{"name": "location", "values": [zone]}]
    offerings = aws.ec2.get_instance_type_offerings(location_type="availability-zone", filters=filters, opts=options)
    return frozenset(offerings.instance_types)


def look_up_instance_type(name: str, options: pulumi.InvokeOptions) -> InstanceType:
    with lookup_errors():
        found = aws.ec2.get_instance_type(instance_type=name, opts=options)
    gpus = [gpu for gpu in found.gpuses or () if gpu.manufacturer == "NVIDIA" and gpu.count]
    cards = {int(card.index): card.maximum_interfaces for card in found.network_cards or ()}
    arm = any(architecture.startswith("arm64") for architecture in found.supported_architectures)
    return InstanceType(
        name=name,
        vcpus=int(found.default_vcpus),
        memory_mib=int(found.memory_size),
        architecture=Architecture.ARM64 if arm else Architecture.X86_64,
        gpus=int(sum(gpu.count for gpu in gpus)),
        gpu_model=gpus[0].name if gpus else "",
        gpu_memory_mib=int(gpus[0].memory_size) if gpus else 0,
        interfaces=int(cards.get(int(found.default_network_card_index or 0), found.maximum_network_interfaces)),
        addresses_per_interface=int(found.maximum_ipv4_addresses_per_interface),
        spot="spot" in found.supported_usages_classes,
        burstable=bool(found.burstable_performance_supported),
        metal=bool(found.bare_metal),
        xen=found.hypervisor == "xen",
    )
