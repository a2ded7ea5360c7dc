"""The real tick, on the simulator."""

import math
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given, settings

from eks_spot.controller import View, tick
from eks_spot.controller.actions import Evict, MarkNode, ReadGroups, Replan, Resize, Terminate
from eks_spot.model.pods import Owner
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Mode
from eks_spot.model.state import Phase
from eks_spot.model.windows import Windows
from eks_spot.sim import Simulation
from eks_spot.sim.faults import Fate
from tests.builders import BALANCED, BIG, EAGER, MEDIUM, NOW, SMALL, ZONE, budget, group, node, pod, pods, snapshot
from tests.scaler.apps import deployment, load_balancer
from tests.scaler.random_clusters import clusters
from tests.scaler.simulated import MINUTE, assert_tidy, run_to, run_until, said

WEB = Owner("ReplicaSet", "shop", "web")


def one_big_node(*held, preset=EAGER, **rest):
    return Simulation(snapshot(node("a", BIG, held or pods(3)), **rest), preset)


def test_a_big_node_is_swapped_for_a_small_one_launch_first():
    simulation, writes = one_big_node(), []
    simulation.intercept = writes.append
    simulation.run(10 * MINUTE)
    assert [type(each) for each in writes if isinstance(each, Resize | Evict | Terminate)] == [
        Resize,
        *[Evict] * 3,
        Terminate,
    ]
    assert simulation.cost == 0.04
    assert_tidy(simulation)


def test_replicas_on_one_node_move_one_at_a_time_however_slowly_they_start():
    simulation, ready = one_big_node(), []
    simulation.kubernetes.start_seconds = 4 * MINUTE
    simulation.run(20 * MINUTE, until=lambda: ready.append(simulation.kubernetes.ready_pods(WEB)))
    assert (min(ready), simulation.cost) == (2, 0.04)


def test_a_replica_on_a_dying_instance_does_not_count_as_ready():
    simulation = Simulation(
        snapshot(node("a", BIG, pods(1)), node("b", SMALL, [*pods(1), pod("job", "1", owner="Job")])), EAGER
    )
    run_to(simulation, Phase.DRAINING)
    simulation.cloud.terminate("i-b")
    simulation.run(10 * MINUTE)
    assert WEB not in simulation.kubernetes.went_dark


@pytest.mark.parametrize(
    "slowness",
    [{"stop_seconds": 3600, "grace_seconds": 3600}, {"stop_seconds": 10**6}, {"start_seconds": 11 * MINUTE}],
    ids=["a long grace period", "stuck in Terminating", "slow to start"],
)
def test_slow_pods_are_not_moved_back_and_forth(slowness):
    simulation = one_big_node()
    vars(simulation.kubernetes).update(slowness)
    simulation.run(150 * MINUTE)
    assert (len(simulation.kubernetes.evicted), len(simulation.cloud.launched)) == (3, 1)
    assert (
        ("stuck in Terminating" in said(simulation)) if slowness == {"stop_seconds": 10**6} else simulation.cost == 0.04
    )


def test_a_desired_capacity_that_a_lost_update_left_too_low_is_repaired():
    simulation = Simulation(snapshot(node("a", group("small", "2", 0.04, DesiredCapacity=0))), EAGER)
    simulation.run(50)
    assert simulation.cloud.groups["small"].desired == 0
    simulation.run(15 * MINUTE)
    assert (simulation.cloud.terminated, simulation.cloud.launched) == (["i-a"], [])


def test_an_instance_that_came_late_is_given_its_full_time_to_join():
    simulation, actions = one_big_node(groups=[MEDIUM]), []
    simulation.intercept, simulation.cloud.failure_message = actions.append, ""
    simulation.cloud.choose_type = lambda _: (
        "medium.type" if simulation.clock.now > NOW.timestamp() + 9.5 * MINUTE else None
    )
    simulation.run(15 * MINUTE)
    assert [each.node for each in actions if isinstance(each, Terminate)] == ["node-sim00001"]


def test_restarted_while_aws_is_down_it_still_lifts_the_cordon():
    simulation = one_big_node()
    run_to(simulation, Phase.DRAINING)
    now = simulation.snapshot()
    view = View(cluster=now.cluster, groups=(), groups_read_at=-math.inf, prices=Prices(), priorities=None, advice=None)
    step = tick(view, now.state, now.now, EAGER)
    assert MarkNode("a", frozenset()) in step.actions
    assert step.state.launches == now.state.launches


