"""Failed spot launches, and the way back, on the simulator."""

from dataclasses import replace
from functools import partial

import pytest

from eks_spot.catalog.quotas import is_quota_error, quotas_of
from eks_spot.model.groups import Market
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Mode
from eks_spot.model.tiers import Tiers
from eks_spot.sim import Simulation
from eks_spot.sim.faults import Fate
from tests.builders import BALANCED, EAGER, group, node, pods, snapshot
from tests.scaler.simulated import MINUTE, assert_tidy, run_until, said

QUOTA = "Could not launch Spot Instances. MaxSpotInstanceCountExceeded - Max spot instance count exceeded."


def pool(spot=3, name="general", on_demand=True, price=0.06):
    tags = {"eks-spot/pool": name}
    groups = [group(f"{name}-spot-{n}", "3920m", price + n / 1000, tags=tags) for n in range(spot)]
    return groups + [group(f"{name}-on-demand", "3920m", 0.19, market="on-demand", tags=tags)] * on_demand


def without_spot(groups, count=1, settings=EAGER, **spec):
    simulation = Simulation(snapshot(groups=groups, pending=pods(count, cpu="3", **spec)), settings)
    simulation.autoscaler_loop.cache_seconds, simulation.autoscaler_loop.cleans_up = 60, True
    simulation.cloud.choose_type = lambda of: of.types[0] if of.market is Market.ON_DEMAND else None
    simulation.cloud.boot_seconds = 100
    return simulation


def seconds_to_a_launch(simulation):
    run_until(simulation, lambda: simulation.cloud.failing)
    failed_at = simulation.clock.now
    run_until(simulation, lambda: simulation.cloud.launched)
    return simulation.clock.now - failed_at


def markets(simulation):
    return sorted(str(each.group.market) for each in simulation.snapshot().members.values() if each.instance.counts)


def first(simulation):
    return max(simulation.cloud.groups, key=Tiers.parse(simulation.priorities).priority_of)


@pytest.mark.parametrize("spot_groups", [1, 3, 40])
@pytest.mark.parametrize("counts_our_request", [True, False])
def test_on_demand_is_reached_as_fast_however_many_spot_groups_fail(spot_groups, counts_our_request):  # R17
    simulation = without_spot(pool(spot_groups))
    simulation.autoscaler_loop.counts_others_requests = counts_our_request
    assert seconds_to_a_launch(simulation) <= 12
    simulation.run(5 * MINUTE)
    assert markets(simulation) == ["on-demand"]
    assert len(simulation.cloud.launched) == 1, said(simulation)
    assert_tidy(simulation)


@pytest.mark.parametrize("offset", range(0, 70, 7))
def test_none_is_bought_twice_wherever_the_autoscalers_refresh_falls(offset):
    simulation = without_spot(pool(), count=3)
    simulation.autoscaler_loop.counts_others_requests = offset % 2
    simulation.autoscaler.new_pod_delay_seconds = offset + 5
    assert seconds_to_a_launch(simulation) <= 45
    simulation.run(5 * MINUTE)
    assert len(simulation.cloud.launched) == 3, said(simulation)


def test_the_demotion_outlasts_the_autoscalers_back_off_and_spot_is_restored_later():  # R17
    simulation = without_spot(pool(), settings=replace(EAGER, min_saving_usd_per_hour=100))
    seconds_to_a_launch(simulation)
    simulation.run(9 * MINUTE)
    assert first(simulation) == "general-on-demand"
    simulation.run(2 * MINUTE)
    assert "spot" in first(simulation)


def test_one_failed_group_leads_to_the_next_spot_group():
    simulation = without_spot(pool())
    simulation.cloud.choose_type = lambda of: None if of.name == "general-spot-0" else of.types[0]
    seconds_to_a_launch(simulation)
    simulation.run(5 * MINUTE)
    assert [each.type for each in simulation.cloud.launched] == ["general-spot-1.type"]
    assert not simulation.snapshot().state.shortages


def test_a_second_try_that_neither_launches_nor_fails_is_not_waited_for():
    simulation = without_spot(pool())
    run_until(simulation, lambda: simulation.cloud.failing)
    simulation.cloud.failure_message = ""
    assert seconds_to_a_launch(simulation) <= 40


