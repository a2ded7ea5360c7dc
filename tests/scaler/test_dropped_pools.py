"""Groups that Pulumi deletes from a live cluster, on the simulator."""

from dataclasses import replace as with_fields
from functools import partial

import pytest
from msgspec.structs import replace

from eks_spot.controller.actions import Expel, Resize
from eks_spot.model import keys
from eks_spot.model.settings import Mode
from tests.builders import NOW, budget, group, node, pod, pods
from tests.scaler.doomed import STILL, assert_replaced, cluster
from tests.scaler.simulated import MINUTE, recorded, run_until, said


def in_pool(pool, name, price, cpu="3920m", **rest):
    return group(name, cpu, price, labels={"pool": pool}, tags={keys.POOL_TAG: pool}, **rest)


OLD_A, OLD_B, NEW = in_pool("old", "old-a", 0.05), in_pool("old", "old-b", 0.04), in_pool("new", "new", 0.09)
EVERY = [OLD_A, OLD_B, NEW]
# Auto Scaling does not act on a lowered capacity at once.
SCALE_IN_SECONDS = 10


def delete(simulation, name, after=0):
    """As the AWS provider does: every size to 0, no protection, and the deletion once the instances have gone."""
    cloud, clock = simulation.cloud, simulation.clock

    def empty():
        old = cloud.groups[name]
        unprotected = tuple(replace(each, protected=False) for each in old.instances)
        cloud._store(replace(old, min_size=0, max_size=0, desired=0, instances=unprotected))
        for each in unprotected:
            clock.after(SCALE_IN_SECONDS, partial(cloud.terminate, each.id, refill=True))
        remove()

    def remove():
        if cloud.groups[name].instances:
            clock.after(5, remove)
        else:
            del cloud.groups[name]

    clock.after(after, empty)


def live(*nodes, groups=EVERY, **rest):
    simulation = cluster(*nodes, groups=groups, **rest)
    simulation.run(MINUTE)
    return simulation


def run_until_deleted(simulation, *names, minutes=5):
    run_until(simulation, lambda: not simulation.cloud.groups.keys() & names, minutes)
    simulation.run(2 * MINUTE)


@pytest.mark.parametrize("sibling_after", [0, 15, 90])
def test_r35_a_dropped_pools_nodes_are_drained_into_another_pool_and_not_into_its_own_last_group(sibling_after):
    simulation = live(node("a", OLD_A, pods(3, cpu="1200m")), objects=[budget("web", 1)])
    forced_or_raised = recorded(simulation, Expel | Resize)
    delete(simulation, "old-a")
    delete(simulation, "old-b", after=sibling_after)
    run_until_deleted(simulation, "old-a", "old-b")
    assert {getattr(action, "group", "forced") for _, action in forced_or_raised} == {"new"}, said(simulation)
    assert_replaced(simulation, nodes=1)


@pytest.mark.parametrize("sibling_after", [0, 5, 20])
@pytest.mark.parametrize("on_sibling", [[], pods(2, "api")], ids=["empty", "busy"])
@pytest.mark.parametrize("room_elsewhere", [True, False])
def test_no_pod_is_evicted_onto_a_node_of_a_group_that_goes_in_the_same_update(
    sibling_after, on_sibling, room_elsewhere
):
    staying = [node("c", NEW, pods(1, "other", cpu="1200m"))] * room_elsewhere
    simulation = live(node("a", OLD_A, pods(3)), node("b", OLD_B, on_sibling), *staying)
    simulation.cloud.shutdown_seconds = 120
    delete(simulation, "old-a")
    delete(simulation, "old-b", after=sibling_after)
    run_until_deleted(simulation, "old-a", "old-b", minutes=6)
    assert len(simulation.kubernetes.evicted) == 3 + len(on_sibling), said(simulation)
    assert_replaced(simulation, nodes=1, launched=int(not room_elsewhere))


def test_a_second_pool_that_goes_in_the_same_update_is_not_bought_in():
    other = in_pool("other", "other", 0.01)
    simulation = live(node("a", OLD_A, pods(3)), groups=[OLD_A, other, NEW])
    raises = recorded(simulation, Resize)
    delete(simulation, "old-a")
    delete(simulation, "other", after=20)
    run_until_deleted(simulation, "old-a", "other")
    assert {action.group for _, action in raises} == {"new"}
    assert_replaced(simulation, nodes=1)


def test_a_dropped_shapes_pods_go_to_the_pools_other_shapes():
    simulation = live(node("a", OLD_A, pods(3, nodeSelector={"pool": "old"})))
    forced = recorded(simulation, Expel)
    delete(simulation, "old-a")
    run_until_deleted(simulation, "old-a")
    assert (simulation.cloud.groups["old-b"].desired, forced) == (1, [])
    assert_replaced(simulation, nodes=1)