def test_observing_it_says_how_to_lift_marks_that_a_move_left():
    simulation = one_big_node()
    run_to(simulation, Phase.DRAINING)
    simulation.settings = replace(EAGER, mode=Mode.OBSERVE)
    simulation.run(MINUTE)
    assert "kubectl uncordon a; kubectl annotate node a node-sim00001 " in said(simulation)


def test_a_view_that_lags_behind_an_eviction_leads_to_no_second_one():
    simulation, evictions = one_big_node(), set()
    simulation.intercept = lambda action: isinstance(action, Evict) and not evictions.add(action.uid)
    simulation.run(5 * MINUTE)
    assert len(evictions) == 1


def test_pending_pods_get_the_cheapest_group_and_the_next_ones_follow_a_price_change():
    groups = [group("a", "2", 0.05), group("b", "2", 0.04), group("too-small", "1", 0.01)]
    simulation = Simulation(snapshot(groups=groups, pending=pods(1, cpu="1500m", ready=False)), BALANCED)
    simulation.run(3 * MINUTE)
    simulation.prices = Prices({**simulation.prices.spot, ("a.type", ZONE): 0.03})
    simulation.kubernetes.scale(WEB, 2)
    simulation.run(3 * MINUTE)
    assert [each.type for each in simulation.cloud.launched] == ["b.type", "a.type"]


def test_no_move_starts_while_pods_wait_but_one_that_fits_nowhere_does_not_count():
    simulation = one_big_node(pending=pods(1, "api", "7", ready=False))
    simulation.run(MINUTE)
    assert "Starting" not in said(simulation)
    simulation = one_big_node(pending=pods(1, "api", "700", ready=False))
    simulation.run(MINUTE)
    assert "Starting" in said(simulation)


def test_a_launch_that_is_no_cheaper_is_discarded_and_not_tried_again():
    mixed = group("mixed", "3920m", {"m6g": 0.07, "m7g": 0.055})
    simulation = Simulation(snapshot(node("a", group("old", "3920m", 0.07), pods(6)), groups=[mixed]), EAGER)
    simulation.cloud.choose_type = lambda _: "m6g"
    simulation.run(120 * MINUTE)
    assert (len(simulation.cloud.launched), simulation.kubernetes.evicted, list(simulation.kubernetes.nodes)) == (
        1,
        [],
        ["a"],
    )
    assert "costs $0.0700 an hour, against $0.0700" in said(simulation)
    assert_tidy(simulation)


def test_a_group_with_no_capacity_costs_no_eviction_and_is_tried_ever_less_often():
    simulation = one_big_node(groups=[MEDIUM])
    simulation.cloud.choose_type = lambda _: None
    simulation.run(70 * MINUTE)
    starts = [at for at, status in simulation.log if status.startswith("Starting")]
    assert len(starts) == 3
    simulation.run(20 * MINUTE, until=lambda: not simulation.snapshot().state.move)
    assert starts[2] - starts[1] > starts[1] - starts[0] + 9 * MINUTE
    assert (simulation.kubernetes.evicted, simulation.cloud.terminated) == ([], [])
    assert_tidy(simulation)


def test_a_request_that_the_autoscaler_cancels_is_not_made_again():
    simulation = one_big_node(groups=[MEDIUM])
    simulation.cloud.choose_type, simulation.cloud.failure_message = lambda _: None, ""
    simulation.run(MINUTE)
    simulation.cloud.resize("medium", 0)
    simulation.run(MINUTE)
    assert "the request to medium was cancelled" in said(simulation)
    assert_tidy(simulation)


def test_an_instance_that_never_joins_is_terminated():
    simulation = one_big_node(groups=[MEDIUM])
    simulation.cloud.boot_seconds = 1000 * MINUTE
    simulation.run(15 * MINUTE)
    assert simulation.cloud.terminated == [simulation.cloud.launched[0].id]
    assert_tidy(simulation)


def test_a_drain_that_a_budget_blocks_is_undone_and_backed_off():
    simulation = one_big_node(objects=[budget("web", allowed=1)])
    run_to(simulation, Phase.DRAINING)
    simulation.kubernetes.budget_floors = [(each, 3) for each, _ in simulation.kubernetes.budget_floors]
    simulation.run(15 * MINUTE)
    assert "shop/web-budget allows 0 disruptions" in simulation.snapshot().state.node_backoffs["a"].why
    assert (simulation.kubernetes.evicted, list(simulation.kubernetes.nodes)) == ([], ["a"])
    assert_tidy(simulation)


