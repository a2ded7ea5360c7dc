"""Savings that a rule, a sample or a second check could wrongly stand in the way of."""

from dataclasses import replace

import pytest

from eks_spot.model import keys
from eks_spot.planner import Reason, advise, plan, still_holds, still_pays
from eks_spot.sim import Simulation
from tests.builders import BALANCED, BIG, EAGER, group, node, pod, pods, snapshot
from tests.scaler.apps import deployment
from tests.scaler.objects import spread
from tests.scaler.simulated import MINUTE, said

DEAR = group("dear", "7910m", 0.5, market="on-demand", MaxSize=1)
SPOT = group("spot", "1930m", 0.06)


def test_a_move_into_an_empty_node_that_headroom_keeps_still_holds():
    (web, web_owners), (api, api_owners) = deployment("web", 3, "600m"), deployment("api", 2, "900m")
    small = group("small", "1930m", 0.09, market="on-demand")
    nodes = node("a", small, web), node("b", small, api), node("spare", BIG)
    cluster = snapshot(*nodes, groups=[], objects=[*web_owners, *api_owners])
    advice = advise(cluster, replace(BALANCED, spare_cpu=2000))
    assert set(advice.move.pods.values()) == {"spare"}
    assert still_holds(advice.move, cluster, replace(BALANCED, spare_cpu=2000, min_saving_share=0.2))


def test_a_pools_own_spare_room_is_not_taken_for_the_clusters():
    tags = {keys.POOL_TAG: "p", f"{keys.SETTING_TAG_PREFIX}spare_cpu": "2"}
    own = group("p", "2", 0.04, labels={keys.POOL_LABEL: "p"}, tags=tags, MaxSize=1)
    other = group("q", "2", 0.05, labels={keys.POOL_LABEL: "q"}, tags={keys.POOL_TAG: "q"})
    result = plan(snapshot(node("p1", own), node("q1", other), groups=[]), replace(BALANCED, spare_cpu=2000))
    assert (result.moves, [kept.reason for kept in result.kept]) == ((), [Reason.HEADROOM] * 2)


def test_spot_is_launched_once_a_cheaper_on_demand_group_is_full():
    on_demand = group("on-demand", "1930m", 0.05, market="on-demand", MaxSize=1)
    cluster = snapshot(node("a", DEAR, pods(2, cpu="1500m")), groups=[SPOT, on_demand])
    assert plan(cluster, EAGER).cost_after == pytest.approx(0.11)


def test_an_on_demand_group_that_cannot_launch_gets_no_spot_node_discarded():
    broken = group("broken", "1930m", 0.05, market="on-demand", tags={f"{keys.SETTING_TAG_PREFIX}spare_cpu": "lots"})
    simulation = Simulation(snapshot(node("a", DEAR, pods(2)), groups=[SPOT, broken]), EAGER)
    simulation.run(5 * MINUTE)
    assert simulation.cost == 0.06, said(simulation)


def test_a_saving_of_exactly_the_least_share_is_not_discarded_on_arrival():
    cluster = snapshot(node("a", group("now", "2", 0.1), pods(2)), groups=[group("other", "2", 0.09)])
    settings = replace(EAGER, min_saving_share=0.1)
    assert plan(cluster, settings).moves
    assert still_pays(0.1, 0.09, cluster, settings)


def test_room_is_found_among_many_nodes_that_the_pod_cannot_run_on():
    arm = group("arm", "3920m", 0.05, labels={keys.ARCH_LABEL: "arm64"}, MinSize=60, MaxSize=60)
    x86 = group("x86", "3920m", 0.08, labels={keys.ARCH_LABEL: "amd64"})
    others = [node(f"arm-{number}", arm, pods(1, "batch", "3")) for number in range(60)]
    cluster = snapshot(*others, node("a", x86, pods(1)), node("b", x86, [pod(), pod("db", owner=None)]), groups=[])
    assert [move.pods for move in plan(cluster, EAGER).moves] == [{"shop/web-1": "b"}]


def test_a_route_that_keeps_preferences_but_passes_a_cap_does_not_lose_the_move():
    liking = spread("web", when="ScheduleAnyway", maxSkew=20)
    dear = group("dear", "32", 1.5, market="on-demand", zone="c")
    groups = [group("a", "4", 0.05, zone="a"), group("b", "4", 0.06, zone="b")]
    cluster = snapshot(node("old", dear, pods(20, cpu="1", **liking)), groups=groups)
    assert plan(cluster, replace(EAGER, max_zone_share=0.6)).cost_after == pytest.approx(3 * 0.05 + 3 * 0.06, abs=0.061)


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"tags": {"eks-spot/priority": "-1"}}, "spot has a lower priority"),
        ({"MaxSize": 1}, "would pass max_size for spot"),
    ],
)
def test_the_limit_or_priority_that_bars_a_cheaper_group_is_named(limits, words):
    cluster = snapshot(node("a", DEAR, pods(2, cpu="1500m")), groups=[group("spot", "1930m", 0.06, **limits)])
    (kept,) = plan(cluster, EAGER).kept
    assert (kept.reason, words in kept.detail) == (Reason.NO_ROOM, True)
