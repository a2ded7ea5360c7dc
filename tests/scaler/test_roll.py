"""Replacing outdated nodes, by the real tick on the simulator and under the audit."""

from dataclasses import replace

import pytest
from msgspec import structs

from eks_spot.controller import roll
from eks_spot.controller.actions import Announce, Evict, Resize
from eks_spot.model.groups import Instance
from eks_spot.model.prices import Prices
from eks_spot.model.settings import Mode
from eks_spot.model.state import Phase
from eks_spot.planner import outdated_nodes
from eks_spot.sim import Simulation
from tests.builders import BALANCED, budget, group, node, pod, pods, snapshot
from tests.scaler.audit import Audit, leftovers
from tests.scaler.outdated import ON_HINTS, ZONAL, A, hint, hinted, old, six_nodes
from tests.scaler.simulated import MINUTE, assert_tidy, recorded, run_to, run_until, said

NEVER = 10**9
QUICK = replace(BALANCED, launch_timeout_seconds=90, backoff_seconds=150)
OWN_TEMPLATES = [{**each, "template": f"lt-{each['name']}"} for each in ZONAL]


def audited(start, preset=BALANCED):
    simulation = Simulation(start, preset)
    Audit(simulation)
    return simulation


def record(simulation):
    return simulation.snapshot().state.roll


def behind(simulation):
    return sum(group.has_outgrown(each) for group in simulation.cloud.groups.values() for each in group.instances)


def finish(simulation, minutes=30):
    run_until(simulation, lambda: not behind(simulation), minutes)
    simulation.run(2 * MINUTE)
    assert (list(leftovers(simulation)), record(simulation).outdated_nodes) == ([], 0)


def change_templates(simulation, version):
    for name, each in simulation.cloud.groups.items():
        template = each.launches_from.split()[0]
        simulation.cloud.groups[name] = structs.replace(each, launches_from=f"{template} version {version}")


def warnings(simulation, reason):
    return [event for event in simulation.events.values() if event.warning and event.reason == reason]


def stopped(groups=ZONAL):
    simulation = audited(six_nodes(groups), QUICK)
    simulation.cloud.boot_seconds = NEVER
    simulation.run(3 * MINUTE)
    assert record(simulation).stopped
    return simulation


def test_r33_six_nodes_are_listed_and_replaced_new_before_old():
    simulation, ready = audited(six_nodes()), []
    simulation.run(30)
    assert record(simulation).outdated_nodes == 6
    simulation.run(6 * MINUTE, until=lambda: ready.append(len(simulation.kubernetes.nodes)))
    finish(simulation)
    assert (min(ready), len(simulation.cloud.launched), len(simulation.kubernetes.evicted)) == (6, 6, 18)
    assert {event.reason for event in simulation.events.values()} == {"ReplacingOutdated"}
    assert_tidy(simulation)


def test_r33_one_budget_holds_for_all_groups():
    simulation = audited(six_nodes(), replace(BALANCED, max_nodes_per_move=1, max_moves_per_hour=2))
    simulation.run(10 * MINUTE)
    assert behind(simulation) == 4


@pytest.mark.parametrize("groups", [ZONAL, OWN_TEMPLATES], ids=["one template", "a template each"])
def test_r33_the_roll_stops_if_the_first_node_never_joins(groups):
    simulation = stopped(groups)
    simulation.restart_scaler()
    simulation.run(6 * MINUTE)
    assert (len(simulation.cloud.launched), simulation.kubernetes.evicted, behind(simulation)) == (1, [], 6)
    (event,) = warnings(simulation, "RollStopped")
    for text in (event.message, simulation.log[-1][1]):
        assert "i-sim00001 of spot-a, the first node from" in text
        assert "correct the launch template" in text
    assert_tidy(simulation)


def test_a_stopped_roll_goes_on_when_the_template_changes_again():
    simulation = stopped()
    simulation.cloud.boot_seconds = 60
    change_templates(simulation, 3)
    finish(simulation)
    assert not record(simulation).stopped


def test_a_stopped_roll_goes_on_once_a_node_of_that_version_is_ready():
    simulation = stopped()
    simulation.cloud.boot_seconds = 60
    simulation.cloud.resize("spot-b", 3)
    run_until(simulation, lambda: not record(simulation).stopped)
    run_until(simulation, lambda: not behind(simulation), 30)


def test_going_back_to_the_old_version_leaves_nothing_to_do():
    simulation = stopped()
    change_templates(simulation, 1)
    simulation.run(2 * MINUTE)
    assert (record(simulation).stopped, record(simulation).outdated_nodes) == (False, 0)


def test_a_lack_of_capacity_does_not_stop_the_roll_and_another_group_serves():
    simulation = audited(snapshot(old("a"), groups=ZONAL), QUICK)
    simulation.cloud.choose_type = lambda group: None if group.name == "spot-a" else group.types[0]
    run_until(simulation, lambda: not behind(simulation))
    assert [each.zone for each in simulation.cloud.launched] == ["us-east-1b"]
    assert not warnings(simulation, "RollStopped")


def test_a_template_that_changes_during_a_launch_costs_no_eviction():
    simulation = audited(six_nodes())
    run_until(simulation, lambda: simulation.cloud.launched)
    change_templates(simulation, 3)
    run_to(simulation, Phase.UNDOING)
    assert not simulation.kubernetes.evicted
    finish(simulation, 40)


@pytest.mark.parametrize("phase", [Phase.LAUNCHING, Phase.DRAINING, Phase.RETIRING])
def test_a_restart_in_mid_roll_buys_and_evicts_nothing_twice(phase):
    simulation = audited(six_nodes())
    for _ in range(2):
        run_to(simulation, phase)
        simulation.restart_scaler()
        run_until(simulation, lambda: not simulation.snapshot().state.move)
    finish(simulation)
    assert (len(simulation.cloud.launched), len(simulation.kubernetes.evicted)) == (6, 18)


