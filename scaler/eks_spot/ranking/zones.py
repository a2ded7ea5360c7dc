"""Which zones hold too much of a pool to be given more."""

from collections import defaultdict
from collections.abc import Sequence

from eks_spot.model.groups import Group
from eks_spot.model.settings import Settings

# In vCPUs' worth, as for moves. So little is no exposure.
_HARMLESS = 8
# Of the pool. Zones that differ by less are level, and nothing is gained by choosing the dearer.
_LEVEL = 0.05


def crowded_zones(pool: Sequence[Group], coming: float, settings: Settings) -> dict[str, float]:
    """Those that would pass `max_zone_share` if they got what is coming, each with the share that it has now.

    It weighs the nodes asked for, not their pods: those that boot count too, and no pod need be looked at.
    """
    most = min(settings.with_pool_if_readable(group.settings).max_zone_share for group in pool)
    held, largest = defaultdict[str, float](float), 0.0
    for group in pool:
        size = group.template.allocatable.size if group.template else 0
        largest = max(largest, size if group.desired else 0)
        for zone in group.zones:
            held[zone] += size * group.desired / len(group.zones)
    if most >= 1 or not (now := sum(held.values())):
        return {}
    whole = now + coming
    # With few zones or few nodes, an even split is the best that can be done.
    limit = max(_HARMLESS, most * whole, whole / len(held) + largest)
    level = min(held.values()) + _LEVEL * whole
    return {zone: size / now for zone, size in held.items() if size + coming > limit and size > level}