@pytest.mark.parametrize("phase", [Phase.LAUNCHING, Phase.CORDONING, Phase.DRAINING])
def test_a_job_that_lands_just_before_the_drain_stops_it(phase):
    simulation = one_big_node()
    run_to(simulation, phase)
    (job,) = snapshot(node("a", BIG, [pod("report", owner="Job")])).cluster.pods
    simulation.kubernetes.pods[job.uid] = job
    simulation.run(5 * MINUTE)
    assert (simulation.kubernetes.evicted, list(simulation.kubernetes.nodes)) == ([], ["a"])
    assert_tidy(simulation)


def test_nothing_is_evicted_if_the_cordon_fails():
    simulation = one_big_node()
    simulation.intercept = lambda action: isinstance(action, MarkNode) and action.node == "a"
    simulation.run(15 * MINUTE)
    assert "a could not be marked" in said(simulation)
    assert (simulation.kubernetes.evicted, list(simulation.kubernetes.nodes)) == ([], ["a"])


def test_a_users_cordon_stops_the_move_and_is_never_lifted():
    simulation = one_big_node()
    run_to(simulation, Phase.LAUNCHING)
    simulation.kubernetes.nodes["a"] = msgspec.structs.replace(simulation.kubernetes.nodes["a"], cordoned=True)
    simulation.run(10 * MINUTE)
    assert simulation.kubernetes.nodes["a"].cordoned
    assert (simulation.kubernetes.evicted, list(simulation.kubernetes.nodes)) == ([], ["a"])


def test_when_the_room_runs_out_in_mid_drain_one_source_is_spared():
    dear = group("dear", "1930m", 0.06)
    cluster = snapshot(node("a", dear, pods(3)), node("b", dear, pods(3, "api")), groups=[MEDIUM])
    simulation = Simulation(cluster, BALANCED)
    simulation.run(10 * MINUTE, until=lambda: simulation.kubernetes.evicted)
    simulation.kubernetes.scale(WEB, 5)
    simulation.run(10 * MINUTE)
    assert "its room is needed" in said(simulation)
    assert len(simulation.cloud.terminated) == 1
    assert_tidy(simulation)


def test_when_aws_stops_answering_the_cordon_is_lifted():
    simulation = one_big_node()
    simulation.kubernetes.start_seconds = 5 * MINUTE
    run_to(simulation, Phase.DRAINING)
    simulation.intercept = lambda action: isinstance(action, ReadGroups | Resize | Terminate)
    simulation.run(30 * MINUTE)
    assert not simulation.kubernetes.nodes["a"].cordoned
    assert simulation.log[-1][1] == "No move: AWS has stopped answering"


def test_moved_pods_are_left_alone_for_the_cool_down():
    simulation = one_big_node(preset=replace(BALANCED, min_node_age_seconds=0))
    simulation.run(10 * MINUTE)
    simulation.prices = Prices({**simulation.prices.spot, ("medium.type", ZONE): 0.01})
    simulation.run(15 * MINUTE)
    assert simulation.cost == 0.04
    simulation.run(20 * MINUTE)
    assert simulation.cost == 0.01


def test_with_its_state_lost_it_lifts_its_marks():
    simulation = one_big_node()
    run_to(simulation, Phase.DRAINING)
    simulation.stored_state = ""
    simulation.restart_scaler()
    simulation.run(0.1)
    assert not any(each.marks for each in simulation.kubernetes.nodes.values())
    simulation.run(15 * MINUTE)
    assert simulation.cost == 0.04
    assert_tidy(simulation)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_stale_read_leads_to_no_second_termination(restarted):
    simulation = one_big_node()
    run_to(simulation, Phase.RETIRING)
    simulation.faults.aws_stale_seconds = lambda: 20
    run_until(simulation, lambda: simulation.cloud.terminated)
    if restarted:
        simulation.restart_scaler()
    simulation.run(5 * MINUTE)
    assert simulation.cloud.termination_calls == ["i-a"]
    assert_tidy(simulation)


def test_a_pause_does_not_uncordon_a_node_whose_termination_has_yet_to_show():
    simulation = one_big_node()
    run_to(simulation, Phase.RETIRING)
    simulation.faults.aws_stale_seconds = lambda: 20
    run_until(simulation, lambda: simulation.cloud.terminated)
    simulation.pause = ""
    simulation.run(10)
    assert simulation.kubernetes.nodes["a"].cordoned


