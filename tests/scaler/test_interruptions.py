"""Notices, on the simulator."""

from dataclasses import replace

import msgspec
import pytest

from eks_spot.controller.actions import Evict, Expel, MarkNode, Release, Resize, Terminate
from eks_spot.model import keys
from eks_spot.model.cluster import Mark
from eks_spot.model.notices import Cause
from eks_spot.model.pods import Owner, Plea
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Mode, OptOut
from eks_spot.model.state import Phase, State
from eks_spot.sim.faults import Fate
from tests.builders import BALANCED, BIG, EAGER, MEDIUM, NOW, SMALL, budget, group, node, pod, pods
from tests.scaler import apps, objects
from tests.scaler.doomed import DAY, STILL, assert_replaced, cluster, full
from tests.scaler.simulated import MINUTE, assert_tidy, homes, recorded, run_to, run_until, said

START = NOW.timestamp()
KEEP = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def first_times(simulation, kinds):
    found = recorded(simulation, kinds)
    return lambda: {action.pod: at - START for at, action in reversed(found)}


def reasons(simulation):
    return sorted((event.reason, event.name) for event in simulation.events.values() if event.warning)


def test_a_pod_is_told_to_stop_in_time_whatever_protects_it():  # R25
    held = [
        pod("p", terminationGracePeriodSeconds=60),
        pod("q", annotations=KEEP, terminationGracePeriodSeconds=300),
    ]
    simulation = cluster(node("a", MEDIUM, held), node("b", MEDIUM, [pod("p")]), objects=[budget("p", 0)])
    told = first_times(simulation, Expel)
    simulation.cloud.interrupt("i-a")
    simulation.run(3 * MINUTE)
    assert told()["shop/q-1"] < 1
    assert 45 <= told()["shop/p-1"] <= 55
    assert reasons(simulation) == [("BudgetBypassed", "shop/p-1"), ("Interrupted", "a")]
    assert not simulation.kubernetes.killed


def test_the_deadline_counts_from_the_event_and_not_from_when_it_is_read():  # R25
    simulation = cluster(node("a", MEDIUM, [pod("job", owner="Job")]))
    told = first_times(simulation, Expel)
    simulation.cloud.interrupt("i-a")
    late, simulation.queue = simulation.queue, []
    simulation.run(MINUTE)
    simulation.queue = late
    simulation.run(MINUTE)
    assert told() == {"shop/job-1": 80}


def test_no_budget_is_bypassed_while_there_is_time():
    simulation = cluster(node("a", MEDIUM, pods(2)), node("b", MEDIUM, pods(2)), objects=[budget("web", 0)])
    simulation.cloud.tell(Cause.MAINTENANCE, "i-a", 30 * MINUTE)
    simulation.run(29 * MINUTE)
    assert not simulation.kubernetes.evicted
    assert simulation.kubernetes.nodes["a"].cordoned
    simulation.run(2 * MINUTE)
    assert simulation.cloud.terminated == ["i-a"]
    assert [reason for reason, _ in reasons(simulation)] == ["BudgetBypassed", "BudgetBypassed", "Interrupted"]


def test_many_notices_are_handled_side_by_side_and_the_move_under_way_gives_way():  # R26
    doomed = [node(f"d{number}", MEDIUM, pods(2, f"app{number}", cpu="1900m")) for number in range(15)]
    simulation = cluster(
        node("dear", BIG, pods(3)), *doomed, settings=EAGER, groups=[SMALL], objects=[budget("app0", 0)]
    )
    run_to(simulation, Phase.LAUNCHING)
    for number in range(15):
        simulation.cloud.interrupt(f"i-d{number}")
    simulation.run(1)
    assert sum(Mark.CORDONED in each.marks for each in simulation.kubernetes.nodes.values()) == 15
    assert "Undoing the move: d0 is being drained" in said(simulation)
    simulation.run(118)
    assert said(simulation).count("Starting a move") == 1 or len(simulation.cloud.terminated) >= 15
    simulation.run(2 * MINUTE)
    assert not simulation.kubernetes.killed
    assert not any(name.startswith("d") and name != "dear" for _, name in homes(simulation))
    assert not simulation.snapshot().state.node_backoffs


