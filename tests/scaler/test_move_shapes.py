"""Which nodes a move may exchange for which, and the limits of groups and pools on the way."""

from collections import Counter

import pytest

from eks_spot.model import keys
from eks_spot.planner import Reason
from tests.builders import BALANCED, BIG, EAGER, MEDIUM, SMALL, files, group, node, pods
from tests.scaler.plan_check import checked_plan, exchanges

ON_GPUS = {"taints": {keys.GPU: "true:NoSchedule"}}
ONE_GPU = group("one-gpu", "3920m", 0.2, gpus=1, **ON_GPUS)
FOUR_GPUS = group("four-gpus", "47", 1.5, memory="180Gi", gpus=4, **ON_GPUS)


def in_pool(most):
    return {"tags": {keys.POOL_TAG: "apps", "eks-spot/pool-max-nodes": str(most)}}


def launches(result):
    return Counter(new.group for move in result.moves for new in move.launch)


def test_one_node_is_split_into_unlike_ones():
    dear = group("dear", "7910m", 0.3)
    result = checked_plan(files(node("a", dear, pods(3, cpu="1800m"))), EAGER)
    assert exchanges(result) == [(["a"], ["medium", "small"])]


def test_three_nodes_become_two_where_no_one_or_two_of_them_would_pay():
    old, new = group("old", "4", 0.1), group("new", "6", 0.14)
    cluster = files(*(node(name, old, pods(2, name, "2")) for name in "abc"), groups=[new])
    assert exchanges(checked_plan(cluster, EAGER)) == [(["a", "b", "c"], ["new", "new"])]


@pytest.mark.parametrize("settings", [EAGER, BALANCED], ids=["eager", "balanced"])
def test_a_single_cheaper_type_is_enough_for_spot_to_spot(settings):
    cluster = files(node("a", group("dear", "3920m", 0.12), pods(7)), groups=[MEDIUM])
    assert exchanges(checked_plan(cluster, settings)) == [(["a"], ["medium"])]


@pytest.mark.parametrize("count", [2, 4])
def test_a_node_of_four_gpus_gives_way_to_nodes_of_one(count):
    models = pods(count, "model", gpus=1, tolerations=[{"key": keys.GPU, "operator": "Exists"}])
    cluster = files(node("a", FOUR_GPUS, models), groups=[SMALL, ONE_GPU])
    assert exchanges(checked_plan(cluster, EAGER)) == [(["a"], ["one-gpu"] * count)]


def test_a_gpu_node_stays_if_a_pod_needs_two_of_its_gpus():
    models = pods(2, "model", gpus=2, tolerations=[{"key": keys.GPU, "operator": "Exists"}])
    assert checked_plan(files(node("a", FOUR_GPUS, models), groups=[ONE_GPU]), EAGER).moves == ()


@pytest.mark.parametrize("least", [1, 2, 3])
def test_a_group_shrinks_to_its_minimum_and_no_further(least):
    dear = group("dear", "1930m", 0.1, MinSize=least)
    result = checked_plan(files(*(node(name, dear, pods(3, name)) for name in "abcd")), EAGER)
    assert [kept.reason for kept in result.kept] == [Reason.GROUP_MINIMUM] * least


def test_a_groups_maximum_holds_over_all_the_moves():
    dear, scarce = group("dear", "1930m", 0.1), group("scarce", "1930m", 0.04, MaxSize=3)
    nodes = [node(name, dear, pods(3, name, "600m")) for name in "abcde"]
    result = checked_plan(files(*nodes, node("f", scarce, pods(3, "f", "600m")), groups=[]), EAGER)
    assert (launches(result), result.cost_after) == ({"scarce": 2}, pytest.approx(0.42))


@pytest.mark.parametrize("spare", [1, 2, 3])
def test_a_pool_near_its_maximum_is_replaced_a_few_nodes_at_a_time(spare):
    dear, cheap = (
        group(name, "1930m", price, **in_pool(6 + spare)) for name, price in [("dear", 0.1), ("cheap", 0.04)]
    )
    result = checked_plan(files(*(node(name, dear, pods(3, name, "600m")) for name in "abcdef"), groups=[cheap]), EAGER)
    assert max(len(move.launch) for move in result.moves) <= spare
    assert result.cost_after == pytest.approx(6 * 0.04)


def test_a_pool_at_its_maximum_makes_room_by_a_move_that_launches_nothing():
    dear, cheap = group("dear", "1930m", 0.1, **in_pool(3)), group("cheap", "1930m", 0.04, **in_pool(3))
    result = checked_plan(files(*(node(name, dear, pods(2, name, "600m")) for name in "abc"), groups=[cheap]), EAGER)
    assert (result.moves[0].launch, result.cost_after) == ((), pytest.approx(0.08))


@pytest.mark.parametrize("most", [10, 20, 30])
def test_a_pool_whose_cheapest_shape_is_tiny_does_not_use_up_its_nodes(most):
    """With tiny nodes first, the pool would be full while dear nodes still stood, and could not grow."""
    dear, large, tiny = (
        group(name, cpu, price, **in_pool(most))
        for name, cpu, price in [("dear", "8", 0.4), ("large", "8", 0.17), ("tiny", "1", 0.02)]
    )
    cluster = files(*(node(name, dear, pods(8, name, "1")) for name in "abcdef"), groups=[large, tiny])
    result = checked_plan(cluster, EAGER)
    assert result.kept == ()
    assert launches(result).total() < most
    assert result.cost_after <= 6 * 0.17 + 1e-9


def test_a_pool_with_nodes_to_spare_gets_the_tiny_shape():
    big, tiny = BIG | in_pool(100), group("tiny", "1", 0.015, **in_pool(100))
    assert launches(checked_plan(files(node("a", big, pods(7, cpu="1")), groups=[tiny]), EAGER)) == {"tiny": 7}