def test_further_pools_do_not_make_it_slower():
    simulation = without_spot([each for n in range(8) for each in pool(2, f"pool{n}")])
    assert seconds_to_a_launch(simulation) <= 12


def test_it_needs_no_prices_and_goes_on_during_a_pause():
    simulation = without_spot(pool())
    simulation.prices, simulation.pause = Prices(), ""
    assert seconds_to_a_launch(simulation) <= 12


def test_the_failed_request_is_withdrawn_so_that_returning_capacity_adds_no_node():
    simulation = without_spot(pool())
    seconds_to_a_launch(simulation)
    simulation.run(3)
    simulation.cloud.choose_type = lambda of: of.types[0]
    simulation.run(5 * MINUTE)
    assert len(simulation.cloud.launched) == 1


@pytest.mark.parametrize("fate", [Fate.KILLED_BEFORE, Fate.KILLED_AFTER, Fate.UNANSWERED])
def test_a_fault_at_any_write_buys_no_second_node(fate):
    def run(fails_at):
        simulation, writes = without_spot(pool(2)), []
        simulation.faults.fate = lambda write: writes.append(write) or (fate if len(writes) == fails_at else Fate.DONE)
        simulation.run(4 * MINUTE)
        return simulation, len(writes)

    for fails_at in range(1, run(0)[1] + 1):
        simulation, _ = run(fails_at)
        assert len(simulation.cloud.launched) == 1, (fails_at, said(simulation))


def test_a_quota_error_counts_against_every_group_of_that_quota_and_is_named():
    def typed(name, instance_type, **rest):
        return group(name, "3920m", {instance_type: 0.06 + len(name) / 100}, tags={"eks-spot/pool": name}, **rest)

    groups = [typed("a", "m5.xlarge"), typed("bb", "c6i.xlarge"), typed("gpu", "g5.xlarge", gpus=1)]
    simulation = without_spot([*groups, typed("on-demand", "m5.xlarge", market="on-demand")])
    simulation.cloud.failure_message = QUOTA
    assert seconds_to_a_launch(simulation) <= 6
    assert set(simulation.snapshot().state.group_backoffs) == {"a", "bb"}
    assert '"All Standard (A, C, D, H, I, M, R, T, Z) Spot Instance Requests" (L-34B43A08)' in said(simulation)


@pytest.mark.parametrize(
    ("instance_type", "market", "code"),
    [
        ("im4gn.large", "spot", "L-34B43A08"),
        ("d3.xlarge", "spot", "L-34B43A08"),
        ("t3.large", "on-demand", "L-1216C47A"),
        ("inf2.xlarge", "spot", "L-B5D1601B"),
        ("gr6.4xlarge", "on-demand", "L-DB2E81BA"),
        ("p4d.24xlarge", "spot", "L-7212CCBC"),
        ("p5.4xlarge", "spot", "L-C4BD4855"),
        ("p5.4xlarge", "on-demand", "L-417A185B"),
    ],
)
def test_each_class_of_instance_has_its_quota(instance_type, market, code):
    (only,) = snapshot(groups=[group("g", "4", {instance_type: 1}, market=market)]).groups
    assert [quota.code for quota in quotas_of(only)] == [code]


def test_a_quota_error_is_told_without_its_code():
    assert is_quota_error("Max spot instance count exceeded. Launching EC2 instance failed.")
    assert is_quota_error("You have requested more vCPU capacity than your current vCPU limit of 32 allows")
    assert not is_quota_error("There is no Spot capacity available that matches your request.")


def test_a_pool_without_a_fallback_waits_for_spot():
    simulation = without_spot(pool(on_demand=False))
    simulation.run(20 * MINUTE)
    assert not simulation.cloud.launched
    simulation.cloud.choose_type = lambda of: of.types[0]
    simulation.run(8 * MINUTE)
    assert markets(simulation) == ["spot"]
    assert_tidy(simulation)


def test_in_observe_a_failure_is_only_reported():
    simulation = without_spot(pool(), settings=replace(EAGER, mode=Mode.OBSERVE))
    simulation.run(50)
    assert "Observing. In mode on: Ranking general-spot-0 last" in said(simulation)
    assert not simulation.cloud.launched


