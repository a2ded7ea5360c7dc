"""What bounds a fleet: the sizes of groups and pools, and how much of a pool may be in one zone or spot pool."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from eks_spot.model.groups import Group, Market
from eks_spot.model.pods import Pod, PodClass
from eks_spot.model.pool_sizes import LIMIT_NAMES
from eks_spot.model.settings import Settings
from eks_spot.scheduling.packing import SLOT_SIZE

# So little is no exposure, and to split it would only buy more nodes. In thousandths of a vCPU's worth.
_HARMLESS = 8000


class Limit(NamedTuple):
    setting: str
    subject: str
    pool: str = ""

    def __str__(self) -> str:
        return f"{self.setting} for {self.subject}"


def size_of_pod(pod: Pod) -> int:
    return 0 if pod.ghost else _size(pod.pod_class)


@lru_cache(maxsize=16384)
def _size(pod: PodClass) -> int:
    return round(max(pod.requests.size, SLOT_SIZE) * 1000)


def size_limit(group: Group) -> Limit:
    return Limit("max_size", group.name)


def pool_limits(group: Group) -> tuple[Limit, ...]:
    """In the order of PoolSize."""
    return tuple(Limit(name, group.kin) for name in LIMIT_NAMES)


def _trial_limit(group: Group) -> Limit:
    return Limit("the one trial node of spot", group.kin if group.market is Market.SPOT else "")


def _amounts_of(group: Group) -> dict[Limit, int]:
    of_pool = {limit: int(each) for limit, each in zip(pool_limits(group), group.node_size, strict=True) if each}
    return {size_limit(group): 1, **of_pool, _trial_limit(group): 1}


def caps_of(group: Group, instance_type: str, zone: str, settings: Settings) -> tuple[Limit, ...]:
    """Those that the pods on such a node count towards, with its pool's settings."""
    caps = [Limit("max_zone_share", zone, group.pool)] if settings.max_zone_share < 1 else []
    if settings.max_spot_pool_share < 1 and group.market is Market.SPOT:
        caps.append(Limit("max_spot_pool_share", f"{instance_type} in {zone}", group.pool))
    return tuple(caps)


class Limits:
    def __init__(
        self,
        groups: Iterable[tuple[Group, Settings]],
        pods: Iterable[tuple[Group, Pod]],
        spot_launches_left: Mapping[str, int],
    ) -> None:
        self.levels = Counter[Limit]()
        self._most: dict[Limit, float] = {}
        self._most_exposed: dict[tuple[str, str], float] = {}
        sizes, pools = defaultdict[str, list[int]](list), defaultdict[str, list[tuple[Group, Settings]]](list)
        amounts: dict[str, dict[Limit, int]] = {}
        for group, pod in pods:
            sizes[group.pool].append(size_of_pod(pod))
        for group, settings in groups:
            pools[group.pool].append((group, settings))
            trial, amounts[group.name] = _trial_limit(group), _amounts_of(group)
            sized = (size_limit(group), *pool_limits(group))
            for limit, most in zip(sized, (group.max_size, *group.pool_limits), strict=True):
                self.levels[limit] += group.desired * amounts[group.name].get(limit, 0)
                self._most[limit] = min(self._most.get(limit, math.inf), most)
            self._most[trial] = spot_launches_left.get(trial.subject, math.inf)
        self._stocks = {
            name: {limit: amount for limit, amount in each.items() if self._most[limit] < math.inf}
            for name, each in amounts.items()
        }
        for pool, members in pools.items():
            whole, largest = sum(sizes[pool]), max(sizes[pool], default=0)
            zones = {zone for group, _ in members for zone in group.zones}
            spot_groups = sum(group.market is Market.SPOT for group, _ in members)
            for setting, choices in (("max_zone_share", len(zones)), ("max_spot_pool_share", spot_groups)):
                share = min(getattr(settings, setting) for _, settings in members)
                # With few places to choose from, an even split is the best that can be done.
                self._most_exposed[setting, pool] = max(_HARMLESS, share * whole, whole / max(choices, 1) + largest)

    def stocks_of(self, group: Group) -> Mapping[Limit, int]:
        """The limits that a node of the group counts towards, and by how much. Its group's size is always one."""
        return self._stocks[group.name]

    def passed_by_launching(self, groups: Iterable[Group]) -> Limit | None:
        """One node from each."""
        changes: dict[Limit, int] = {}
        for group in groups:
            for limit, amount in self._stocks[group.name].items():
                changes[limit] = changes.get(limit, 0) + amount
        return self.passed_by(changes)

    def most(self, limit: Limit) -> float:
        return self._most[limit] if limit in self._most else self._most_exposed[limit.setting, limit.pool]

    def left(self, limit: Limit) -> float:
        return self.most(limit) - self.levels[limit]

    def passed_by(self, changes: Mapping[Limit, int]) -> Limit | None:
        """One that is over already may stay so, but not rise."""
        return next((limit for limit, change in changes.items() if change > max(0, self.left(limit))), None)