@pytest.mark.parametrize("undone", [False, True], ids=["the old node", "an unused new one"])
def test_time_that_the_scaler_was_away_is_not_taken_for_failed_tries_to_terminate(undone):
    simulation = one_big_node()
    simulation.autoscaler.unneeded_seconds = math.inf
    run_to(simulation, Phase.OPENING)
    simulation.pause = "" if undone else None
    simulation.faults.restart_seconds = 60 * MINUTE
    simulation.faults.fate = lambda write: Fate.KILLED_BEFORE if isinstance(write, Terminate) else Fate.DONE
    simulation.run(10 * MINUTE)
    simulation.faults.fate = lambda _: Fate.DONE
    simulation.run(60 * MINUTE)
    assert simulation.cloud.terminated == ["i-sim00001" if undone else "i-a"]
    assert_tidy(simulation)


def test_a_released_pod_is_given_back_and_not_evicted_once_the_window_has_closed():
    held, objects = deployment("web", 1)
    preset = replace(EAGER, windows=Windows.parse("23:00-00:11"), drain_timeout_seconds=30 * MINUTE)
    simulation = one_big_node(*held, objects=objects, preset=preset)
    simulation.kubernetes.start_seconds = 12 * MINUTE
    simulation.run(30 * MINUTE)
    assert "its window has closed" in said(simulation)
    assert simulation.kubernetes.evicted == []
    assert_tidy(simulation)


def test_a_pod_that_has_become_the_only_ready_one_unseen_is_not_evicted():
    nodes = node("a", BIG, pods(1)), node("own", BIG, pods(1), in_group=False)
    simulation = Simulation(snapshot(*nodes, groups=[]), EAGER)
    run_to(simulation, Phase.DRAINING)
    held = simulation.kubernetes.pods
    held.update({uid: msgspec.structs.replace(each, ready=False) for uid, each in held.items()})
    simulation.run(1)
    simulation.faults.lag_seconds = {"pods": 20}
    held["shop/web-1"] = msgspec.structs.replace(held["shop/web-1"], ready=True)
    simulation.run(MINUTE)
    assert simulation.kubernetes.evicted == []


def test_no_move_starts_while_an_earlier_cordon_has_yet_to_be_lifted():
    nodes = node("a", BIG, pods(2)), node("b", BIG, pods(2, "api")), node("own", BIG, in_group=False)
    simulation = Simulation(snapshot(*nodes, groups=[]), replace(EAGER, max_nodes_per_move=1))
    simulation.intercept = lambda action: isinstance(action, MarkNode) and not action.marks
    run_to(simulation, Phase.DRAINING)
    simulation.kubernetes.nodes.update(
        {
            name: msgspec.structs.replace(each, opt_out="karpenter.sh/do-not-disrupt=true")
            for name, each in simulation.kubernetes.nodes.items()
            if each.cordoned
        }
    )
    simulation.run(5 * MINUTE)
    assert said(simulation).count("Starting a move") == 1
    simulation.intercept = lambda _: False
    simulation.run(5 * MINUTE)
    assert said(simulation).count("Starting a move") == 2


def test_an_undo_that_resumes_after_an_outage_has_time_to_wait_for_load_balancers():
    simulation = one_big_node(objects=[load_balancer("web")])
    simulation.autoscaler.unneeded_seconds = math.inf
    run_to(simulation, Phase.OPENING)
    simulation.pause = ""
    run_to(simulation, Phase.UNDOING)
    simulation.faults.kubernetes_down = True
    simulation.run(60 * MINUTE)
    simulation.faults.kubernetes_down = False
    simulation.run(10 * MINUTE)
    assert simulation.cloud.terminated == ["i-sim00001"]


def test_observing_it_says_what_it_would_do_and_writes_nothing():
    simulation, actions = one_big_node(preset=replace(EAGER, mode=Mode.OBSERVE)), []
    state, simulation.intercept = simulation.stored_state, actions.append
    simulation.run(10 * MINUTE)
    assert {type(action) for action in actions} == {ReadGroups, Replan}
    assert simulation.stored_state == state
    assert "would remove a, launch small, evict 3" in said(simulation)


def test_when_it_does_nothing_it_says_why():
    simulation = Simulation(snapshot(node("a", SMALL, [pod("api")])), EAGER)
    simulation.run(MINUTE)
    assert "1 single-replica (a: shop/api-1 is the only replica" in said(simulation)


@settings(max_examples=25)
@given(clusters())
def test_any_cluster_settles_no_dearer_with_no_workload_ever_dark(cluster):
    simulation = Simulation(cluster, EAGER)
    before = simulation.cost
    simulation.run(45 * MINUTE)
    assert simulation.cost <= before + 1e-9
    assert_tidy(simulation)
