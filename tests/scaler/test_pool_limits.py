"""A pool's limits on nodes, vCPUs and GPUs, in all that launches or ranks."""

import pytest

from eks_spot.controller.actions import ReadGroups
from eks_spot.model import keys
from eks_spot.model.groups import Market
from eks_spot.planner import Reason, plan
from eks_spot.ranking import live_ranking
from eks_spot.sim import Simulation
from pulumi_eks_spot.pool_limits import PoolLimits
from tests.builders import EAGER, files, node, pods, snapshot
from tests.scaler.doomed import STILL
from tests.scaler.limited import on, pooled
from tests.scaler.plan_check import checked_plan, exchanges, pool_size
from tests.scaler.simulated import MINUTE, recorded, run_until, said

ZONES = [f"us-east-1{letter}" for letter in "abc"]
SIX_NODES = [PoolLimits(6), PoolLimits(50, vcpus=24), PoolLimits(50, gpus=6)]
"""Each allows six nodes of 4 vCPUs and 1 GPU."""


def gpu_pool(limits):
    markets = (("spot", 0.4), ("on-demand", 1.0))
    return [
        pooled("p", limits, 4, price, gpus=1, market=market, zone=zone) for market, price in markets for zone in ZONES
    ]


def simulated(*nodes, settings=STILL, **rest):
    """With autoscaler 1.36."""
    simulation = Simulation(snapshot(*nodes, **rest), settings)
    loop = simulation.autoscaler_loop
    loop.cache_seconds, loop.cleans_up, loop.counts_others_requests = 60, True, False
    simulation.cloud.boot_seconds = 100
    return simulation


def size(simulation, pool="p"):
    return pool_size(each for each in simulation.cloud.groups.values() if each.pool == pool for _ in each.members)


@pytest.mark.parametrize("limits", SIX_NODES, ids=str)
@pytest.mark.parametrize("rule", [{}, {keys.ZONE_LABEL: ZONES[1]}], ids=["anywhere", "one zone"])
def test_a_burst_stops_at_the_limit_on_spot_and_the_log_names_the_limit(limits, rule):
    simulation = simulated(groups=gpu_pool(limits), pending=pods(40, gpus=1, **on("p", **rule)))
    simulation.run(20 * MINUTE)
    assert (size(simulation), len(simulation.cloud.launched)) == ((6, 24, 6), 6)
    assert {each.group.market for each in simulation.snapshot().members.values()} == {Market.SPOT}
    named = "max_gpus of 6" if limits.gpus else "max_vcpus of 24" if limits.vcpus else "max_nodes of 6"
    assert f"Pods are pending, and pool p is at its {named}" in simulation.log[-1][1]
    assert f"its pool is at its {named}" in live_ranking(simulation.snapshot())[0].reason


def test_without_a_quota_only_each_group_stops_at_the_limit():
    simulation = simulated(groups=gpu_pool(PoolLimits(6)), pending=pods(40, gpus=1))
    simulation.autoscaler_loop.quotas = []
    simulation.run(5 * MINUTE)
    assert size(simulation)[0] == 36


@pytest.mark.parametrize("limits", SIX_NODES, ids=str)
@pytest.mark.parametrize(("count", "within_seconds"), [(6, 20), (40, 150)])
def test_a_fallback_keeps_to_the_limit_and_is_left_to_the_autoscaler_if_more_pods_wait(limits, count, within_seconds):
    simulation = simulated(groups=gpu_pool(limits), pending=pods(count, gpus=1))
    simulation.cloud.choose_type = lambda of: of.types[0] if of.market is Market.ON_DEMAND else None
    run_until(simulation, lambda: simulation.cloud.failing)
    run_until(simulation, lambda: simulation.cloud.launched, minutes=within_seconds / MINUTE)
    simulation.run(8 * MINUTE)
    assert len(simulation.cloud.launched) == 6, said(simulation)


def test_a_doomed_node_is_replaced_by_none_that_would_leave_the_pool_over_its_vcpus():
    small, large = (pooled("p", PoolLimits(50, vcpus=16), vcpus, price) for vcpus, price in ((4, 0.2), (16, 0.1)))
    simulation = simulated(*(node(f"n{n}", small, pods(3, cpu="1200m")) for n in range(4)), groups=[small, large])
    simulation.cloud.boot_seconds = 60
    simulation.cloud.interrupt("i-n0")
    simulation.run(8 * MINUTE)
    assert (size(simulation), len(simulation.cloud.launched)) == ((4, 16, 0), 1)
    assert not simulation.kubernetes.killed


@pytest.mark.parametrize(("vcpus", "launched"), [(32, ["p-spot-16-a"]), (28, ["p-spot-8-a"]), (23, None)])
def test_a_move_needs_room_for_its_new_vcpus_beside_the_old(vcpus, launched):
    limits = PoolLimits(50, vcpus=vcpus)
    dear = pooled("p", limits, 16, 1.0, market="on-demand")
    cluster = files(
        node("a", dear, pods(2, cpu="3")), groups=[pooled("p", limits, 8, 0.3), pooled("p", limits, 16, 0.2)]
    )
    result = checked_plan(cluster, EAGER)
    assert exchanges(result)[:1] == ([(["a"], launched)] if launched else [])
    assert launched or "would pass max_vcpus for p" in result.kept[0].detail


@pytest.mark.parametrize(("gpus", "moves"), [(8, 1), (7, 0)])
def test_and_for_its_new_gpus(gpus, moves):
    dear, cheap = (
        pooled("p", PoolLimits(50, gpus=gpus), 48, price, gpus=4, market=market)
        for market, price in (("on-demand", 5.0), ("spot", 2.0))
    )
    assert len(checked_plan(files(node("a", dear, pods(4, gpus=1)), groups=[cheap]), EAGER).moves) == moves


