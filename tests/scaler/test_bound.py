import math
from collections import Counter
from functools import cache
from itertools import product
from random import Random

import pytest
from hypothesis import given, settings

from benchmarks.generated import generate
from benchmarks.samples import read_samples
from eks_spot.model import keys
from eks_spot.planner import plan
from eks_spot.planner.bound import lower_bound
from eks_spot.planner.lp import knapsacks, least_cost
from eks_spot.snapshot import read_snapshot
from tests.builders import BIG, EAGER, daemon_set, group, node, pod, pods, snapshot
from tests.scaler.random_clusters import clusters

FOUR, DEAR = group("four", "4", 0.1), group("dear", "16", 9, memory="64Gi")
OWN = {"labelSelector": {"matchLabels": {"app": "web"}}}
APART = {
    "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{**OWN, "topologyKey": keys.HOSTNAME_LABEL}]}
}
EVEN = {**OWN, "maxSkew": 1, "topologyKey": keys.ZONE_LABEL, "whenUnsatisfiable": "DoNotSchedule"}


def near(value):
    return pytest.approx(value, rel=0.005)


def test_room_that_no_pod_can_use_is_paid_for():
    assert lower_bound(snapshot(node("a", DEAR, pods(6, cpu="2100m")), groups=[FOUR])) == near(0.6)


def test_daemon_sets_take_their_room():
    agent = daemon_set("agent", {"requests": {"cpu": "100m"}})
    assert lower_bound(snapshot(node("a", DEAR, pods(12, cpu="1")), groups=[FOUR], objects=[agent])) == near(0.4)


def test_nothing_to_hold_costs_nothing():
    assert lower_bound(snapshot()) == lower_bound(snapshot(node("a", BIG), pending=pods(3))) == 0


def test_a_node_cheaper_than_a_launch_counts_once():
    mixed = group("mixed", "4", {"bargain": 0.01, "usual": 0.1, "rare": 0.3})
    cluster = snapshot(node("a", mixed, pods(4, cpu="1")), node("b", DEAR, pods(8, cpu="1")), groups=[mixed])
    assert lower_bound(cluster) == near(0.21)


def test_a_node_of_a_group_that_cannot_launch_counts_once():
    untagged = group("untagged", "4", 0.02, Tags=[])
    cluster = snapshot(node("a", untagged, pods(1, cpu="1")), node("b", DEAR, pods(7, cpu="1")), groups=[FOUR])
    assert lower_bound(cluster) == near(0.12)


def test_a_node_of_no_group_offers_its_free_room():
    outside = node("outside", FOUR, pods(2, "other", cpu="1"), in_group=False)
    assert lower_bound(snapshot(outside, node("b", DEAR, pods(10, cpu="1")), groups=[FOUR])) == near(0.2)


def test_an_unpriced_node_costs_nothing():
    unpriced = node("a", group("unpriced", "4", 0), pods(4, cpu="1"))
    assert lower_bound(snapshot(unpriced, groups=[FOUR])) == 0
    assert lower_bound(snapshot(unpriced, node("b", DEAR, pods(4, cpu="1")), groups=[FOUR])) == near(0.1)


def test_a_node_may_keep_pods_that_it_would_not_take_now():
    tainted = group("tainted", "4", 0.01, taints={"team": "a:NoSchedule"})
    assert lower_bound(snapshot(node("a", tainted, pods(4, cpu="1")), groups=[FOUR])) == near(0.01)
    assert lower_bound(snapshot(node("a", FOUR, pods(8, cpu="1")), groups=[FOUR])) == near(0.1)


def test_nodes_that_all_differ_are_still_bounded_from_below():
    outside = [node(f"o{cpu}", group("odd", f"{cpu}m", 1), in_group=False) for cpu in range(1000, 1100)]
    held = [node(f"n{number}", DEAR, pods(14, cpu="1")) for number in range(10)]
    assert 0.95 <= lower_bound(snapshot(*outside, *held, groups=[FOUR])) <= 1


def test_one_per_node_needs_a_node_for_each_unless_it_is_already_broken():
    nodes = [node(name, DEAR, [pod(affinity=APART)]) for name in "abc"]
    assert lower_bound(snapshot(*nodes, groups=[FOUR])) == near(0.3)
    assert lower_bound(snapshot(*nodes, node("d", DEAR, pods(2, affinity=APART)), groups=[FOUR])) <= 0.1


