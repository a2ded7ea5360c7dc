"""Which nodes are outdated, and the moves that a plan has for them."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from msgspec import structs
from rich.console import Console

from benchmarks.carried_out import carried_out
from eks_spot.model import keys
from eks_spot.model.prices import Prices
from eks_spot.planner import Reason, advise, answer, plan, still_holds
from eks_spot.report.answers import answer_json, print_answer
from eks_spot.report.plan import plan_json, print_plan
from tests.builders import BALANCED, CALM, EAGER, NOW, budget, group, node, pod, pods, snapshot
from tests.scaler.outdated import ON_HINTS, ZONAL, A, B, all_outdated, hinted, old, six_nodes
from tests.scaler.plan_check import exchanges
from tests.scaler.random_clusters import generated

FULL = pods(3, cpu="1200m")
POOL_OF_TWO = {keys.POOL_TAG: "general", keys.POOL_MAX_NODES_TAG: "2"}


def like_a(name="spot-a", price=0.075, version=2, **rest):
    return group(name, "3920m", price, version=version, **rest)


def held(result):
    return {each.node: each.kept.reason for each in result.outdated if each.kept}


def printed(write):
    console = Console(width=200, record=True)
    write(console)
    return console.export_text()


def test_the_first_move_launches_one_node_and_the_next_takes_the_rest():
    result = plan(six_nodes(), BALANCED)
    assert [(len(move.remove), len(move.launch)) for move in result.moves] == [(1, 1), (5, 5)]
    assert {move.renews for move in result.moves} == {"from lt-1 version 1, not lt-1 version 2"}
    assert (len(result.outdated), result.evictions, result.pods_moved, result.kept) == (6, 18, 18, ())


def test_the_first_move_launches_a_node_although_its_pods_would_fit_elsewhere():
    other = like_a("other", template="lt-2")
    world = snapshot(old("a", A, pods(2)), node("roomy", other, pods(2, "api")), groups=[A])
    assert exchanges(plan(world, EAGER))[0] == (["a"], ["spot-a"])


def test_once_a_version_has_a_ready_node_free_room_is_used():
    world = snapshot(old("a", A, pods(2)), node("new", A, pods(2, "api")), groups=[A])
    assert exchanges(plan(world, BALANCED)) == [(["a"], [])]


def test_each_template_gets_its_own_first_node():
    other = like_a("other", template="lt-2")
    result = plan(snapshot(old("a1"), old("a2"), old("b1", other), old("b2", other), groups=[A]), EAGER)
    assert [launched for _, launched in exchanges(result)[:2]] == [["other"], ["spot-a"]]


def test_calm_replaces_one_node_at_a_time():
    assert [len(move.remove) for move in plan(six_nodes(), CALM).moves] == [1] * 6


@pytest.mark.parametrize("preset", [EAGER, BALANCED])
def test_neither_the_roll_nor_consolidation_fills_an_outdated_node(preset):
    kept = old("kept", A, pods(2, "db"), annotations={keys.SCALE_DOWN_DISABLED: "true"})
    result = plan(snapshot(kept, old("a", A, pods(2)), node("new", A, pods(2, "api")), groups=[A]), preset)
    assert exchanges(result) == [(["a"], [])]
    assert set(result.moves[0].pods.values()) == {"new"}
    assert held(result) == {"kept": Reason.OPTED_OUT}


def test_consolidation_goes_on_while_no_roll_can():
    big = group("big", "7910m", 0.2, version=2)
    world = snapshot(old("a"), node("dear", big, pods(2, "api")), groups=[A], objects=[budget("web", 0)])
    result = plan(world, EAGER)
    assert (exchanges(result), result.moves[0].renews) == ([(["dear"], ["spot-a"])], "")
    assert held(result) == {"a": Reason.BUDGET}


@pytest.mark.parametrize(("of", "named"), [({"MaxSize": 2}, "group spot-a"), ({"tags": POOL_OF_TWO}, "pool general")])
def test_a_group_or_pool_at_its_maximum_is_named(of, named):
    full = like_a(**of)
    result = plan(snapshot(old("a", full), old("b", full), groups=[full]), BALANCED)
    assert (result.moves, held(result)) == ((), dict.fromkeys("ab", Reason.AT_MAXIMUM))
    assert f"{named} is at its maximum of 2, and new nodes come before old ones go" in result.kept[0].detail


def test_in_a_full_pool_consolidation_makes_the_place_that_the_roll_needs():
    full = like_a(tags=POOL_OF_TWO)
    result = plan(snapshot(old("a", full, pods(2)), old("b", full, pods(2, "api")), groups=[full]), EAGER)
    assert [(len(move.launch), bool(move.renews)) for move in result.moves] == [(0, False), (1, True)]


def test_one_free_place_is_enough():
    tight = like_a(MaxSize=4)
    result = plan(snapshot(*(old(name, tight) for name in "abc"), groups=[tight]), EAGER)
    assert [(len(move.remove), len(move.launch)) for move in result.moves] == [(1, 1)] * 3


def test_another_group_of_the_pool_serves_for_one_that_is_full_and_no_other_pool_does():
    full, foreign = like_a(MaxSize=1), like_a("foreign", 0.01, tags={keys.POOL_TAG: "other"})
    assert advise(snapshot(old("a", full), groups=[B, foreign]), EAGER).move.launch_summary == ["spot-b"]


def test_an_empty_node_goes_without_replacement():
    assert str(advise(snapshot(old("a", A, []), groups=[A]), BALANCED).move).startswith(
        "remove a, evict 0, as outdated"
    )


@pytest.mark.parametrize(("of", "preset"), [(like_a(MinSize=1), EAGER), (A, replace(EAGER, spare_cpu=2000))])
def test_an_empty_node_that_a_minimum_or_headroom_holds_is_replaced(of, preset):
    world = snapshot(old("a", of, []), groups=[of])
    assert exchanges(plan(world, preset)) == [(["a"], ["spot-a"])]
    assert still_holds(advise(world, preset).move, world, preset)


def test_without_prices_like_replaces_like():
    world = replace(six_nodes(), prices=Prices({}, {}))
    result = plan(world, BALANCED)
    assert sorted(new.group for move in result.moves for new in move.launch) == sorted(2 * [g["name"] for g in ZONAL])
    assert (len(result.moves), result.kept) == (2, ())


def test_a_roll_does_not_wait_for_age_or_a_cool_down():
    world = snapshot(old("a", created=NOW.isoformat()), groups=[A])
    title = world.cluster.workloads[0].title
    world = replace(world, state=structs.replace(world.state, cooldowns={title: world.now + 600}))
    assert advise(world, BALANCED).move.remove == ("a",)


def test_system_nodes_and_managed_node_groups_are_left_to_aws():
    managed = like_a("managed", tags={"eks:nodegroup-name": "mine"})
    result = plan(snapshot(old("m", managed), old("s", labels={keys.SYSTEM_LABEL: "true"}), groups=[A]), BALANCED)
    assert (result.outdated, result.moves) == ((), ())


def test_with_the_roll_off_nodes_are_only_listed():
    result = plan(six_nodes(), replace(BALANCED, replace_outdated=False))
    assert (result.moves, set(held(result).values()), len(result.outdated)) == ((), {Reason.ROLL_OFF}, 6)


def test_an_outdated_node_that_only_a_job_holds_runs_dry():
    world = snapshot(old("a", A, [pod("batch", "3500m", owner="Job")]), groups=[A])
    assert [kept.node for kept in advise(world, BALANCED).to_dry] == ["a"]


def test_a_planned_move_no_longer_holds_once_the_template_has_changed_again():
    def world(version):
        of = like_a(version=version)
        return snapshot(old("a", of), old("b", of), node("new", of, FULL, version=2), groups=[of])

    move = advise(world(2), EAGER).move
    assert (len(move.launch), still_holds(move, world(2), EAGER), still_holds(move, world(3), EAGER)) == (
        2,
        True,
        False,
    )


def test_a_hint_moves_nothing_unless_the_pool_asks():
    assert plan(hinted(snapshot(node("a", A, FULL), groups=[A, B]), "a"), BALANCED).moves == ()


@pytest.mark.parametrize(("others", "expected"), [([like_a("dearer", 0.08)], "dearer"), ([], "spot-a")])
def test_a_hinted_node_is_replaced_from_another_group_if_one_will_do(others, expected):
    world = hinted(snapshot(node("a", like_a(tags=ON_HINTS), FULL), groups=others), "a")
    move = advise(world, BALANCED).move
    assert (move.launch_summary, move.renews) == ([expected], "AWS has given a rebalance hint")


def test_plan_and_explain_show_the_roll_and_what_holds_it():
    world = snapshot(old("a"), old("b", A, pods(2, "db")), groups=[A], objects=[budget("db", 0)])
    result = plan(world, BALANCED)
    written = json.loads(json.dumps(plan_json(result)))
    assert written["moves"][0]["renews"] == written["outdated"][0]["why"]
    assert [each["kept"] and each["kept"]["reason"] for each in written["outdated"]] == [None, "disruption-budget"]
    text = printed(lambda console: print_plan(result, console))
    assert all(words in text for words in ("1 (roll)", "Outdated nodes: 2.", "stays (disruption-budget)"))
    stays, goes = (answer(world.cluster.node_named[name], result, world, BALANCED) for name in "ba")
    assert "it is outdated, but shop/db-budget allows 0" in printed(lambda console: print_answer(stays, True, console))
    assert "need save nothing" in printed(lambda console: print_answer(goes, True, console))
    assert answer_json(goes, True)["outdated"]["group"] == "spot-a"


def test_a_roll_that_costs_more_says_so():
    full, dear = like_a(MaxSize=1), like_a("dear", 0.15, market="on-demand")
    result = plan(snapshot(old("a", full), groups=[dear]), replace(BALANCED, min_saving_share=0.9))
    assert "100% or $55 a month more" in printed(lambda console: print_plan(result, console))


def test_hinted_nodes_go_to_other_groups_as_far_as_the_caps_allow():
    of = like_a(tags=ON_HINTS)
    world = snapshot(*(node(name, of, FULL) for name in "abcdef"), groups=[B])
    launched = Counter(new.group for move in plan(hinted(world, *"abcdef"), BALANCED).moves for new in move.launch)
    assert launched["spot-b"] == 3


@pytest.mark.parametrize("seed", range(6))
def test_on_generated_clusters_every_roll_can_be_made_and_each_node_goes_or_says_why(seed):
    cluster, preset = all_outdated(generated(seed)), (EAGER, BALANCED)[seed % 2]
    world = cluster.read()
    result = plan(world, preset)
    carried_out(cluster, plan_json(result))
    removed = {name for move in result.moves for name in move.remove}
    assert result.outdated
    assert all((each.node in removed) != bool(each.kept) for each in result.outdated)
    if move := advise(world, preset).move:
        assert still_holds(move, world, preset)
