"""What instances cost, in dollars an hour."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from eks_spot.model.groups import Group, Instance, Market

HOURS_A_MONTH = 730

SpotPool = tuple[str, str]
"""An instance type and a zone."""


class Prices(Struct, frozen=True, dict=True):
    spot: Mapping[SpotPool, float] = {}
    on_demand: Mapping[str, float] = {}
    spot_as_of: float | None = None
    """When they were last read from AWS, or the time of a file's newest row. It stays once they are dropped."""
    on_demand_as_of: float | None = None
    complete: frozenset[Market] = frozenset()
    """The markets read from AWS, where a type with no price is not offered. A file may just lack it."""

    def of_type(self, instance_type: str, zone: str, market: Market | None) -> float | None:
        if market is None:
            return None
        return self.spot.get((instance_type, zone)) if market is Market.SPOT else self.on_demand.get(instance_type)

    def of_instance(self, instance: Instance, group: Group) -> float | None:
        return self.of_type(instance.type, instance.zone, group.market)

    def of_launch(self, group: Group, recent_types: Sequence[str] = ()) -> float | None:
        """What the group's next instance is expected to cost."""
        likely = self.likely_launches(group, recent_types)
        return fmean(price for price, _ in likely) if likely else None

    def likely_launches(self, group: Group, recent_types: Sequence[str] = ()) -> Sequence[tuple[float, SpotPool]]:
        """Each as likely as the next, with its price. AWS picks the type, and seldom the cheapest."""
        asked = group.types, group.zones, group.market, group.launches_cheapest, tuple(recent_types)
        if (found := self._likely.get(asked)) is None:
            found = self._likely[asked] = self._work_out_launches(group, recent_types)
        return found

    @cached_property
    def _likely(self) -> dict[object, Sequence[tuple[float, SpotPool]]]:
        return {}

    def _work_out_launches(self, group: Group, recent_types: Sequence[str]) -> list[tuple[float, SpotPool]]:
        def known(types: Sequence[str]) -> list[tuple[float, SpotPool]]:
            pools = ((name, zone) for name in types for zone in group.zones)
            return [(price, pool) for pool in pools if (price := self.of_type(*pool, group.market)) is not None]

        members = sorted(known(group.types))
        if group.launches_cheapest:
            return members[:1]
        median = members[(len(members) - 1) // 2 : len(members) // 2 + 1]
        recent = [name for name in recent_types if name in group.types]
        if (launched := known(recent)) and self._speak_for(recent, group):
            return launched
        return median if self._speak_for(group.types, group) else []

    def _speak_for(self, types: Sequence[str], group: Group) -> bool:
        """Whether most of these types have a price, leaving out those that the group's zones do not offer."""
        if group.market in self.complete:
            return True
        priced = [name for name in types if any(self.of_type(name, zone, group.market) for zone in group.zones)]
        if 2 * len(priced) > len(types):
            return True
        # A type that is priced in other zones only is taken not to be offered in this one.
        listed = {name for name, _ in self.spot} if group.market is Market.SPOT else self.on_demand
        return len(priced) > sum(name not in listed for name in types)


class Terms(NamedTuple):
    """How what is paid for a group's node differs from its list price."""

    discount: float = 0
    usd_per_hour: float = 0

    def applied_to(self, price: float | None) -> float | None:
        return None if price is None else price * (1 - self.discount) + self.usd_per_hour