def test_an_outdated_node_that_a_limit_keeps_says_which():
    of = pooled("p", PoolLimits(50, vcpus=10), 4, 0.1, version=2, MaxSize=5)
    result = plan(snapshot(*(node(name, of, pods(3, cpu="1200m"), version=1) for name in "ab"), groups=[of]), EAGER)
    assert {each.reason for each in result.kept} == {Reason.AT_MAXIMUM}
    assert "pool p is at its maximum of 10 vCPUs" in result.kept[0].detail


def test_only_the_shapes_that_no_longer_fit_rank_last():
    small, large = (pooled("p", PoolLimits(50, vcpus=24), vcpus, price) for vcpus, price in ((4, 0.1), (16, 0.1)))
    other = pooled("q", PoolLimits(50), 4, 0.5)
    ranking = live_ranking(snapshot(node("a", large), groups=[small, large, other]))
    assert [each.name for each in ranking] == [small["name"], other["name"], large["name"]]


def test_a_pool_that_has_room_for_all_the_pods_comes_before_a_cheaper_one_that_has_not():
    def first(vcpus):
        cheap, dear = pooled("p", PoolLimits(50, vcpus=vcpus), 4, 0.1, MaxSize=50), pooled("q", PoolLimits(50), 8, 0.3)
        return live_ranking(snapshot(groups=[cheap, dear], pending=pods(8, cpu="3")))[0].name

    assert (first(32), first(28)) == ("p-spot-4-a", "q-spot-8-a")


def test_a_limit_is_filled_with_the_shape_that_holds_most_but_not_with_on_demand_for_a_few_pods_more():
    def first(limits):
        groups = [pooled("p", limits, 4, 0.05), pooled("p", limits, 16, 0.24)]
        groups.append(pooled("p", limits, 8, 0.4, market="on-demand"))
        # Nodes of 4, 8 and 16 vCPUs hold 1, 3 and 6 of them.
        return live_ranking(snapshot(groups=groups, pending=pods(200, cpu="2500m")))[0]

    assert first(PoolLimits(5)).name == first(PoolLimits(50, vcpus=40)).name == "p-spot-16-a"
    assert first(PoolLimits(5)).reason.endswith("and limits leave others pending")


def test_one_pools_backlog_stops_no_move_in_another_and_keeps_nobody_reading_aws():
    full = pooled("p", PoolLimits(1), 4, 0.1)
    dear, cheap = pooled("q", PoolLimits(50), 16, 0.5), pooled("q", PoolLimits(50), 4, 0.1)
    nodes = node("full", full, pods(1, "job", "3", **on("p"))), node("dear", dear, pods(3, **on("q")))
    simulation = simulated(*nodes, groups=[cheap], pending=pods(5, "job", "3", **on("p")), settings=EAGER)
    run_until(simulation, lambda: simulation.cloud.terminated == ["i-dear"], minutes=5)
    simulation.run(2 * MINUTE)
    reads = recorded(simulation, ReadGroups)
    simulation.run(3 * MINUTE)
    assert 0 < len(reads) <= 7


def test_but_moves_wait_while_the_last_nodes_that_a_pool_may_have_are_on_their_way():
    groups = [pooled("p", PoolLimits(1), 4, 0.1), pooled("q", PoolLimits(50), 4, 0.1)]
    dear = node("dear", pooled("q", PoolLimits(50), 16, 0.5), pods(3, **on("q")))
    simulation = simulated(dear, groups=groups, pending=pods(5, "job", "3", **on("p")), settings=EAGER)
    simulation.run(3 * MINUTE)
    assert "No move while pods wait for a node. Pods are pending, and pool p" in simulation.log[-1][1]
    assert len(simulation.cloud.launched) == 1


@pytest.mark.parametrize(("vcpus", "undone"), [(24, True), (20, False)])
def test_a_dear_spot_launch_is_only_undone_for_an_on_demand_node_that_the_pool_has_room_for(vcpus, undone):
    limits = PoolLimits(50, vcpus=vcpus)
    spot = pooled("p", limits, 4, 0.05)
    spot["prices"] |= {"m5a.xlarge": 0.06, "m5n.xlarge": 0.3}
    dear = node("dear", pooled("p", limits, 16, 1.0), pods(3))
    simulation = simulated(dear, groups=[spot, pooled("p", limits, 8, 0.25, market="on-demand")], settings=EAGER)
    simulation.cloud.choose_type = lambda of: of.types[-1]
    run_until(simulation, lambda: simulation.cloud.terminated)
    assert (simulation.cloud.terminated != ["i-dear"]) is undone, said(simulation)


def test_another_pools_backlog_does_not_keep_a_node_that_came_too_dear():
    full = pooled("p", PoolLimits(1), 4, 0.1)
    dear, cheap = pooled("q", PoolLimits(50), 16, 0.5), pooled("q", PoolLimits(50), 4, 0.1)
    cheap["prices"] |= {"m5a.xlarge": 0.1, "m5n.xlarge": 0.9}
    nodes = [node("full", full, pods(1, "job", "3", **on("p"))), node("dear", dear, pods(3, **on("q")))]
    simulation = simulated(*nodes, groups=[cheap], pending=pods(5, "job", "3", **on("p")), settings=EAGER)
    simulation.cloud.choose_type = lambda of: of.types[-1]
    simulation.run(5 * MINUTE)
    assert len(simulation.cloud.terminated) == len(simulation.cloud.launched) == 1
