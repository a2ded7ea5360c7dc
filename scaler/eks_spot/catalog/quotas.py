"""EC2's quotas on vCPUs. An account has one for each market and class of instance, in each region."""

import re
from typing import NamedTuple

from eks_spot.model.groups import Group, Market


class VcpuQuota(NamedTuple):
    name: str
    code: str

    def __str__(self) -> str:
        return f'"{self.name}" ({self.code})'


_STANDARD = "Standard (A, C, D, H, I, M, R, T, Z)"
# The first whose pattern matches the start of a type's name holds.
_CLASSES = {
    Market.SPOT: (
        (r"dl\d", "DL", "L-85EED4F7"),
        (r"inf\d", "Inf", "L-B5D1601B"),
        (r"trn\d", "Trn", "L-6B0D517C"),
        (r"f\d", "F", "L-88CF9481"),
        (r"(g|gr|vt)\d", "G and VT", "L-3819A6DF"),
        (r"p[234]", "P4, P3 and P2", "L-7212CCBC"),
        (r"p\d", "P5", "L-C4BD4855"),
        (r"x\d", "X", "L-E3A00192"),
        (r"", _STANDARD, "L-34B43A08"),
    ),
    Market.ON_DEMAND: (
        (r"dl\d", "DL", "L-6E869C2A"),
        (r"inf\d", "Inf", "L-1945791B"),
        (r"trn\d", "Trn", "L-2C3B7624"),
        (r"f\d", "F", "L-74FC7D96"),
        (r"(g|gr|vt)\d", "G and VT", "L-DB2E81BA"),
        (r"p\d", "P", "L-417A185B"),
        (r"x\d", "X", "L-7295265B"),
        (r"hpc\d", "HPC", "L-F7808C92"),
        (r"u[-\d]", "High Memory", "L-43DA4232"),
        (r"", _STANDARD, "L-1216C47A"),
    ),
}
_NAMES = {Market.SPOT: "All {} Spot Instance Requests", Market.ON_DEMAND: "Running On-Demand {} instances"}
# A failed launch's message may lack its error code.
_EXCEEDED = re.compile(r"MaxSpotInstanceCountExceeded|Max spot instance count exceeded|VcpuLimit|vCPU limit", re.I)


def is_quota_error(message: str) -> bool:
    return bool(_EXCEEDED.search(message))


def quotas_of(group: Group) -> frozenset[VcpuQuota]:
    """None are known if its market or its types are not."""
    return frozenset(_quota(name, group.market) for name in group.types if group.market)


def _quota(instance_type: str, market: Market) -> VcpuQuota:
    name, code = next((name, code) for pattern, name, code in _CLASSES[market] if re.match(pattern, instance_type))
    return VcpuQuota(_NAMES[market].format(name), code)
