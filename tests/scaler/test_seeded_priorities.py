"""The order of an autoscaler that does not know its pools: spot first, by the groups' names."""

import re
from itertools import product

import pytest

from eks_spot.catalog.instance_types import known_types
from eks_spot.catalog.pool_layout import PlannedGroup, real_group_name
from eks_spot.catalog.shape import Shape
from eks_spot.manifests import static_priorities
from eks_spot.model.groups import Market
from eks_spot.model.tiers import Tiers

ZONES = ("us-east-1a", "us-gov-west-1b", "us-west-2-lax-1a", "ap-southeast-10c")


@pytest.mark.parametrize("pool", ["general", "spot", "on-demand", "batch-spot-8x32", "ml-spot-4x16-1gpu-gen-2"])
def test_every_spot_group_comes_before_every_on_demand_one_whoever_names_them(pool):
    tiers = Tiers.parse(static_priorities([], Tiers()))
    shapes = {shape.name: shape for shape in (Shape.of([each]) for each in known_types().values())}
    assert {"2x0.5", "2x0.5-arm64", "4x8-arm64-1gpu", "48x192-4gpu"} <= shapes.keys()
    levels = {market: set() for market in Market}
    for market, shape, zone in product(Market, shapes.values(), ZONES):
        name = PlannedGroup(pool=pool, market=market, shape=shape, zone=zone, types=()).name
        by_eksctl = f"eksctl-prod-nodegroup-{re.sub('[._]', '-', name)}-NodeGroup-1A2B3C"
        levels[market] |= {tiers.priority_of(each) for each in (real_group_name(name, "prod"), by_eksctl)}
    assert levels == {Market.SPOT: {20}, Market.ON_DEMAND: {10}}