def test_a_roll_needs_no_prices():
    finish(audited(replace(six_nodes(), prices=Prices({}, {}))))


def test_a_group_at_its_minimum_is_rolled_empty_nodes_too():
    least = group("least", "3920m", 0.075, version=2, MinSize=2)
    simulation = audited(snapshot(old("a", least), old("b", least, []), groups=[least]))
    finish(simulation)
    assert simulation.cloud.groups["least"].desired == 2


def test_r32_a_new_version_ends_no_instance_while_the_roll_is_off_or_paused():
    off, paused = audited(six_nodes(), replace(BALANCED, replace_outdated=False)), audited(six_nodes())
    paused.pause = "not today"
    for simulation in (off, paused):
        simulation.run(2 * MINUTE)
        assert (simulation.cloud.launched, simulation.cloud.terminated) == ([], [])
        assert record(simulation).outdated_nodes == 6


def test_r32_nothing_is_outdated_until_the_template_changes():
    simulation = audited(snapshot(node("a", A, pods(3, cpu="1200m")), groups=[A]))
    simulation.run(2 * MINUTE)
    assert not simulation.cloud.launched
    change_templates(simulation, 3)
    finish(simulation)
    assert simulation.cloud.terminated == ["i-a"]


def test_in_observe_it_says_what_it_would_do():
    simulation = Simulation(six_nodes(), replace(BALANCED, mode=Mode.OBSERVE))
    writes = recorded(simulation, Resize | Evict | Announce)
    simulation.run(2 * MINUTE)
    assert "it would remove spot-a-1, launch spot-a, evict 3, as outdated (from lt-1 version 1" in said(simulation)
    assert writes == []


def test_a_node_that_cannot_be_replaced_is_reported_once_when_overdue_by_a_clock_that_outlasts_a_restart():
    start = snapshot(old("a"), groups=[A], objects=[budget("web", 0)])
    simulation = audited(start, replace(BALANCED, outdated_overdue_seconds=10 * MINUTE))
    sent = recorded(simulation, Announce)
    simulation.run(8 * MINUTE)
    assert (record(simulation).overdue_nodes, sent) == (0, [])
    simulation.restart_scaler()
    simulation.run(6 * MINUTE)
    ((_, event),) = sent
    assert (record(simulation).overdue_nodes, event.reason, event.warning) == (1, "OutdatedOverdue", True)
    assert "shop/web-budget allows 0" in event.message
    assert "a: it is outdated and overdue, but shop/web-budget" in simulation.log[-1][1]


def hint_at(simulation, instance_ids):
    state, now = simulation.snapshot().state, simulation.clock.now
    if new := [hint(each, now) for each in instance_ids if each not in {h.instance_id for h in state.hints}]:
        simulation.stored_state = structs.replace(state, hints=(*state.hints, *new)).dump()


def test_r28_hinted_nodes_are_replaced_first_and_hints_on_their_replacements_make_no_loop():
    groups = [{**each, "tags": ON_HINTS} for each in ZONAL]
    nodes = [node(f"n{number}", groups[number >= 6], pods(3, cpu="1200m")) for number in range(10)]
    start = hinted(snapshot(*nodes, groups=groups), *(f"n{number}" for number in range(6)))
    simulation = audited(start, replace(BALANCED, max_zone_share=1, max_spot_pool_share=1))
    for _ in range(4):
        simulation.run(3 * MINUTE)
        hint_at(simulation, [each.id for each in simulation.cloud.launched])
    assert sorted(simulation.cloud.terminated) == [f"i-n{number}" for number in range(6)]
    assert len(simulation.cloud.launched) == 6
    assert "us-east-1a" not in {each.zone for each in simulation.cloud.launched}
    assert_tidy(simulation)
    hours_later = replace(simulation.snapshot(), now=simulation.clock.now + 300 * MINUTE)
    state, _ = roll.noted(hours_later, BALANCED, None)
    assert outdated_nodes(replace(hours_later, state=state), BALANCED) == {}


def test_r28_a_hinted_node_whose_drain_is_stuck_is_uncordoned_at_the_limit():
    of = {**A, "tags": ON_HINTS}
    start = hinted(snapshot(node("a", of, pods(3, cpu="1200m")), groups=[of], objects=[budget("web", 0)]), "a")
    simulation = audited(start, replace(BALANCED, wait_for_budgets=True))
    run_to(simulation, Phase.DRAINING)
    simulation.run(BALANCED.drain_timeout_seconds + MINUTE)
    assert (simulation.kubernetes.nodes["a"].cordoned, simulation.kubernetes.evicted) == (False, [])


def test_the_record_stays_small_however_many_nodes_and_versions_there_are():
    world = snapshot(*(old(f"n{number}", A, [pod()]) for number in range(1000)), groups=[A])
    instances = tuple(Instance(f"i-n{n}", "t", "z", launched_from=f"lt-1 version {n + 3}") for n in range(1000))
    world = replace(world, groups=[structs.replace(world.groups[0], name="g" * 255, instances=instances)])
    state, _ = roll.noted(world, BALANCED, None)
    assert (state.roll.outdated_nodes, len(state.dump()) < 60_000) == (1000, True)
    later = replace(world, state=state, now=world.now + BALANCED.outdated_overdue_seconds)
    state, events = roll.noted(later, BALANCED, None)
    assert (state.roll.overdue_nodes, len(events)) == (1000, 20)
    assert roll.noted(replace(later, state=state), BALANCED, None) == (state, [])
