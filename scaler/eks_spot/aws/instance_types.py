"""DescribeInstanceTypes."""

from collections.abc import Mapping
from typing import Any

from eks_spot.aws.session import READING, Session, aws_errors, new_session
from eks_spot.catalog.instance_types import Architecture, InstanceType
from eks_spot.model.errors import Unavailable


def describe_instance_types(*names: str, session: Session | None = None) -> list[InstanceType]:
    """With no names, every type of the region."""
    only: dict[str, Any] = {"InstanceTypes": list(names)} if names else {}
    with aws_errors():
        ec2 = (session or new_session()).client("ec2", config=READING)
        pages = ec2.get_paginator("describe_instance_types").paginate(**only)
        return [_instance_type(entry) for page in pages for entry in page.get("InstanceTypes", [])]


def look_up_instance_type(name: str, session: Session | None = None) -> InstanceType:
    for found in describe_instance_types(name, session=session):
        return found
    raise Unavailable("no such type in this region")


def _instance_type(entry: Mapping[str, Any]) -> InstanceType:
    network = entry["NetworkInfo"]
    cards = {card["NetworkCardIndex"]: card["MaximumNetworkInterfaces"] for card in network.get("NetworkCards", [])}
    gpus = [gpu for gpu in entry.get("GpuInfo", {}).get("Gpus", []) if gpu["Manufacturer"] == "NVIDIA" and gpu["Count"]]
    arm = any(name.startswith("arm64") for name in entry["ProcessorInfo"]["SupportedArchitectures"])
    return InstanceType(
        name=entry["InstanceType"],
        vcpus=entry["VCpuInfo"]["DefaultVCpus"],
        memory_mib=entry["MemoryInfo"]["SizeInMiB"],
        architecture=Architecture.ARM64 if arm else Architecture.X86_64,
        gpus=sum(gpu["Count"] for gpu in gpus),
        gpu_model=gpus[0]["Name"] if gpus else "",
        gpu_memory_mib=gpus[0]["MemoryInfo"]["SizeInMiB"] if gpus else 0,
        interfaces=cards.get(network.get("DefaultNetworkCardIndex", 0), network["MaximumNetworkInterfaces"]),
        addresses_per_interface=network["Ipv4AddressesPerInterface"],
        spot="spot" in entry.get("SupportedUsageClasses", []),
        burstable=entry.get("BurstablePerformanceSupported", False),
        metal=entry.get("BareMetal", False),
        xen=entry.get("Hypervisor") == "xen",
    )
