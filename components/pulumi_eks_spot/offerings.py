"""The zones and instance types that AWS offers an account."""

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.instance_types import Architecture, InstanceType
from pulumi_eks_spot.lookups import lookup_errors


def zone_ids(options: pulumi.InvokeOptions) -> dict[str, str]:
    # Not filtered by state: a zone that is impaired during an update must not drop out of the cluster.
    filters: list[aws.GetAvailabilityZonesFilterArgsDict] = [{"name": "zone-type", "values": ["availability-zone"]}]
    found = aws.get_availability_zones(filters=filters, opts=options)
    return dict(zip(found.names, found.zone_ids, strict=True))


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