@pytest.mark.parametrize(
    ("counts", "spread", "others", "expected"),
    [
        ((2, 2), EVEN, [], 0.8),
        ((3, 1), EVEN, [], 0.6),
        ((4, 0), EVEN, [], 0.4),
        ((2, 2), EVEN | {"maxSkew": 4}, [], 0.4),
        ((2, 2), EVEN | {"nodeTaintsPolicy": "Honor"}, [], 0.4),
        ((2, 2), EVEN | {"whenUnsatisfiable": "ScheduleAnyway"}, [], 0.4),
        ((2, 2), EVEN, [pod(cpu="4")], 0.5),
    ],
)
def test_an_even_spread_holds_pods_in_a_dear_zone_only_where_that_is_certain(counts, spread, others, expected):
    far, held = group("far", "4", 0.3, zone="us-east-1b"), pod(cpu="4", topologySpreadConstraints=[spread])
    homes = [FOUR] * counts[0] + [far] * counts[1]
    nodes = [node(f"n{number}", home, [held]) for number, home in enumerate(homes)]
    assert lower_bound(snapshot(*nodes, node("other", far, others), groups=[FOUR, far])) == near(expected)


def drawn(seed):
    """A cluster, and the cost of the cheapest whole nodes for its pods."""
    random = Random(seed)
    shapes = [(cpu, gib, random.uniform(0.8, 1.2) * (cpu + 100 * gib) / 50000) for cpu, gib in [(4000, 8), (6000, 24)]]
    sizes = [(random.randrange(500, 3500), random.randrange(1, 8)) for _ in range(3)]
    counts = tuple(random.randint(1, 5) for _ in sizes)

    @cache
    def cheapest(left):
        options = (
            price + cheapest(tuple(had - taken for had, taken in zip(left, filling, strict=True)))
            for filling in product(*(range(count + 1) for count in left))
            for *room, price in shapes
            if any(filling)
            and all(sum(n * size[at] for n, size in zip(filling, sizes, strict=True)) <= room[at] for at in (0, 1))
        )
        return min(options, default=math.inf) if any(left) else 0

    groups = [group(f"g{cpu}", f"{cpu}m", price, memory=f"{gib}Gi") for cpu, gib, price in shapes]
    held = Counter(dict(zip(sizes, counts, strict=True))).elements()
    nodes = [node(f"n{at}", DEAR, [pod(f"a{cpu}", f"{cpu}m", f"{gib}Gi")]) for at, (cpu, gib) in enumerate(held)]
    return snapshot(*nodes, groups=groups), cheapest(counts), max(price for *_, price in shapes)


@pytest.mark.parametrize("seed", range(15))
def test_it_is_under_the_true_optimum_by_less_than_a_node(seed):
    cluster, optimum, node_price = drawn(seed)
    assert optimum - node_price < lower_bound(cluster) <= optimum


@pytest.mark.parametrize("seed", range(15))
def test_a_search_that_is_cut_short_only_lowers_it(seed, monkeypatch):
    cluster, _, _ = drawn(seed)
    full = lower_bound(cluster)
    monkeypatch.setattr(knapsacks, "_WIDTH", 1)
    monkeypatch.setattr(knapsacks, "_PROOF_WIDTH", 1)
    least_cost.cache_clear()
    cut_short = lower_bound(cluster)
    least_cost.cache_clear()
    assert 0 < cut_short <= full * 1.003


@settings(max_examples=25, derandomize=True, deadline=None)
@given(clusters())
def test_no_plan_goes_below_it(cluster):
    assert lower_bound(cluster) <= plan(cluster, EAGER).cost_after + 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_no_plan_goes_below_it_under_rules_between_pods(seed):
    cluster = generate("spread", nodes=9, pods=20, workloads=4, seed=seed, shapes="default").read()
    assert lower_bound(cluster) <= plan(cluster, EAGER).cost_after + 1e-9


def test_it_is_close_to_the_samples_own_bounds(samples):
    for sample in read_samples(samples):
        assert lower_bound(read_snapshot(sample.folder)) == pytest.approx(sample.bound, rel=0.01), sample.folder.name
