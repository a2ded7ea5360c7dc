"""The caps on one zone and one spot pool, and workloads that span zones."""

from dataclasses import replace

import pytest

from eks_spot.model import keys
from eks_spot.planner import Reason
from tests.builders import EAGER, files, group, node, pods
from tests.scaler.plan_check import checked_plan, exchanges

ZONE_CAP, POOL_CAP = replace(EAGER, max_zone_share=0.6), replace(EAGER, max_spot_pool_share=0.4)
TWO_ZONES = replace(EAGER, keep_two_zones=True)


def of(name, price, zone="a", **rest):
    return group(name, "4", price, zone=f"us-east-1{zone}", tags={keys.POOL_TAG: "apps"}, **rest)


def full(count, of_group):
    names = (f"{of_group['name']}-{number}" for number in range(count))
    return [node(name, of_group, pods(4, name, "1")) for name in names]


def test_pods_go_to_the_cheap_zone_up_to_its_share():
    cluster = files(*full(5, of("b", 0.1, "b")), *full(5, of("c", 0.1, "c")), groups=[of("cheap", 0.05)])
    assert checked_plan(cluster, EAGER).cost_after == pytest.approx(0.5)
    result = checked_plan(cluster, ZONE_CAP)
    assert result.cost_after == pytest.approx(6 * 0.05 + 4 * 0.1)
    assert [kept.reason for kept in result.kept] == [Reason.EXPOSURE] * 4
    assert all("max_zone_share for us-east-1a" in kept.detail for kept in result.kept)


def test_pods_go_to_the_cheap_spot_pool_up_to_its_share_and_then_to_the_next():
    groups = [of("first", 0.04), of("second", 0.05), of("third", 0.06)]
    result = checked_plan(files(*full(10, of("steady", 0.2, market="on-demand")), groups=groups), POOL_CAP)
    assert result.cost_after == pytest.approx(4 * 0.04 + 4 * 0.05 + 2 * 0.06)


def test_a_node_that_a_spot_pools_cap_keeps_names_that_pool():
    nodes = [*full(4, of("cheap", 0.04)), *full(3, of("b", 0.1)), *full(3, of("c", 0.1))]
    result = checked_plan(files(*nodes, groups=[]), POOL_CAP)
    kept = [each for each in result.kept if not each.node.startswith("cheap")]
    assert [each.reason for each in kept] == [Reason.EXPOSURE] * 6
    assert all("max_spot_pool_share for cheap.type in us-east-1a" in each.detail for each in kept)


def test_two_groups_of_one_type_and_zone_are_one_spot_pool():
    twins = [of(name, {"shared": 0.04}) for name in ("one", "other")]
    result = checked_plan(files(*full(5, of("b", 0.1)), *full(5, of("c", 0.1)), groups=twins), POOL_CAP)
    assert result.cost_after == pytest.approx(4 * 0.04 + 6 * 0.1)


def test_on_demand_nodes_are_in_no_spot_pool():
    groups = [of("steady", 0.05, market="on-demand"), of("b", 0.1), of("c", 0.1)]
    assert checked_plan(files(*full(10, of("dear", 0.2)), groups=groups), POOL_CAP).cost_after == pytest.approx(0.5)


def test_a_zone_that_is_over_its_share_may_get_cheaper_nodes_but_no_more_pods():
    nodes = [*full(8, of("dear", 0.1)), *full(1, of("b", 0.2, "b", MaxSize=1)), *full(1, of("c", 0.2, "c", MaxSize=1))]
    result = checked_plan(files(*nodes, groups=[of("cheap", 0.05)]), ZONE_CAP)
    assert result.cost_after == pytest.approx(8 * 0.05 + 2 * 0.2)


def test_a_spot_pool_that_is_over_its_share_may_be_packed_tighter():
    only = of("only", 0.05)
    nodes = [node(name, only, pods(2, name, "1")) for name in "abcdefgh"]
    result = checked_plan(files(*nodes, groups=[of("b", 0.3), of("c", 0.3)]), POOL_CAP)
    assert result.cost_after == pytest.approx(4 * 0.05)


def test_a_pool_of_one_zone_and_one_group_is_not_held_by_caps_that_it_cannot_meet():
    cluster = files(*full(6, of("steady", 0.2, market="on-demand")), groups=[of("spot", 0.05)])
    assert checked_plan(cluster, replace(ZONE_CAP, max_spot_pool_share=0.4)).cost_after == pytest.approx(0.3)


def test_a_workload_in_two_zones_is_not_gathered_in_one():
    cluster = files(node("a", of("a", 0.05), pods(1)), node("b", of("b", 0.06, "b"), pods(1)), groups=[])
    assert exchanges(checked_plan(cluster, EAGER)) == [(["b"], [])]
    result = checked_plan(cluster, TWO_ZONES)
    assert [kept.reason for kept in result.kept] == [Reason.EXPOSURE] * 2
    assert all("shop/web" in kept.detail and "one zone" in kept.detail for kept in result.kept)


def test_a_workload_in_three_zones_may_leave_the_dearest():
    nodes = [node(zone, of(zone, price, zone), pods(1)) for zone, price in zip("abc", (0.05, 0.06, 0.07), strict=True)]
    assert exchanges(checked_plan(files(*nodes, groups=[]), TWO_ZONES)) == [(["c"], [])]


def test_its_second_zone_may_change():
    nodes = [node("a", of("a", 0.05), pods(1)), node("b", of("b", 0.2, "b"), pods(1))]
    assert exchanges(checked_plan(files(*nodes, groups=[of("c", 0.06, "c")]), TWO_ZONES)) == [(["b"], ["c"])]


def test_a_workload_in_one_zone_need_not_spread():
    cluster = files(node("a", of("dear", 0.1), pods(2)), groups=[of("a", 0.06), of("b", 0.05, "b")])
    assert exchanges(checked_plan(cluster, TWO_ZONES)) == [(["a"], ["b"])]