def test_a_doomed_node_is_no_room_for_anothers_pods():  # R26
    simulation = cluster(node("a", MEDIUM, pods(2)), node("b", MEDIUM, pods(2, "api")))
    simulation.cloud.boot_seconds = 45
    simulation.cloud.interrupt("i-a")
    simulation.cloud.interrupt("i-b")
    simulation.run(5 * MINUTE)
    assert len(simulation.kubernetes.evicted) == 4
    assert_replaced(simulation, nodes=1)


def test_rebalance_hints_only_mark_the_pool_as_riskier():  # R28
    simulation = full(10, settings=BALANCED)
    writes = recorded(simulation, Evict | Expel | MarkNode | Resize | Terminate)
    for number in [*range(6), 0]:
        simulation.cloud.tell(Cause.REBALANCE, f"i-n{number}")
    simulation.run(3 * MINUTE)
    assert simulation.snapshot().recent_interruptions == {("medium.type", "us-east-1a"): 6}
    assert not replace(simulation.snapshot(), now=START + DAY).recent_interruptions
    assert (writes, simulation.queue) == ([], [])


@pytest.mark.parametrize("boot_seconds", [45, 90])
@pytest.mark.parametrize("counts_our_request", [True, False])
def test_one_lost_node_is_replaced_once(boot_seconds, counts_our_request):  # R30
    simulation = full()
    simulation.cloud.boot_seconds, simulation.autoscaler_loop.counts_others_requests = boot_seconds, counts_our_request
    evictions = first_times(simulation, Evict | Expel)
    simulation.cloud.interrupt("i-n0")
    simulation.run(2)
    assert simulation.cloud.groups["medium"].desired == 6
    simulation.cloud.tell(Cause.RECLAIM, "i-n0", 118)
    simulation.run(20)
    simulation.restart_scaler()
    simulation.run(10 * MINUTE)
    assert min(boot_seconds, 80) <= min(evictions().values()) <= min(boot_seconds, 80) + 2
    assert_replaced(simulation, nodes=5)


@pytest.mark.parametrize("fate", [Fate.KILLED_BEFORE, Fate.KILLED_AFTER, Fate.UNANSWERED])
def test_a_fault_at_any_write_buys_no_second_node(fate):  # R30
    def run(fails_at):
        simulation, writes = cluster(node("n0", MEDIUM, pods(1, cpu="3")), node("n1", MEDIUM, pods(1, cpu="3"))), []
        simulation.faults.fate = lambda write: writes.append(write) or (fate if len(writes) == fails_at else Fate.DONE)
        simulation.cloud.interrupt("i-n0")
        simulation.run(4 * MINUTE)
        return simulation, len(writes)

    for fails_at in range(1, run(0)[1] + 1):
        simulation, _ = run(fails_at)
        assert_replaced(simulation, nodes=2)


def test_a_node_that_someone_else_bought_for_the_same_pods_is_removed():  # R30
    simulation = full()
    simulation.autoscaler.unneeded_seconds = DAY
    simulation.cloud.interrupt("i-n0")
    simulation.run(85)
    simulation.cloud.resize("medium", simulation.cloud.groups["medium"].desired + 1)
    simulation.run(10 * MINUTE)
    assert "a replacement too many" in said(simulation)
    assert_replaced(simulation, nodes=5, launched=2)


def test_no_node_is_bought_where_there_is_room_and_a_workload_keeps_a_ready_pod():
    simulation = cluster(node("a", MEDIUM, pods(2)), node("b", MEDIUM, pods(2, "api")))
    simulation.cloud.interrupt("i-a")
    run_until(simulation, lambda: simulation.cloud.terminated, minutes=1)
    simulation.run(3 * MINUTE)
    assert_replaced(simulation, nodes=1, launched=0)


