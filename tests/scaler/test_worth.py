"""What makes a move worthwhile. Each bound is set alone, on top of eager."""

from dataclasses import replace

import pytest

from eks_spot.model import keys
from eks_spot.model.state import Interruption, State
from eks_spot.planner import Reason, plan
from tests.builders import EAGER, MEDIUM, NOW, SMALL, ZONE, files, group, node, pods, snapshot
from tests.scaler.apps import deployment, load_balancer
from tests.scaler.plan_check import checked_plan, exchanges, only_kept

OLD = group("old", "4", 0.1)
STEADY = group("steady", "4", 0.3, market="on-demand")


def eager_with(**settings):
    return replace(EAGER, **settings)


def ten_pods(of, *groups, **rest):
    return files(node("a", of, pods(10, cpu="350m")), groups=groups, **rest)


@pytest.mark.parametrize(
    ("name", "met", "missed"),
    [
        ("min_saving_share", 0.2, 0.21),
        ("min_saving_usd_per_hour", 0.02, 0.021),
        ("min_saving_per_pod_usd_per_hour", 0.0019, 0.0021),
        ("payback_seconds", 1800, 600),
    ],
)
def test_a_bound_holds_alone_and_is_named_when_it_keeps_a_node(name, met, missed):
    cluster = ten_pods(OLD, group("new", "4", 0.08))
    assert exchanges(checked_plan(cluster, eager_with(**{name: met}))) == [(["a"], ["new"])]
    kept = only_kept(checked_plan(cluster, eager_with(**{name: missed})))
    assert kept.reason is Reason.SAVING_TOO_SMALL
    assert name in kept.detail
    assert "$0.0200 an hour (20%)" in kept.detail


def test_a_saving_of_exactly_the_least_for_each_pod_is_enough():
    result = checked_plan(ten_pods(OLD, group("new", "4", 0.08)), eager_with(min_saving_per_pod_usd_per_hour=0.002))
    assert exchanges(result) == [(["a"], ["new"])]


def test_the_wait_for_load_balancers_is_part_of_the_overlap():
    new, settings = group("new", "4", 0.08), eager_with(payback_seconds=1800)
    assert (
        "payback_seconds"
        in only_kept(checked_plan(ten_pods(OLD, new, objects=[load_balancer("web")]), settings)).detail
    )


def test_a_move_that_launches_nothing_has_no_overlap_to_pay_back():
    cluster = files(node("a", MEDIUM, pods(1)), node("b", MEDIUM, pods(5)), groups=[])
    assert exchanges(checked_plan(cluster, eager_with(payback_seconds=1))) == [(["a"], [])]


def test_savings_too_small_alone_are_made_together():
    cluster = files(*(node(name, OLD, pods(2, name, "2")) for name in "abc"), groups=[group("new", "4", 0.08)])
    result = checked_plan(cluster, eager_with(min_saving_usd_per_hour=0.05))
    assert exchanges(result) == [(["a", "b", "c"], ["new"] * 3)]


@pytest.mark.parametrize(
    "bound",
    [
        {"min_saving_share": 0.15},
        {"min_saving_per_pod_usd_per_hour": 0.001},
        {"payback_seconds": 3600},
    ],
    ids=str,
)
def test_a_good_node_is_not_taken_along_with_a_bad_one(bound):
    nodes = [node("bad", STEADY, pods(10, "api", "400m")), node("good", OLD, pods(10, "web", "400m"))]
    result = checked_plan(files(*nodes, groups=[group("new", "4", 0.098)]), eager_with(**bound))
    assert exchanges(result) == [(["bad"], ["new"])]


@pytest.mark.parametrize(
    ("rival", "discount", "expected"),
    [
        (group("rival", "4", 0.15, market="on-demand"), 0, ["rival"]),
        (group("rival", "3500m", 0.15, market="on-demand"), 0, ["rival"]),
        (group("rival", "4", 0.25, market="on-demand"), 0.4, ["rival"]),
        (group("rival", "4", 0.15, market="on-demand", tags={"eks-spot/priority": "-1"}), 0, []),
        (group("rival", "3500m", 0.25, market="on-demand", tags={"eks-spot/priority": "-1"}), 0.4, []),
        (group("rival", "4", 0.25, market="on-demand"), 0, ["spot"]),
        (group("rival", "4", 0.15, market="on-demand", taints={"team": "a:NoSchedule"}), 0, ["spot"]),
        (group("rival", "4", 0.15, market="on-demand", MaxSize=0), 0, ["spot"]),
    ],
    ids=["cheaper", "smaller", "discounted", "lower priority", "all three", "dearer", "tainted", "full"],
)
def test_no_spot_launch_costs_more_than_an_on_demand_group_that_would_serve(rival, discount, expected):
    cluster = ten_pods(group("dear", "4", 0.5), group("spot", "4", 0.2), rival)
    result = checked_plan(cluster, eager_with(on_demand_discount=discount))
    assert [new.group for move in result.moves for new in move.launch] == expected


