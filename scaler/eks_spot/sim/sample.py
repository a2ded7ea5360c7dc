"""A made-up day of a shop, and made-up prices, for the demo."""

import math
import random
from collections.abc import Iterator, Sequence

from eks_spot.catalog.instance_types import known_types
from eks_spot.model.groups import Group, Market
from eks_spot.model.resources import GIB, Resources
from eks_spot.model.trace import PodKind, TracePod
from eks_spot.price_file import PriceRow

_HOUR = 3600
_SECONDS = 24 * _HOUR
_START = 1_767_571_200
"""A Monday, at midnight."""
# Name, millicores, GiB, replicas at night and at the peak, and the hour of that peak
_SERVICES = (
    ("web", 500, 1, 8, 36, 14),
    ("api", 1000, 3, 6, 20, 15),
    ("search", 2000, 6, 2, 6, 13),
    ("checkout", 750, 2, 3, 10, 19),
    ("worker", 1500, 2, 2, 8, 21),
    ("cache", 250, 6, 4, 4, 0),
    ("catalog", 500, 4, 3, 3, 0),
)


def sample_trace() -> list[TracePod]:
    """Services that follow the hours of the day, and a batch of Jobs at night."""
    draw = random.Random(0)
    pods = [pod for service in _SERVICES for pod in _replicas(*service)]
    for start in (draw.randrange(_HOUR, 2 * _HOUR) for _ in range(6)):
        end = start + draw.randrange(_HOUR, 3 * _HOUR)
        pods.append(TracePod("report", PodKind.JOB, start, end, Resources(2000, 4 * GIB, pods=1)))
    return sorted(pods, key=lambda pod: pod.start)


def _replicas(name: str, millicores: int, gib: int, least: int, most: int, peak: int) -> Iterator[TracePod]:
    def wanted(now: int) -> int:
        load = ((1 + math.cos((now / _HOUR - peak) * math.pi / 12)) / 2) ** 2
        return round(least + (most - least) * load)

    steps = [(now, wanted(now)) for now in range(0, _SECONDS, 2 * _HOUR)]
    return scaled_service(name, Resources(millicores, gib * GIB, pods=1), steps, _SECONDS)


def scaled_service(name: str, requests: Resources, steps: Sequence[tuple[int, int]], end: int) -> Iterator[TracePod]:
    """Each step is a time, and the replicas from then on. The newest go first."""
    starts: list[int] = []
    for at, wanted in [*steps, (end, 0)]:
        starts += [at] * (wanted - len(starts))
        while len(starts) > wanted:
            yield TracePod(name, PodKind.SERVICE, starts.pop(), at, requests)


def sample_prices(groups: Sequence[Group]) -> list[PriceRow]:
    """On-demand by size, near AWS's list prices; spot at 30 to 50% of that."""
    draw, rows = random.Random(0), []
    zones = sorted({zone for group in groups for zone in group.zones})
    for name in sorted({name for group in groups for name in group.types}):
        known = known_types()[name]
        price = (0.035 * known.vcpus + 0.0035 * known.memory_mib / 1024) * draw.uniform(0.95, 1.3)
        rows.append(PriceRow(_START, Market.ON_DEMAND, name, "", price))
        rows += [PriceRow(_START, Market.SPOT, name, zone, price * draw.uniform(0.3, 0.5)) for zone in zones]
    return rows
