"""Moves under the rules between pods: required ones hold throughout, and preferred ones are given up openly."""

from dataclasses import replace

import pytest

from eks_spot.planner import Reason, plan
from eks_spot.report.plan import plan_json
from eks_spot.scheduling.scoring import Scoring
from eks_spot.sim import Simulation
from tests.builders import BIG, EAGER, MEDIUM, SMALL, files, group, node, pod, pods, snapshot
from tests.command import eks_spot
from tests.scaler.objects import ZONE_KEY, apart_from, mounting, near, rather_apart_from, spread, volume
from tests.scaler.simulated import MINUTE, assert_tidy, homes

STRICT = replace(EAGER, keep_preferences=True)


def in_zone(letter, size, price):
    return group(f"{size}-{letter}", size, price, zone=f"us-east-1{letter}")


def settled(cluster, settings=EAGER, scoring=Scoring.LEAST_ALLOCATED):
    simulation = Simulation(cluster, settings)
    simulation.kubernetes.scoring = scoring
    simulation.run(45 * MINUTE)
    assert_tidy(simulation)
    assert simulation.cost == pytest.approx(plan(cluster, settings).cost_after)
    return simulation


@pytest.mark.parametrize("fields", [{}, {"minDomains": 2}, {"minDomains": 2, "nodeTaintsPolicy": "Honor"}])
def test_r07_a_hard_spread_by_host_keeps_both_nodes(fields):
    nodes = [node(name, SMALL, [pod(cpu="300m", **spread("web", **fields))]) for name in "ab"]
    result = plan(snapshot(*nodes), EAGER)
    assert (result.moves, len(result.kept)) == ((), 2)


def test_a_spread_that_leaves_out_tainted_nodes_lets_them_merge():
    nodes = [node(name, SMALL, [pod(cpu="300m", **spread("web", nodeTaintsPolicy="Honor"))]) for name in "ab"]
    assert settled(snapshot(*nodes)).cost == 0.04


@pytest.mark.parametrize("rule", [spread("web", when="ScheduleAnyway"), rather_apart_from("web")])
class TestR08SoftPreferences:
    @pytest.fixture
    def saved(self, rule):
        return files(*(node(name, MEDIUM, [pod(cpu="200m", **rule)]) for name in "abcd"), groups=[MEDIUM])

    def test_they_are_given_up_down_to_two_nodes_and_the_plan_says_so(self, saved, tmp_path):
        simulation = settled(saved.read())
        assert len(homes(simulation)) == len(simulation.kubernetes.nodes) == 2
        assert len(simulation.kubernetes.evicted) == 2
        (given_up,) = plan_json(plan(saved.read(), EAGER))["moves"][0]["gives_up"]
        assert given_up["workload"] == "ReplicaSet shop/web"
        assert given_up["preference"].endswith("by kubernetes.io/hostname")
        assert "Gives up" in eks_spot("plan", saved.write(tmp_path), "--preset", "eager")

    def test_a_strict_setting_keeps_them_and_says_what_that_costs(self, saved):
        assert settled(saved.read(), STRICT).kubernetes.evicted == []
        kept = plan(saved.read(), STRICT).kept
        assert [(each.reason, "costs $0.0750 an hour" in each.detail) for each in kept] == [
            (Reason.PREFERENCE, True)
        ] * 4


def test_a_preference_that_costs_nothing_is_kept():
    rule = rather_apart_from("web")
    others = [node("b", SMALL, pods(1, **rule), in_group=False), node("c", BIG, in_group=False)]
    (move,) = plan(snapshot(node("a", BIG, pods(1, **rule)), *others), EAGER).moves
    assert (list(move.pods.values()), move.gives_up) == (["c"], ())


def test_a_preferred_node_is_given_up_for_a_saving_unless_strict():
    wish = {"weight": 1, "preference": {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [wish]}}
    cluster = snapshot(node("a", BIG, pods(2, affinity=affinity), labels={"disk": "ssd"}))
    assert [each.preference for each in plan(cluster, EAGER).moves[0].gives_up] == ["preferred node affinity"]
    assert plan(cluster, STRICT).moves == ()