def test_a_node_that_stays_for_want_of_a_fair_spot_price_is_not_said_to_lack_room():
    rival = group("rival", "4", 0.15, market="on-demand", tags={"eks-spot/priority": "-1"})
    kept = only_kept(checked_plan(ten_pods(group("dear", "4", 0.5), group("spot", "4", 0.2), rival), EAGER))
    assert "no group can launch one" not in kept.detail


def interrupted(cluster, instance_type, times):
    record = (Interruption(NOW.timestamp() - 60, f"i-{number}", instance_type, ZONE) for number in range(times))
    return replace(cluster.read(), state=State(interruptions=tuple(record)))


def test_a_spot_pool_that_is_often_interrupted_must_be_cheaper_by_more():
    cluster, settings = ten_pods(OLD, group("shaky", "4", 0.08)), eager_with(interruption_premium=0.1)
    assert exchanges(plan(interrupted(cluster, "shaky.type", 2), settings)) == [(["a"], ["shaky"])]
    assert exchanges(plan(interrupted(cluster, "shaky.type", 3), EAGER)) == [(["a"], ["shaky"])]
    kept = only_kept(plan(interrupted(cluster, "shaky.type", 3), settings))
    assert (kept.reason, "shaky" in kept.detail) == (Reason.RISK, True)


def test_a_group_of_few_types_must_be_cheaper_by_more():
    narrow, wide = group("narrow", "4", 0.28), group("wide", "4", dict.fromkeys("vwxyz", 0.29))
    settings = eager_with(few_types_premium=0.1)
    kept = only_kept(checked_plan(ten_pods(STEADY, narrow), settings))
    assert (kept.reason, "narrow" in kept.detail) == (Reason.RISK, True)
    result = checked_plan(ten_pods(STEADY, narrow, wide), settings)
    assert (exchanges(result), result.cost_after) == ([(["a"], ["wide"])], pytest.approx(0.29))


def test_risk_alone_moves_no_pod_to_a_dearer_node():
    cluster = interrupted(ten_pods(OLD, group("safe", "4", 0.11)), "old.type", 10)
    assert plan(cluster, eager_with(interruption_premium=0.1)).moves == ()


@pytest.mark.parametrize("spare", [{"spare_cpu": 2000}, {"spare_memory": 14 << 30}], ids=str)
def test_spare_capacity_keeps_a_node_from_shrinking(spare):
    cluster = files(node("a", group("roomy", "4", 0.075, memory="28Gi"), pods(2)), groups=[group("new", "2", 0.04)])
    assert exchanges(checked_plan(cluster, EAGER)) == [(["a"], ["new"])]
    kept = only_kept(checked_plan(cluster, eager_with(**spare)))
    assert (kept.reason, "spare" in kept.detail) == (Reason.HEADROOM, True)


def test_room_for_a_rollout_keeps_a_node_from_shrinking():
    held, owners = deployment("web", 3, "600m")
    cluster = snapshot(node("a", MEDIUM, held), groups=[SMALL], objects=owners)
    assert exchanges(plan(cluster, EAGER)) == [(["a"], ["small"])]
    kept = only_kept(plan(cluster, eager_with(rollout_room=True)))
    assert (kept.reason, "rollout" in kept.detail) == (Reason.HEADROOM, True)


def test_headroom_goes_along_to_a_cheaper_node():
    cluster = files(node("a", STEADY, pods(2)), groups=[SMALL, MEDIUM])
    assert exchanges(checked_plan(cluster, eager_with(spare_cpu=2000))) == [(["a"], ["medium"])]


@pytest.mark.parametrize(("discount", "expected"), [(0, [(["a"], ["old"])]), (0.7, [])])
def test_a_discount_keeps_an_on_demand_node(discount, expected):
    result = checked_plan(ten_pods(STEADY, OLD), eager_with(on_demand_discount=discount))
    assert (exchanges(result), result.cost) == (expected, pytest.approx(0.3 * (1 - discount)))


def test_a_pools_own_discount_draws_pods_to_it():
    covered = STEADY | {"tags": {f"{keys.SETTING_TAG_PREFIX}on_demand_discount": "80%"}}
    result = checked_plan(ten_pods(OLD, covered), EAGER)
    assert (exchanges(result), result.cost_after) == ([(["a"], ["steady"])], pytest.approx(0.06))


@pytest.mark.parametrize(("fixed", "launched", "cost"), [(0, ["tiny"] * 4, 0.08), (0.01, ["old"], 0.11)])
def test_a_fixed_cost_for_each_node_favours_fewer_nodes(fixed, launched, cost):
    cluster = files(node("a", STEADY, pods(4, cpu="1")), groups=[OLD, group("tiny", "1", 0.02)])
    result = checked_plan(cluster, eager_with(node_usd_per_hour=fixed))
    assert (exchanges(result), result.cost_after) == ([(["a"], launched)], pytest.approx(cost))
