from dataclasses import replace

import pytest
import re2
import yaml
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.model.prices import Prices
from eks_spot.model.state import Backoff, State
from eks_spot.ranking import Rank, live_ranking, priorities_text, static_ranking
from pulumi_eks_spot import placement
from tests.builders import NOW, group, node, pods, snapshot

ON_DEMAND = group("on-demand", "4", 0.19, market="on-demand")


def tiers(ranking):
    levels = sorted({rank.priority for rank in ranking}, reverse=True)
    return [sorted(rank.name for rank in ranking if rank.priority == level) for level in levels]


def live(*groups, **rest):
    return tiers(live_ranking(snapshot(groups=groups, **rest)))


def test_the_static_order_is_priority_then_fewer_gpus_then_spot():
    favoured = group("favoured", "4", 9, market="on-demand", tags={"eks-spot/priority": "5"})
    groups = [
        group("4gpu", "4", 1, gpus=4),
        group("1gpu", "4", 1, gpus=1),
        ON_DEMAND,
        group("a", "4", 1),
        group("b", "8", 2),
    ]
    ranking = static_ranking(snapshot(groups=[*groups, favoured]).groups)
    assert tiers(ranking) == [["favoured"], ["a", "b"], ["on-demand"], ["1gpu"], ["4gpu"]]


def test_with_nothing_pending_price_picks_the_zone_and_leaves_the_size_open():
    groups = [
        group("small-a", "4", 0.07),
        group("small-b", "4", 0.075),
        group("huge", "16", 0.24, memory="56Gi"),
        ON_DEMAND,
    ]
    assert live(*groups) == [["huge", "small-a"], ["small-b"], ["on-demand"]]


def test_pending_pods_are_priced_whole_nodes_at_a_time():
    groups = [group("tiny", "1", 0.001), group("small", "4", 0.07), group("huge", "16", 0.2, memory="56Gi")]
    assert live(*groups, pending=pods(1, cpu="2")) == [["small"], ["huge"], ["tiny"]]
    assert live(*groups, pending=pods(8, cpu="2")) == [["huge"], ["small"], ["tiny"]]


def test_pods_that_a_booting_node_will_take_do_not_count():
    groups = [group("small", "4", 0.07), group("huge", "16", 0.2, memory="56Gi", DesiredCapacity=1)]
    assert live(*groups, pending=pods(9, cpu="2"))[0] == ["small"]


def test_the_users_priority_beats_money_and_health_beats_both():
    cluster = snapshot(groups=[group("cheap", "4", 0.01), group("favoured", "4", 0.5, tags={"eks-spot/priority": "1"})])
    assert tiers(live_ranking(cluster)) == [["favoured"], ["cheap"]]
    failed = State(group_backoffs={"favoured": Backoff(NOW.timestamp() + 1, 1, "no capacity")})
    assert tiers(live_ranking(replace(cluster, state=failed))) == [["cheap"], ["favoured"]]


def test_missing_prices_never_put_on_demand_first():
    assert live(group("unpriced", "4", None), ON_DEMAND) == [["unpriced"], ["on-demand"]]
    cluster = replace(snapshot(groups=[group("a", "4", 0.1), group("b", "8", 0.9), ON_DEMAND]), prices=Prices())
    assert priorities_text(live_ranking(cluster)) == priorities_text(static_ranking(cluster.groups))


PARTLY_PRICED = group("part", "4", {"cheap": 0.01, "x": None, "y": None, "z": None})


def test_a_group_has_no_price_unless_most_of_its_types_do():
    whole = group("whole", "4", 0.07)
    assert live(PARTLY_PRICED, whole, ON_DEMAND, pending=pods(1)) == [["whole"], ["part"], ["on-demand"]]
    assert live(group("most", "4", {"x": 0.01, "y": 0.02, "z": None}), whole)[0] == ["most"]


def test_types_that_are_priced_in_other_zones_only_are_not_missed():
    elsewhere = group("elsewhere", "4", dict.fromkeys("xyz", 0.07), zone="us-east-1b")
    assert live(PARTLY_PRICED, elsewhere) == [["part"], ["elsewhere"]]


@pytest.mark.parametrize(("launched", "price"), [(["cheap", "cheap", "x"], 0.01), (["cheap", "x", "x"], None)])
def test_a_partly_priced_group_goes_by_its_launches_if_most_of_those_have_a_price(launched, price):
    cluster = snapshot(groups=[PARTLY_PRICED])
    assert cluster.prices.of_launch(cluster.groups[0], launched) == price


@given(
    st.lists(st.text(min_size=1, max_size=8) | st.text("a.-*'\\$ #", min_size=1, max_size=3), unique=True, min_size=1)
)
def test_each_name_matches_its_own_priority_and_no_other_under_gos_regex_engine(names):
    published = yaml.safe_load(priorities_text(Rank(name, level, "") for level, name in enumerate(names)))
    for level, name in enumerate(names):
        assert [key for key, patterns in published.items() if any(re2.search(each, name) for each in patterns)] == [
            level
        ]


SHAPES = [group("small", "4", 0.07), group("huge", "16", 0.2, memory="56Gi")]
IN_ZONES = [group(zone, "4", price, zone=f"us-east-1{zone}") for zone, price in [("a", 0.05), ("b", 0.07)]]


def test_pods_that_each_need_a_node_are_priced_at_a_node_each():
    apart = placement.one_per_node({"app": "web"}).spec
    assert live(*SHAPES, pending=pods(8, cpu="2", **apart)) == [["small"], ["huge"]]
    booting = [group("small", "4", 0.07, DesiredCapacity=5), SHAPES[1]]
    assert "3 pending pods" in live_ranking(snapshot(groups=booting, pending=pods(8, cpu="2", **apart)))[0].reason


@pytest.mark.parametrize(
    ("where", "running_in", "first"),
    [
        (placement.same_zone_different_nodes({"app": "web"}, required=True), 1, "b"),
        (placement.spread_across_zones({"app": "web"}, required=True), 0, "b"),
        (placement.spread_across_zones({"app": "web"}, required=True), 1, "a"),
    ],
)
def test_the_zone_that_a_pending_pods_rule_allows_comes_first(where, running_in, first):
    running = node("n", IN_ZONES[running_in], pods(1, **where.spec), labels={"kubernetes.io/hostname": "n"})
    ranking = live_ranking(snapshot(running, groups=IN_ZONES, pending=pods(1, **where.spec)))
    assert [(rank.name, "pending" in rank.reason) for rank in ranking] == [(first, True), (ranking[1].name, False)]


def test_a_node_that_is_ready_but_still_tainted_as_not_is_room_on_its_way():
    not_ready = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
    joining = node("n", SHAPES[0], created=NOW.isoformat(), taints=[not_ready])
    assert not any("pending" in rank.reason for rank in live_ranking(snapshot(joining, groups=SHAPES, pending=pods(1))))


def test_a_running_pod_that_repels_a_pending_one_keeps_it_off_its_node():
    def needs_a_node(repelled):
        guard = pods(1, "guard", **placement.one_per_node({"app": repelled}).spec)
        running = node("n", SHAPES[0], guard, labels={"kubernetes.io/hostname": "n"})
        return "pending" in live_ranking(snapshot(running, groups=SHAPES, pending=pods(1, "web")))[0].reason

    assert (needs_a_node("web"), needs_a_node("other")) == (True, False)
