"""Discounts and the fixed cost of a node, and the check of what a launch really brought."""

from dataclasses import replace

import pytest

from eks_spot.model import keys
from eks_spot.model.prices import Prices
from eks_spot.model.state import Phase
from eks_spot.ranking import live_ranking
from eks_spot.sim import Simulation
from tests.builders import BIG, EAGER, SMALL, group, node, pods, snapshot
from tests.scaler.simulated import MINUTE, run_to, run_until, said

STEADY = group("steady", "1930m", 0.1, market="on-demand")


def tagged(of, **settings):
    return {**of, "tags": {keys.SETTING_TAG_PREFIX + name: text for name, text in settings.items()}}


@pytest.mark.parametrize(
    ("of", "price"),
    [
        (SMALL, 0.05),
        (STEADY, 0.08),
        (tagged(STEADY, on_demand_discount="100%", node_usd_per_hour="0"), 0),
        (tagged(STEADY, on_demand_discount="lots"), 0.08),
        (group("unpriced", "2", 0), None),
    ],
)
def test_a_node_and_a_launch_cost_what_is_paid_in_their_pool(of, price):
    settings = replace(EAGER, on_demand_discount=0.3, node_usd_per_hour=0.01)
    paid = snapshot(node("a", of), groups=[]).as_paid(settings)
    assert [paid.price_of("i-a"), paid.launch_price(paid.groups[0])] == [pytest.approx(price)] * 2
    assert paid.as_paid(settings) is paid


def test_other_settings_replace_the_terms_and_do_not_add_to_them():
    listed = snapshot(node("a", STEADY))
    assert listed.as_paid(EAGER) is listed
    assert listed.as_paid(replace(EAGER, on_demand_discount=0.5)).as_paid(EAGER).price_of("i-a") == 0.1


@pytest.mark.parametrize(("discount", "bought"), [(0.5, "small.type"), (0.7, "steady.type"), (1, "steady.type")])
def test_the_autoscaler_is_steered_by_the_price_paid(discount, bought):
    waiting = snapshot(groups=[SMALL, STEADY], pending=pods(1, ready=False))
    simulation = Simulation(waiting, replace(EAGER, on_demand_discount=discount))
    simulation.run(MINUTE)
    assert [each.type for each in simulation.cloud.launched] == [bought]


def given_the_dearest_type(price, *others):
    mixed = group("mixed", "1930m", {"cheap": 0.03, "usual": 0.04, "dear": price})
    simulation = Simulation(snapshot(node("a", BIG, pods(3)), groups=[mixed, *others]), EAGER)
    simulation.cloud.choose_type = lambda _: "dear"
    run_to(simulation, Phase.LAUNCHING)
    run_until(simulation, lambda: simulation.snapshot().state.move.phase is not Phase.LAUNCHING)
    return simulation


@pytest.mark.parametrize(
    ("price", "others", "words"), [(0.11, [STEADY], "costs $0.1100 an hour, and steady $0.1000"), (0.2, [], "against")]
)
def test_a_group_that_launches_something_too_dear_is_backed_off_with_the_sources(price, others, words):
    simulation = given_the_dearest_type(price, *others)
    state = simulation.snapshot().state
    assert (state.move.phase, list(state.group_backoffs), list(state.node_backoffs)) == (
        Phase.UNDOING,
        ["mixed"],
        ["a"],
    )
    assert words in said(simulation)
    assert not any("failed" in rank.reason for rank in live_ranking(simulation.snapshot()))


@pytest.mark.parametrize(
    "unfit",
    [
        {"prices": {"steady.type": 0.11}},
        {"zone": "us-east-1b"},
        {"tags": {keys.POOL_TAG: "other"}},
        {"allocatable": {**STEADY["allocatable"], "memory": "7Gi"}},
        {"fields": {"MaxSize": 0}},
        {"taints": {"team": "data:NoSchedule"}},
    ],
    ids=str,
)
def test_an_on_demand_group_that_would_not_serve_for_less_is_no_objection(unfit):
    assert given_the_dearest_type(0.11, STEADY | unfit).snapshot().state.move.phase is not Phase.UNDOING


def test_a_group_is_not_blamed_when_the_old_node_has_become_cheap():
    simulation = Simulation(snapshot(node("a", BIG, pods(3))), EAGER)
    run_to(simulation, Phase.LAUNCHING)
    spot = simulation.prices.spot
    simulation.prices = Prices({pool: min(price, 0.04) for pool, price in spot.items()})
    run_to(simulation, Phase.UNDOING)
    state = simulation.snapshot().state
    assert (list(state.group_backoffs), list(state.node_backoffs)) == ([], ["a"])
