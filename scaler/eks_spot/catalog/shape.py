"""A set of instance types that the scheduler cannot tell apart, and what a node of it offers to pods."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from eks_spot.catalog.instance_types import Architecture, InstanceType
from eks_spot.model.resources import GIB, MIB, Resources

MEMORY_TOLERANCE = 0.05
"""A shape's types have at most this much more memory than its smallest."""
DEFAULT_DISK_GIB = 80
LEAST_DISK_GIB, MOST_DISK_GIB = 20, 16_384
LEAST_PODS, MOST_PODS = 8, 250

# The kernel sees less memory than EC2 advertises: up to 6.7% on small machines, and about 3% on large ones and on Xen.
_MOST_MEMORY_OVERHEAD, _LARGE_MEMORY_OVERHEAD = 0.075, 0.05
_NITRO_OVERHEAD_MIB, _XEN_OVERHEAD_MIB, _GRAVITON_OVERHEAD_MIB = 512, 128, 64
_EVICTION_MEMORY_MIB = 100
_EVICTION_DISK_SHARE = 0.1
_BOOT_AND_FILE_SYSTEM_SHARE = 0.01


@dataclass(frozen=True, slots=True)
class Shape:
    types: tuple[InstanceType, ...]

    @staticmethod
    def of(types: Iterable[InstanceType]) -> "Shape":
        # The autoscaler disables an empty group whose first type it does not know, so the oldest leads.
        return Shape(tuple(sorted(set(types), key=lambda member: (member.generation, member.name))))

    @property
    def type_names(self) -> list[str]:
        return [member.name for member in self.types]

    @property
    def vcpus(self) -> int:
        return self.types[0].vcpus

    @property
    def gpus(self) -> int:
        return self.types[0].gpus

    @property
    def architecture(self) -> Architecture:
        return self.types[0].architecture

    @property
    def memory_mib(self) -> int:
        return min(member.memory_mib for member in self.types)

    @property
    def name(self) -> str:
        """Such as 4x16, 4x16-arm64 or 48x192-4gpu. Resources are named after it."""
        arm = "-arm64" if self.architecture is Architecture.ARM64 else ""
        _, memory_mib = min((member.edition, member.memory_mib) for member in self.types)
        # 30.5 GiB counts as 32, so that a group keeps its name when an older type joins it.
        nominal = 2 ** math.ceil(math.log2(memory_mib))
        memory_mib = nominal if nominal <= memory_mib * (1 + MEMORY_TOLERANCE) else memory_mib
        return f"{self.vcpus}x{memory_mib / 1024:g}{arm}" + (f"-{self.gpus}gpu" if self.gpus else "")

    @property
    def addressable_pods(self) -> int:
        """What every member has addresses for, even without prefix delegation."""
        return min(member.interfaces * (member.addresses_per_interface - 1) + 2 for member in self.types)

    @property
    def default_max_pods(self) -> int:
        """Up to AWS's advised limit."""
        return min(self.addressable_pods, MOST_PODS if self.vcpus > 30 else 110)

    @property
    def most_pods(self) -> int:
        """What every member has addresses for with prefix delegation, which needs Nitro."""
        return min(
            member.interfaces * (member.addresses_per_interface - 1) * (1 if member.xen else 16) + 2
            for member in self.types
        )

    def kube_reserved(self, max_pods: int | None = None) -> Resources:
        """EKS's own formula. Left to itself, a node applies it to its own type's pod limit, and members differ."""
        cores = self.vcpus
        cpu = 60 + 10 * min(cores - 1, 1) + 5 * min(max(cores - 2, 0), 2) + 10 * max(cores - 4, 0) // 4
        return Resources(cpu=cpu, memory=(11 * (max_pods or self.default_max_pods) + 255) * MIB, storage=GIB)

    def allocatable(self, disk_gib: int = DEFAULT_DISK_GIB, max_pods: int | None = None) -> Resources:
        """Exact for CPU, GPUs and pods. For memory and storage, a floor that every machine reaches."""
        before_reservation = Resources(
            cpu=self.vcpus * 1000,
            memory=(min(map(_least_memory_seen_mib, self.types)) - _EVICTION_MEMORY_MIB) * MIB,
            storage=int(disk_gib * 1024 * (1 - _BOOT_AND_FILE_SYSTEM_SHARE) * (1 - _EVICTION_DISK_SHARE)) * MIB,
            gpus=self.gpus,
            pods=max_pods or self.default_max_pods,
        )
        return before_reservation.minus(self.kube_reserved(max_pods))


def _least_memory_seen_mib(member: InstanceType) -> int:
    memory = member.memory_mib - (_GRAVITON_OVERHEAD_MIB if member.architecture is Architecture.ARM64 else 0)
    fixed = _XEN_OVERHEAD_MIB if member.xen else _NITRO_OVERHEAD_MIB
    return int(max(memory * (1 - _MOST_MEMORY_OVERHEAD), memory * (1 - _LARGE_MEMORY_OVERHEAD) - fixed))