@pytest.mark.parametrize("mutual", [True, False])
@pytest.mark.parametrize("db_cpu", ["100m", "900m"], ids=["cache first", "db first"])
def test_r09_same_zone_partners_stay_with_their_volume(mutual, db_cpu):
    db = pod("db", db_cpu, owner="StatefulSet", volumes=mounting("data"), **near("cache"))
    cache = pod("cache", **(near("db") if mutual else {}))
    nodes = [node("a", in_zone("c", "8", 0.16), [db, cache]), node("b", in_zone("b", "8", 0.16), in_group=False)]
    objects = volume("data", "us-east-1c")
    singles = EAGER.with_written([("single_replicas", "evict")], "{}")
    assert plan(snapshot(*nodes, groups=[in_zone("b", "2", 0.01)], objects=objects), singles).moves == ()
    cluster = snapshot(*nodes, groups=[in_zone("b", "2", 0.01), in_zone("c", "2", 0.04)], objects=objects)
    simulation = Simulation(cluster, singles)
    simulation.run(10 * MINUTE)
    assert {simulation.kubernetes.nodes[home].labels[ZONE_KEY] for _, home in homes(simulation)} == {"us-east-1c"}
    assert simulation.cost == 0.04


def test_a_pod_follows_the_one_that_it_must_share_a_host_with():
    held = [*pods(2, "agent", "600m", **near("web", "kubernetes.io/hostname")), *pods(2, "web", "100m")]
    assert settled(snapshot(node("a", BIG, held))).cost == 0.04


@pytest.mark.parametrize("scoring", Scoring)
def test_anti_affinity_holds_in_both_directions(scoring):
    loner = node("b", BIG, [pod("loner", owner=None, **apart_from("web"))], in_group=False)
    simulation = settled(
        snapshot(node("a", BIG, [*pods(2), *pods(2, "api", **apart_from("api"))]), loner), EAGER, scoring
    )
    assert simulation.cost == 0.04
    assert homes(simulation)["web", "b"] == 0
    assert homes(simulation)["api", "b"] == 1


@pytest.mark.parametrize("scoring", Scoring)
def test_a_zone_spread_holds_at_every_step(scoring):
    nodes = [node(letter, in_zone(letter, "8", 0.16), pods(2, **spread("web", ZONE_KEY))) for letter in "abc"]
    groups = [in_zone("a", "4", 0.01), in_zone("b", "2", 0.04), in_zone("c", "2", 0.04)]
    simulation = settled(snapshot(*nodes, groups=groups), EAGER, scoring)
    assert (simulation.cost, list(homes(simulation).values())) == (pytest.approx(0.09), [2, 2, 2])


@pytest.mark.parametrize(("zones", "cost"), [("ab", 0.08), ("abc", 0.32)])
def test_a_replica_waits_for_its_own_zone_only_if_the_autoscaler_could_not_buy_it_another(zones, cost):
    nodes = [node(letter, in_zone(letter, "8", 0.16), pods(1, **apart_from("web", ZONE_KEY))) for letter in "ab"]
    groups = [in_zone(letter, "2", 0.04 if letter != "c" else 0.5) for letter in zones]
    assert settled(snapshot(*nodes, groups=groups)).cost == cost


def test_a_preference_that_is_given_up_is_still_met_as_well_as_the_new_nodes_allow():
    rule = spread("web", when="ScheduleAnyway")
    cluster = snapshot(*(node(f"n{number}", MEDIUM, [pod(cpu="200m", **rule)]) for number in range(10)), groups=[SMALL])
    assert list(homes(settled(cluster)).values()) == [5, 5]


def test_a_volumes_zone_does_not_narrow_what_a_spread_counts():
    def db(letter):
        claims = [f"{letter}{number}" for number in range(2)]
        held = [pod("db", owner="StatefulSet", volumes=mounting(claim), **spread("db", ZONE_KEY)) for claim in claims]
        return node(letter, in_zone(letter, "8", 0.16), held), [
            each for claim in claims for each in volume(claim, f"us-east-1{letter}")
        ]

    (a, in_a), (b, in_b) = db("a"), db("b")
    third_zone = node("c", in_zone("c", "1m", 0), in_group=False)
    assert plan(snapshot(a, b, third_zone, groups=[in_zone("a", "2", 0.04)], objects=[*in_a, *in_b]), EAGER).moves == ()
