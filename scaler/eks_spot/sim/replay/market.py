"""EC2 during a replay: its prices, the type that a launch gets, and its shortages and interruptions."""

import math
import random
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import groupby

from eks_spot.model.groups import Group, Instance
from eks_spot.model.groups import Market as Kind
from eks_spot.model.prices import HOURS_A_MONTH, Prices
from eks_spot.model.trace import Availability, Conditions
from eks_spot.sim.world import World

# price-capacity-optimized takes the cheapest of the pools that have much to spare. AWS publishes no figures on those.
_DEEP_SHARE = 1 / 3
_DEPTH_SECONDS = 6 * 3600


class Market:
    def __init__(self, world: World, conditions: Conditions, on_notice: Callable[[str], None]) -> None:
        """`on_notice` is told the id of each instance that is about to be taken."""
        self.interrupted: set[str] = set()
        self._world, self._conditions, self._on_notice = world, conditions, on_notice
        self._draw = random.Random(f"interruptions {conditions.seed}")
        trouble, after = conditions.trouble, world.clock.after
        self._strikes_at = conditions.seconds / 2 if trouble.at_seconds is None else trouble.at_seconds
        world.cloud.choose_type = self._launched_type
        for at, prices in conditions.prices[1:]:
            after(max(0, at - conditions.start), partial(self._set_prices, prices))
        if trouble.interrupted_share:
            after(self._strikes_at, self._strike)
        for zone, availability in trouble.availability.items():
            for at in _outages(availability, conditions.seconds):
                after(at, partial(self._empty, zone))
        if trouble.monthly_share:
            self._await_next_hour()

    def _set_prices(self, prices: Prices) -> None:
        self._world.prices = prices

    def _launched_type(self, group: Group) -> str | None:
        world, zone = self._world, group.zones[0]
        seconds = world.clock.now - self._conditions.start
        if group.market is Kind.SPOT and self._is_short(zone, seconds):
            return None
        priced = sorted(
            (price, name) for name in group.types if (price := world.prices.of_type(name, zone, group.market))
        )
        if group.market is Kind.SPOT and not group.launches_cheapest:
            spell, seed = int(seconds // _DEPTH_SECONDS), self._conditions.seed
            depths = {name: _depth(seed, name, zone, spell) for _, name in priced}
            enough = min(1 - _DEEP_SHARE, max(depths.values(), default=0))
            priced = [(price, name) for price, name in priced if depths[name] >= enough]
        return priced[0][1] if priced else None

    def _is_short(self, zone: str, seconds: float) -> bool:
        trouble = self._conditions.trouble
        if 0 <= seconds - self._strikes_at < trouble.no_spot_seconds:
            return True
        known = trouble.availability.get(zone)
        return known is not None and not known.steps[int(seconds // known.step_seconds) % len(known.steps)]

    def _strike(self) -> None:
        running = list(self._spot_instances())
        for instance in self._draw.sample(
            running, math.ceil(len(running) * self._conditions.trouble.interrupted_share)
        ):
            self._interrupt(instance.id)

    def _empty(self, zone: str) -> None:
        for instance in list(self._spot_instances()):
            if instance.zone == zone:
                self._interrupt(instance.id)

    def _await_next_hour(self) -> None:
        for instance in self._spot_instances():
            if self._draw.random() < self._conditions.trouble.monthly_share / HOURS_A_MONTH:
                self._world.clock.after(self._draw.uniform(0, 3600), partial(self._interrupt, instance.id))
        self._world.clock.after(3600, self._await_next_hour)

    def _interrupt(self, instance_id: str) -> None:
        if any(each.id == instance_id for each in self._spot_instances()):
            self.interrupted.add(instance_id)
            self._world.cloud.interrupt(instance_id)
            self._on_notice(instance_id)

    def _spot_instances(self) -> Iterator[Instance]:
        """Less those that have had their notice."""
        groups = (group for group in self._world.cloud.groups.values() if group.market is Kind.SPOT)
        return (each for group in groups for each in group.members if each.id not in self.interrupted)


@lru_cache(maxsize=4096)
def _depth(seed: int, instance_type: str, zone: str, spell: int) -> float:
    """The same under every policy, whatever it has launched before."""
    return random.Random(f"{seed} {instance_type} {zone} {spell}").random()


def _outages(availability: Availability, seconds: float) -> Iterator[float]:
    """When each begins."""
    step, steps = availability
    for available, run in groupby(range(math.ceil(seconds / step)), lambda number: steps[number % len(steps)]):
        if not available:
            yield next(run) * step