def test_a_single_replica_gets_its_successor_first():
    held, owners = apps.deployment("api", 1)
    simulation = cluster(node("a", MEDIUM, held), node("b", MEDIUM, pods(2)), objects=owners)
    released = recorded(simulation, Release)
    simulation.cloud.interrupt("i-a")
    simulation.run(4 * MINUTE)
    assert released
    assert_replaced(simulation, nodes=1, launched=0)


@pytest.mark.parametrize(("opts_out", "leaves_by"), [("", Evict), ("pod", Expel), ("node", Expel)])
def test_a_single_replica_that_opts_out_while_its_successor_starts_is_left_to_run(opts_out, leaves_by):
    held, owners = apps.deployment("api", 1)
    simulation = cluster(node("a", MEDIUM, held), node("b", MEDIUM, pods(2)), objects=owners)
    kubernetes, departures = simulation.kubernetes, recorded(simulation, Evict | Expel)
    simulation.cloud.interrupt("i-a")
    run_until(simulation, lambda: any(each.released for each in kubernetes.pods.values()))
    (released,), text = (each for each in kubernetes.pods.values() if each.released), f"{keys.DO_NOT_DISRUPT}=true"
    if opts_out == "pod":
        kubernetes.pods[released.uid] = msgspec.structs.replace(released, pleas=(Plea(OptOut.KARPENTER, text),))
    if opts_out == "node":
        kubernetes.nodes["a"] = msgspec.structs.replace(kubernetes.nodes["a"], opt_out=text)
    simulation.run(4 * MINUTE)
    assert {type(action) for _, action in departures} == {leaves_by}
    assert not kubernetes.went_dark


def test_the_replacement_is_the_cheapest_that_holds_the_pods_in_their_zone():
    held, volumes = apps.stateful_set("db", ["us-east-1a"], "3")
    groups = [SMALL, MEDIUM, group("elsewhere", "3920m", 0.01, zone="us-east-1b")]
    simulation = cluster(node("a", BIG, held), groups=groups, objects=volumes)
    simulation.cloud.interrupt("i-a")
    simulation.run(5 * MINUTE)
    assert [each.type for each in simulation.cloud.launched] == ["medium.type"]


def test_a_replacement_that_cannot_launch_is_asked_of_another_group():
    simulation = full(groups=[MEDIUM, group("on-demand", "3920m", 0.19, market="on-demand")])
    simulation.cloud.choose_type = lambda of: None if of.name == "medium" else of.types[0]
    simulation.cloud.interrupt("i-n0")
    run_until(simulation, lambda: simulation.cloud.launched, minutes=0.25)
    simulation.run(5 * MINUTE)
    assert_replaced(simulation, nodes=5)


def test_it_needs_no_prices_and_goes_on_during_a_pause():
    simulation = full(groups=[MEDIUM, BIG])
    simulation.prices, simulation.pause = Prices(), "a release"
    simulation.cloud.interrupt("i-n0")
    simulation.run(5 * MINUTE)
    assert [each.type for each in simulation.cloud.launched] == ["medium.type"]
    assert_replaced(simulation, nodes=5)


@pytest.mark.parametrize(
    "limits", [{"MinSize": 2}, {"tags": {"eks-spot/pool": "p", "eks-spot/pool-max-nodes": "2"}}, {"MaxSize": 2}]
)
def test_a_group_at_a_limit_ends_with_as_many_nodes_as_it_had(limits):
    limited = group("limited", "3920m", 0.075, **limits)
    simulation = full(2, limited, groups=[limited])
    simulation.cloud.interrupt("i-n0")
    simulation.run(8 * MINUTE)
    assert_replaced(simulation, nodes=2)