def test_workloads_return_to_spot_after_one_trial_node_has_lasted():
    simulation = without_spot(pool(), count=4)
    seconds_to_a_launch(simulation)
    simulation.cloud.choose_type = lambda of: of.types[0]
    simulation.run(9 * MINUTE)
    assert markets(simulation) == ["on-demand"] * 4
    assert "spot-shortage" in said(simulation)
    run_until(simulation, lambda: "spot" in markets(simulation), minutes=3)
    simulation.run(11 * MINUTE)
    assert markets(simulation) == ["on-demand"] * 3 + ["spot"]
    simulation.run(10 * MINUTE)
    assert markets(simulation) == ["spot"] * 4
    assert not simulation.snapshot().state.shortages
    assert_tidy(simulation)


def test_a_trial_that_fails_evicts_nothing_and_the_next_comes_later():
    simulation = without_spot(pool(8), count=2)
    simulation.run(75 * MINUTE)
    starts = [at for at, line in simulation.log if line.startswith("Starting a move")]
    assert len(starts) == 3
    assert starts[2] - starts[1] > 1.9 * (starts[1] - starts[0])
    assert not simulation.kubernetes.evicted
    assert_tidy(simulation)


@pytest.mark.parametrize(("settings", "spot_groups"), [(EAGER, 1), (EAGER, 3), (BALANCED, 3)])
def test_pods_go_to_on_demand_once_in_a_bad_spell_and_return_by_themselves(settings, spot_groups):  # R29
    simulation = without_spot(pool(spot_groups), count=3, settings=settings)
    cloud, spell_ends = simulation.cloud, simulation.clock.now + 30 * MINUTE

    def reclaim(number):
        if simulation.clock.now < spell_ends:
            cloud.interrupt(cloud.launched[number].id)

    def launch(of):
        if of.market is Market.SPOT:
            simulation.clock.after(3 * MINUTE, partial(reclaim, len(cloud.launched)))
        return of.types[0]

    cloud.choose_type, cloud.boot_seconds = launch, 45
    simulation.run(30 * MINUTE)
    assert markets(simulation) == ["on-demand"] * 3, said(simulation)
    assert (len(cloud.launched), len(simulation.kubernetes.evicted)) == (6, 3)
    run_until(simulation, lambda: "spot" in markets(simulation))
    simulation.run(9 * MINUTE)
    assert markets(simulation).count("spot") == 1
    run_until(simulation, lambda: markets(simulation) == ["spot"] * 3, minutes=90)
    assert not simulation.kubernetes.went_dark


def test_an_old_nodes_interruption_is_no_shortage():
    groups = pool()
    simulation = Simulation(snapshot(*(node(n, groups[0], pods(1, cpu="3")) for n in "abc"), groups=groups), EAGER)
    for name in "ab":
        simulation.cloud.interrupt(f"i-{name}")
    simulation.run(5 * MINUTE)
    assert markets(simulation) == ["spot"] * 3


@pytest.mark.parametrize(("count", "spec"), [(20, {}), (1, {"schedulerName": "other"})])
def test_a_failed_request_is_moved_once_whatever_else_is_pending(count, spec):
    simulation = without_spot(pool(2), count, **spec)
    simulation.autoscaler.max_nodes_total = 1
    simulation.run(50)
    assert len(simulation.cloud.launched) == 1


def test_pods_that_the_next_group_has_no_room_for_go_to_a_further_one():
    small = group("one-only", "3920m", 0.1, market="on-demand", MaxSize=1)
    simulation = without_spot([small, *pool(1)], count=3)
    seconds_to_a_launch(simulation)
    simulation.run(1)
    assert sorted(each.type for each in simulation.cloud.launched) == ["general-on-demand.type"] * 2 + ["one-only.type"]


def test_a_group_that_may_not_be_raised_keeps_its_failed_request():
    exposed = group("exposed", "3920m", 0.06, NewInstancesProtectedFromScaleIn=False)
    simulation = without_spot([exposed, *pool(0)], settings=replace(EAGER, launches_unprotected=False))
    simulation.run(50)
    assert simulation.cloud.groups["exposed"].desired == 1
    assert first(simulation) == "general-on-demand"
