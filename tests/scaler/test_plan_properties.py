"""What holds for every plan, on generated clusters of every kind."""

from functools import cache
from itertools import count, product

import pytest

from benchmarks.carried_out import carried_out
from benchmarks.generated import generate
from eks_spot.model import keys
from eks_spot.planner import Reason, plan
from eks_spot.report.plan import plan_json
from tests.builders import BALANCED, CALM, EAGER, UNCAPPED, files, group, node, pods
from tests.scaler.plan_check import checked_plan
from tests.scaler.random_clusters import disguised, generated

PRESETS = {"eager": EAGER, "balanced": BALANCED, "calm": CALM}
SEEDS = range(7)


def outline(result):
    moves = [(round(move.cost, 6), sorted(new.group for new in move.launch), len(move.pods)) for move in result.moves]
    return moves, sorted(kept.reason for kept in result.kept)


@cache
def planned(preset, seed):
    return (cluster := generated(seed)), checked_plan(cluster, PRESETS[preset], may_move_twice=True)


def planned_again(cluster, result, settings):
    return plan(carried_out(cluster, plan_json(result)).read(), settings)


@pytest.mark.parametrize(("preset", "seed"), list(product(PRESETS, SEEDS)))
def test_every_move_can_be_made_pays_and_keeps_to_the_limits(preset, seed):
    _, result = planned(preset, seed)
    assert result.complete


@pytest.mark.parametrize(("preset", "seed"), list(product(PRESETS, SEEDS)))
def test_planning_again_gives_no_moves(preset, seed):
    assert planned_again(*planned(preset, seed), PRESETS[preset]).moves == ()


def test_planning_again_gives_no_moves_where_the_plan_changes_the_zones_that_a_rollout_needs():
    cluster = generate("spread", seed=2)
    assert planned_again(cluster, plan(cluster.read(), BALANCED), BALANCED).moves == ()


@pytest.mark.parametrize("seed", [0, 3, 6, 9])
def test_without_caps_headroom_or_tight_limits_no_pod_is_moved_twice(seed):
    result = checked_plan(generated(seed), UNCAPPED)
    assert result.evictions == result.pods_moved > 0


def test_a_plan_has_the_move_that_an_earlier_one_makes_room_for_in_a_full_pool():
    tags = {keys.POOL_TAG: "apps", keys.POOL_MAX_NODES_TAG: "2"}
    dear, cheap = group("dear", "2", 0.1, tags=tags), group("cheap", "2", 0.04, tags=tags)
    cluster = files(*(node(name, dear, pods(2, name, "400m")) for name in "ab"), groups=[cheap])
    result = checked_plan(cluster, BALANCED, may_move_twice=True)
    assert [move.saving for move in result.moves] == pytest.approx([0.1, 0.06])
    assert planned_again(cluster, result, BALANCED).moves == ()


@pytest.mark.parametrize(("preset", "seed"), [*product(["eager"], [1, 3, 5]), *product(["balanced"], [0, 3, 4])])
def test_a_plan_does_not_depend_on_names_or_order(preset, seed):
    cluster, result = planned(preset, seed)
    assert outline(plan(disguised(cluster, seed).read(), PRESETS[preset])) == outline(result)


def after(calls):
    asked = count()
    return lambda: next(asked) >= calls


@pytest.mark.parametrize("calls", [0, 1, 4])
@pytest.mark.parametrize(("preset", "seed"), [("eager", 14), ("balanced", 19)])
def test_a_plan_that_runs_out_of_time_holds_and_says_so(preset, seed, calls):
    result = checked_plan(generated(seed), PRESETS[preset], out_of_time=after(calls))
    assert not result.complete
    assert bool(result.moves) <= bool(calls)
    assert calls or Reason.OUT_OF_TIME in {kept.reason for kept in result.kept}