def test_an_unprotected_group_is_not_raised_and_the_autoscaler_is_shown_a_pending_pod_at_once():
    exposed = group("exposed", "3920m", 0.075, NewInstancesProtectedFromScaleIn=False)
    simulation = full(2, exposed, groups=[exposed], settings=replace(STILL, launches_unprotected=False))
    raises = recorded(simulation, Resize)
    simulation.cloud.interrupt("i-n0")
    run_until(simulation, lambda: simulation.cloud.launched, minutes=0.5)
    assert not raises


def test_a_job_runs_until_it_needs_the_rest_of_the_time_to_stop():
    simulation = cluster(node("a", MEDIUM, [pod("job", owner="Job"), *pods(1)]), node("b", MEDIUM, pods(2)))
    told = first_times(simulation, Evict | Expel)
    simulation.cloud.interrupt("i-a")
    simulation.run(3 * MINUTE)
    assert told()["shop/web-1"] < 2
    assert told()["shop/job-1"] == 80


def test_a_pod_that_is_slow_to_stop_has_until_the_last_seconds_and_the_group_does_not_refill():
    simulation = full()
    simulation.kubernetes.stop_seconds = 300
    ends = recorded(simulation, Terminate)
    simulation.cloud.interrupt("i-n0")
    simulation.run(8 * MINUTE)
    assert [at - START for at, _ in ends] == [115]
    assert_replaced(simulation, nodes=5)


def test_the_node_waits_for_its_volumes_and_leaves_the_load_balancers():
    simulation = full(objects=[apps.load_balancer("web")])
    simulation.cloud.boot_seconds = 10
    simulation.cloud.interrupt("i-n0")
    simulation.run(110)
    assert Mark.UNLISTED in simulation.kubernetes.nodes["n0"].marks
    assert not simulation.cloud.terminated
    simulation.run(6)
    assert simulation.cloud.terminated == ["i-n0"]


def test_maintenance_is_met_at_once_and_gently():
    simulation = full()
    forced = recorded(simulation, Expel)
    simulation.cloud.tell(Cause.MAINTENANCE, "i-n0", 14 * DAY)
    simulation.run(10 * MINUTE)
    assert (simulation.cloud.terminated, forced) == (["i-n0"], [])
    assert_replaced(simulation, nodes=5)


@pytest.mark.parametrize("called_off", [True, False])
def test_a_node_that_does_not_go_after_all_is_opened_again(called_off):
    simulation = cluster(node("a", MEDIUM, annotations={"karpenter.sh/do-not-disrupt": "true"}))
    simulation.cloud.tell(Cause.MAINTENANCE, "i-a", 10 * MINUTE)
    simulation.run(MINUTE)
    assert simulation.kubernetes.nodes["a"].cordoned
    if called_off:
        simulation.cloud.tell(Cause.CALLED_OFF, "i-a")
    simulation.run(MINUTE if called_off else 25 * MINUTE)
    assert not simulation.cloud.terminated
    assert_tidy(simulation)


def test_pods_that_sit_out_a_distant_maintenance_hold_up_no_move_and_buy_no_node():
    kept = node("kept", MEDIUM, pods(2, "job", cpu="1900m", owner="Job"))
    simulation = cluster(kept, node("dear", BIG, pods(3)), settings=EAGER, groups=[SMALL])
    simulation.cloud.tell(Cause.MAINTENANCE, "i-kept", 14 * DAY)
    simulation.run(25 * MINUTE)
    assert (simulation.cloud.terminated, len(simulation.cloud.launched)) == (["i-dear"], 1)


@pytest.mark.parametrize("refill", [True, False])
@pytest.mark.parametrize("event_is_lost", [True, False])
def test_the_hook_holds_a_termination_until_the_node_is_drained(refill, event_is_lost):
    ours = group("ours", "3920m", 0.075, tags={"eks-spot/pool": "general"})
    simulation = full(3, ours, groups=[ours])
    simulation.run(10)
    simulation.cloud.terminate("i-n0", refill=refill)
    if event_is_lost:
        simulation.queue.clear()
    run_until(simulation, lambda: "n0" not in simulation.kubernetes.nodes, minutes=4)
    simulation.run(MINUTE)
    assert_replaced(simulation, nodes=3)


