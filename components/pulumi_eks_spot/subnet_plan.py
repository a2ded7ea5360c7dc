"""Which zones a cluster uses, and each one's address ranges."""

import re
from collections.abc import Mapping, Sequence
from ipaddress import IPv4Network

from eks_spot.catalog.pool_layout import DEFAULT_ZONE_COUNT
from eks_spot.model.errors import BadInput, listed

DEFAULT_VPC_CIDR = "10.0.0.0/16"
_LETTERS = "abcdefg"
_WITHOUT_EKS = {"use1-az3", "usw1-az2", "cac1-az3"}


def parse_vpc_cidr(text: str) -> IPv4Network:
    try:
        network = IPv4Network(str(text).strip())
    except ValueError:
        network = None
    if network is None or not 16 <= network.prefixlen <= 20:
        raise BadInput(f"vpc_cidr is {text!r}; give an IPv4 network from /16 to /20, such as 10.0.0.0/16")
    return network


def choose_zones(field: str, asked: Sequence[str], zone_ids: Mapping[str, str]) -> list[str]:
    """By default the first three by name. A zone that AWS adds gets a later letter, so the choice stays put."""
    usable = sorted(
        zone for zone, zone_id in zone_ids.items() if zone_id not in _WITHOUT_EKS and re.search(r"\d[a-g]$", zone)
    )
    if unusable := [zone for zone in asked if zone not in usable]:
        raise BadInput(f"{field} has the zone {unusable[0]!r}; in this account and region EKS can use {listed(usable)}")
    zones = sorted(asked) or usable[:DEFAULT_ZONE_COUNT]
    if len(zones) < 2:
        raise BadInput(f"{field} has only the zones {zones}; EKS needs at least two")
    return zones


def private_range(zone: str, vpc: IPv4Network) -> str:
    """It follows from the zone's letter, not from its place in a list."""
    return str(_eighths(vpc)[_LETTERS.index(zone[-1])])


def public_range(zone: str, vpc: IPv4Network) -> str:
    return private_range(zone, _eighths(vpc)[-1])


def _eighths(network: IPv4Network) -> list[IPv4Network]:
    return list(network.subnets(prefixlen_diff=3))
