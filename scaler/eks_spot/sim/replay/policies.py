"""What runs the cluster under each policy."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from eks_spot.model.comparison import Policy
from eks_spot.model.groups import Group, Market
from eks_spot.model.settings import Preset, Settings
from eks_spot.model.trace import Conditions
from eks_spot.sim.autoscaler import Autoscaler


class Setup(NamedTuple):
    groups: Sequence[Group]
    autoscaler: Autoscaler
    settings: Settings
    ranks: bool
    """Otherwise there is no scaler, and a termination handler drains the nodes that AWS takes back."""
    moves: bool


def set_up(policy: Policy, conditions: Conditions, settings_of: Callable[[Preset], Settings]) -> Setup:
    groups = [replace(group, instances=(), desired=group.min_size, failure=None) for group in conditions.groups]
    autoscaler = Autoscaler(delay_after_add_seconds=600, quirks=random.Random(conditions.seed))
    autoscaler.drains_up_to = 0.5
    if policy.name in Preset.__members__:
        autoscaler.drains = False
        return Setup(groups, autoscaler, settings_of(Preset(policy)), ranks=True, moves=True)
    if policy is Policy.RANKED:
        return Setup(groups, autoscaler, settings_of(Preset.BALANCED), ranks=True, moves=False)
    autoscaler.new_pod_delay_seconds, autoscaler.balances = 0, True
    if policy is Policy.ON_DEMAND:
        groups = [replace(group, market=Market.ON_DEMAND, launches_cheapest=True) for group in groups]
    return Setup(groups, autoscaler, terms_of(settings_of), ranks=False, moves=False)


def terms_of(settings_of: Callable[[Preset], Settings]) -> Settings:
    """What the user pays beside list prices, which is the same with the scaler and without."""
    given = settings_of(Preset.BALANCED)
    return Settings(on_demand_discount=given.on_demand_discount, node_usd_per_hour=given.node_usd_per_hour)
