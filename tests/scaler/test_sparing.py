"""Balanced gives up a little of the saving to spare evictions."""

from dataclasses import replace

import pytest

from benchmarks.carried_out import carried_out
from benchmarks.generated import generate
from eks_spot.planner import Reason, advise, plan, search, thrift
from eks_spot.report.plan import plan_json
from eks_spot.sim import Simulation
from tests.builders import EAGER, UNCAPPED, files, group, node, pods
from tests.scaler.plan_check import checked_plan
from tests.scaler.simulated import MINUTE, run_until

SPARING = replace(UNCAPPED, few_types_premium=0)
CHEAP, FAIR, DEAR = group("cheap", "4", 0.1), group("fair", "4", 0.13), group("dear", "4", 0.5)


def nodes(of, count, held):
    """Each with so many of the eight pods that it could hold."""
    names = (f"{of['name']}-{held}-{number}" for number in range(count))
    return [node(name, of, pods(held, name)) for name in names]


def cluster_of(*members):
    return files(*members, groups=[CHEAP])


def removed(result):
    return {name for move in result.moves for name in move.remove}


def after_a_peak(*more):
    return cluster_of(*nodes(FAIR, 1, 5), *nodes(FAIR, 1, 2), *nodes(DEAR, 11, 3), *more)


def test_a_node_that_is_a_fair_buy_once_filled_is_kept_and_filled():
    cheapest, result = checked_plan(after_a_peak(), EAGER), checked_plan(after_a_peak(), SPARING)
    assert (cheapest.cost_after, cheapest.evictions) == (pytest.approx(0.5), 40)
    assert (result.cost_after, result.evictions) == (pytest.approx(0.53), 35)
    assert [each.node for each in result.kept] == ["fair-5-0"]


def test_a_large_cluster_keeps_such_a_node_on_an_estimate(monkeypatch):
    monkeypatch.setattr(thrift, "_MOST_COMPARED", 0)
    result = checked_plan(after_a_peak(*nodes(DEAR, 2, 4)), SPARING)
    assert (result.cost_after, result.evictions) == (pytest.approx(0.63), 43)


def test_no_more_is_forgone_than_half_of_min_saving_share():
    cluster = cluster_of(*nodes(FAIR, 20, 8), *nodes(DEAR, 4, 8))
    cheapest, result = checked_plan(cluster, EAGER), checked_plan(cluster, SPARING)
    assert cheapest.cost - cheapest.cost_after == pytest.approx(2.2)
    assert (result.cost_after - cheapest.cost_after, len(result.kept)) == (pytest.approx(0.09), 3)


def test_a_fleet_is_not_repacked_for_a_small_share_of_its_cost():
    cluster = cluster_of(*nodes(FAIR, 2, 8), *nodes(CHEAP, 8, 8))
    assert removed(checked_plan(cluster, EAGER)) == {"fair-8-0", "fair-8-1"}
    result = checked_plan(cluster, SPARING)
    kept = next(each for each in result.kept if each.node == "fair-8-0")
    assert (result.moves, kept.reason) == ((), Reason.SAVING_TOO_SMALL)
    assert "min_saving_share asks $0.1000 for 8 evictions" in kept.detail
    assert removed(checked_plan(cluster, replace(SPARING, min_saving_share=0.05))) == {"fair-8-0", "fair-8-1"}


def test_small_savings_are_made_once_they_are_a_large_share_of_the_fleets_cost():
    result = checked_plan(cluster_of(*nodes(FAIR, 8, 8), *nodes(CHEAP, 2, 8)), SPARING)
    assert result.cost_after == pytest.approx(1)


@pytest.mark.parametrize("wasteful", [nodes(DEAR, 1, 8), nodes(CHEAP, 2, 4)], ids=["dear", "half empty"])
def test_gross_waste_goes_however_large_the_fleet_and_takes_no_fair_node_along(wasteful):
    result = checked_plan(cluster_of(*wasteful, *nodes(FAIR, 2, 8), *nodes(CHEAP, 40, 8)), SPARING)
    assert result.cost_after == pytest.approx(0.26 + 4.1)
    assert len(removed(result)) == 1


def test_a_nearly_full_node_goes_if_the_others_have_room_for_its_pods():
    result = checked_plan(cluster_of(*nodes(CHEAP, 8, 7), *nodes(CHEAP, 10, 8)), SPARING)
    assert (result.cost_after, result.evictions) == (pytest.approx(1.7), 7)


def test_a_well_packed_fleet_is_left_without_trying_a_move(monkeypatch):
    monkeypatch.setattr(search, "sketch", lambda *_: pytest.fail("it tried a move"))
    assert advise(cluster_of(*nodes(FAIR, 2, 8), *nodes(CHEAP, 8, 8)).read(), SPARING).move is None


def test_advice_without_explanations_names_only_the_blocked_nodes():
    blocked = node("bare", CHEAP, pods(8, owner=None))
    cluster = cluster_of(blocked, *nodes(CHEAP, 2, 8)).read()
    whole, brief = advise(cluster, SPARING), advise(cluster, SPARING, explains=False)
    assert len(whole.kept) == 3
    assert brief == replace(whole, kept=tuple(each for each in whole.kept if each.node == "bare"))


@pytest.mark.parametrize("kind", ["spike", "spread", "gpu"])
def test_a_generated_cluster_keeps_most_of_the_saving_with_fewer_evictions_and_is_then_left_alone(kind):
    cluster = generate(kind, nodes=20, seed=7)
    cheapest, result = plan(cluster.read(), EAGER), checked_plan(cluster, SPARING)
    assert result.cost - result.cost_after >= 0.95 * (cheapest.cost - cheapest.cost_after)
    assert result.evictions < cheapest.evictions
    assert plan(carried_out(cluster, plan_json(result)).read(), SPARING).moves == ()


def test_the_sidecar_keeps_what_the_plan_keeps():
    settings = replace(SPARING, max_nodes_per_move=3, workload_cooldown_seconds=0, min_node_age_seconds=0)
    result, simulation = plan(after_a_peak().read(), settings), Simulation(after_a_peak().read(), settings)
    run_until(simulation, lambda: simulation.cost == pytest.approx(result.cost_after), minutes=120)
    simulation.run(30 * MINUTE)
    assert (simulation.cost, len(simulation.kubernetes.evicted)) == (pytest.approx(0.53), 35)


def test_a_plan_that_breaks_off_still_keeps_its_nodes():
    kept = nodes(FAIR, 3, 8)
    earlier = advise(cluster_of(*kept, *nodes(DEAR, 8, 8)).read(), SPARING)
    assert earlier.sequel.kept == {"fair-8-0", "fair-8-1", "fair-8-2"}
    later = cluster_of(*kept, *nodes(CHEAP, 7, 8), node("stray", DEAR, pods(8))).read()
    assert len(advise(later, SPARING).move.remove) == 4
    assert advise(later, SPARING, earlier).move.remove == ("stray",)