def test_a_large_nodes_pods_get_as_many_small_nodes_as_they_need():
    large = in_pool("old", "old-a", 0.2, cpu="15890m", memory="60Gi")
    pairs = [each for number in range(6) for each in pods(2, f"app-{number}", cpu="1200m")]
    simulation = live(node("a", large, pairs), groups=[large, NEW])
    simulation.cloud.boot_seconds = 100
    forced = recorded(simulation, Expel)
    delete(simulation, "old-a")
    run_until_deleted(simulation, "old-a", minutes=6)
    assert not forced
    assert_replaced(simulation, nodes=4, launched=4)


@pytest.mark.parametrize("grace", [180, 300])
def test_a_long_grace_period_does_not_force_every_replica_out_before_there_is_room(grace):
    replicas = pods(3, terminationGracePeriodSeconds=grace)
    simulation = live(node("a", OLD_A, replicas), groups=[OLD_A, NEW], objects=[budget("web", 1)])
    simulation.cloud.boot_seconds = 100
    delete(simulation, "old-a")
    run_until_deleted(simulation, "old-a", minutes=6)
    assert (len(simulation.kubernetes.evicted), bool(simulation.kubernetes.went_dark)) == (3, False)


def test_a_group_that_is_put_back_in_time_gets_its_node_back():
    simulation = live(node("a", OLD_A, pods(3)), groups=[OLD_A, NEW])
    old = simulation.cloud.groups["old-a"]
    unprotected = tuple(replace(each, protected=False) for each in old.instances)
    simulation.cloud._store(replace(old, max_size=0, desired=0, instances=unprotected))
    run_until(simulation, lambda: simulation.kubernetes.nodes["a"].cordoned, 2)
    simulation.cloud._store(old)
    simulation.run(2 * MINUTE)
    assert not (simulation.kubernetes.nodes["a"].cordoned or simulation.kubernetes.evicted)


def test_a_replacement_whose_own_group_goes_later_is_replaced_in_turn():
    other = in_pool("other", "other", 0.01)
    simulation = live(node("a", OLD_A, pods(3)), groups=[OLD_A, other, NEW])
    delete(simulation, "old-a")
    delete(simulation, "other", after=MINUTE)
    run_until_deleted(simulation, "old-a", "other")
    assert_replaced(simulation, nodes=1, launched=2)


def test_pods_that_fit_nowhere_else_are_stopped_in_time_and_do_not_hold_up_the_update():
    tied = [*pods(2, nodeSelector={"pool": "old"}), pod("job", owner="Job", nodeSelector={"pool": "old"})]
    simulation = live(node("a", OLD_A, tied), objects=[budget("web", 0)])
    forced = recorded(simulation, Expel)
    for name in ("old-a", "old-b"):
        delete(simulation, name)
    run_until_deleted(simulation, "old-a", "old-b", minutes=6)
    assert {round(at - NOW.timestamp() - MINUTE) for at, _ in forced} == {SCALE_IN_SECONDS + 260}
    assert not (simulation.kubernetes.killed or simulation.cloud.launched)


def test_while_aws_does_not_answer_the_pods_still_leave_gently_for_room_that_is_there():
    simulation = live(node("a", OLD_A, pods(3)), node("c", NEW, pods(1, "other")))
    forced = recorded(simulation, Expel)
    simulation.faults.aws_throttles = lambda: True
    delete(simulation, "old-a")
    run_until(simulation, lambda: simulation.kubernetes.cluster().is_empty("a"), minutes=4)
    assert not (forced or simulation.kubernetes.went_dark)


def test_a_group_that_is_only_closed_to_growth_keeps_its_protected_nodes():
    closed = in_pool("old", "old-a", 0.05, MaxSize=0, DesiredCapacity=0)
    simulation = live(node("a", closed, pods(3)), groups=[NEW])
    simulation.run(10 * MINUTE)
    assert not (simulation.kubernetes.evicted or simulation.kubernetes.nodes["a"].cordoned)


def test_an_observer_drains_nothing_and_says_so_once():
    simulation = live(node("a", OLD_A, pods(3)), settings=with_fields(STILL, mode=Mode.OBSERVE))
    delete(simulation, "old-a")
    run_until_deleted(simulation, "old-a", minutes=6)
    assert (len(simulation.kubernetes.killed), simulation.kubernetes.evicted) == (3, [])
    assert said(simulation).count("Draining a") == 1