def test_the_hook_does_not_delay_an_ordinary_removal():
    simulation = cluster(node("dear", BIG, pods(3)), settings=EAGER, groups=[SMALL])
    run_until(simulation, lambda: simulation.cloud.terminated)
    simulation.run(35)
    assert "dear" not in simulation.kubernetes.nodes
    assert not (simulation.snapshot().state.losses or simulation.snapshot().state.interruptions)


@pytest.mark.parametrize("mode", [Mode.ON, Mode.OBSERVE])
@pytest.mark.parametrize(("held", "warned"), [([], False), (pods(1), True)])
def test_the_end_of_a_node_that_the_autoscaler_removes_is_news_only_if_it_holds_a_pod(mode, held, warned):
    going = node("going", MEDIUM, held, taints=[{"key": keys.AUTOSCALER_DELETION_TAINT, "effect": "NoSchedule"}])
    simulation = cluster(node("other", MEDIUM, pods(2)), going, settings=replace(STILL, mode=mode))
    # The last read of the groups still has it in service.
    simulation.cloud.tell(Cause.TERMINATED, "i-going", 0)
    simulation.run(1)
    assert ("Draining going" in said(simulation)) is warned


@pytest.mark.parametrize(("cause", "terminated"), [(Cause.TERMINATED, ["i-n0"]), (Cause.STOPPED, [])])
def test_the_pods_of_a_machine_that_is_gone_are_replaced_at_once_and_a_stopped_one_is_kept(cause, terminated):
    simulation = full()
    simulation.cloud.tell(cause, "i-n0", 0)
    simulation.run(10)
    assert (len(simulation.kubernetes.evicted), len(simulation.cloud.launched)) == (3, 1)
    assert simulation.cloud.terminated == terminated


def test_notices_about_other_instances_and_system_nodes_are_dropped():
    system = node("system", MEDIUM, pods(2), labels={"eks-spot/system": "true"})
    simulation = cluster(system, node("foreign", MEDIUM, pods(2, "api"), in_group=False))
    writes = recorded(simulation, Evict | Expel | MarkNode | Resize | Terminate)
    for instance_id in ("i-system", "i-foreign", "i-elsewhere"):
        simulation.cloud.tell(Cause.RECLAIM, instance_id, 120)
    simulation.run(2 * MINUTE)
    assert (writes, simulation.queue) == ([], [])


def test_in_observe_a_notice_is_only_reported():
    simulation = full(settings=replace(STILL, mode=Mode.OBSERVE))
    writes = recorded(simulation, Evict | Expel | MarkNode | Resize | Terminate)
    simulation.cloud.interrupt("i-n0")
    simulation.run(MINUTE)
    assert said(simulation).count("Observing. In mode on: Draining n0: AWS is taking it back, with 2m left") == 1
    assert (writes, simulation.queue) == ([], [])


def test_a_notice_stays_on_the_queue_until_the_state_has_it():
    simulation = full()
    simulation.faults.fate = lambda write: Fate.FAILED if isinstance(write, State) else Fate.DONE
    simulation.cloud.interrupt("i-n0")
    simulation.run(10)
    assert len(simulation.queue) == 1
    assert simulation.kubernetes.ready_pods(Owner("ReplicaSet", "shop", "web")) == 15


def test_pods_that_must_be_apart_get_a_node_each():
    nodes = [node(name, SMALL, [pod(**objects.apart_from("web"))], labels={objects.HOST: name}) for name in "abc"]
    simulation = cluster(*nodes, groups=[SMALL])
    simulation.cloud.interrupt("i-a")
    simulation.cloud.interrupt("i-b")
    simulation.run(6 * MINUTE)
    assert_replaced(simulation, nodes=3, launched=2)
