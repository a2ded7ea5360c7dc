"""What the risk of an interruption adds to a spot price, when prices are compared. Nobody pays these factors."""

from collections.abc import Sequence
from statistics import fmean

from eks_spot.model.groups import Group, Market
from eks_spot.model.prices import SpotPool
from eks_spot.model.settings import Settings
from eks_spot.model.snapshot import Snapshot

# One reclaim can take all of a spot pool's nodes at once, which says little more than a few would.
_MOST_INTERRUPTIONS = 10
_ENOUGH_TYPES = 5


def weight_of_node(snapshot: Snapshot, settings: Settings, instance_id: str) -> float:
    if not (member := snapshot.members.get(instance_id)):
        return 1.0
    return _weight(snapshot, settings, member.group, [(member.instance.type, member.instance.zone)])


def weight_of_launch(snapshot: Snapshot, settings: Settings, group: Group) -> float:
    return _weight(snapshot, settings, group, _likely_pools(snapshot, group))


def spot_pool_of_launch(snapshot: Snapshot, group: Group) -> SpotPool | None:
    """The likeliest, and the latest among equals. None if the group is not spot, or has no price."""
    pools = _likely_pools(snapshot, group) if group.market is Market.SPOT else []
    return max(reversed(pools), key=pools.count, default=None)


def _likely_pools(snapshot: Snapshot, group: Group) -> list[SpotPool]:
    return [pool for _, pool in snapshot.prices.likely_launches(group, snapshot.state.recent_types(group.name))]


def _weight(snapshot: Snapshot, settings: Settings, group: Group, pools: Sequence[SpotPool]) -> float:
    if group.market is not Market.SPOT:
        return 1.0
    interruptions = fmean([min(snapshot.recent_interruptions[pool], _MOST_INTERRUPTIONS) for pool in pools] or [0])
    narrowness = min(1, max(0, _ENOUGH_TYPES - len(set(group.types))) / (_ENOUGH_TYPES - 1))
    return 1 + settings.interruption_premium * interruptions + settings.few_types_premium * narrowness
