"""What instances cost, in dollars an hour."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median

from msgspec import Struct

from eks_spot.model.groups import Group, Instance, Market

HOURS_A_MONTH = 730


class Prices(Struct, frozen=True):
    spot: Mapping[tuple[str, str], float] = {}
    """By instance type and zone."""
    on_demand: Mapping[str, float] = {}

    def of_type(self, instance_type: str, zone: str, market: Market | None) -> float | None:
        if market is None:
            return None
        return self.spot.get((instance_type, zone)) if market is Market.SPOT else self.on_demand.get(instance_type)

    def of_instance(self, instance: Instance, group: Group) -> float | None:
        return self.of_type(instance.type, instance.zone, group.market)

    def of_launch(self, group: Group, recent_types: Sequence[str] = ()) -> float | None:
        """What the group's next instance is expected to cost. AWS picks the type, and seldom the cheapest."""

        def known(types: Sequence[str]) -> list[float]:
            prices = (self.of_type(name, zone, group.market) for name in types for zone in group.zones)
            return [price for price in prices if price is not None]

        if not (members := known(group.types)):
            return None
        if group.launches_cheapest:
            return min(members)
        recent = known([name for name in recent_types if name in group.types])
        return fmean(recent) if recent else median(members)
