"""What the autoscaler's model buys for pending pods, under one ranking."""

from dataclasses import replace

import pytest

from benchmarks.bursts import best_bill, bill_under, burst
from eks_spot.model.state import Backoff, Shortage, State
from eks_spot.ranking import live_ranking, priorities_text, text_to_publish
from eks_spot.scheduling.demand import Demand, unmet_demand
from eks_spot.sim.autoscaler import Autoscaler
from tests.builders import BALANCED, EAGER, NOW, group, node, pod, pods, snapshot

SMALL, HUGE = group("small", "4", 0.07), group("huge", "16", 0.2, memory="56Gi")
ONE_GPU, FOUR_GPUS = group("one-gpu", "4", 0.5, gpus=1), group("four-gpus", "16", 1.6, memory="56Gi", gpus=4)


def order(cluster, settings=EAGER):
    return [rank.name for rank in live_ranking(cluster, settings=settings)]


def first_purchase(cluster, demand=None, settings=EAGER):
    text = priorities_text(live_ranking(cluster, demand, settings))
    bought = Autoscaler(new_pod_delay_seconds=0).scale_up(cluster, text)
    return bought.group.name, bought.nodes


@pytest.mark.parametrize("kind", ["mixed", "gpu", "zonal", "limited"])
def test_random_bursts_cost_about_what_the_best_of_all_orders_does(kind):
    for start in (burst(kind, seed) for seed in range(100, 105)):
        own, best = bill_under(start, live_ranking(start, settings=EAGER)), best_bill(start)
        assert own <= (best.unplaced, best.dollars * 1.03)


def test_a_bargain_for_some_pods_is_passed_over_if_the_node_for_the_rest_has_room_for_them():
    cluster = snapshot(groups=[group("small", "4", 0.03), HUGE], pending=[pod("big", "10"), pod("little", "3500m")])
    assert order(cluster) == ["huge", "small"]


def test_unlike_pods_each_get_their_own_shape_and_the_reason_gives_the_total():
    groups = [group("memory", "4", 0.1, memory="60Gi"), group("compute", "8", 0.12), HUGE]
    cluster = snapshot(groups=groups, pending=[*pods(2, "build", "4"), pod("cache", "3", "58Gi")])
    first, second, _ = live_ranking(cluster)
    assert (first.name, second.name) == ("compute", "memory")
    assert first.reason == "2 pending pods would cost $0.1200 an hour on 1 of its nodes, and $0.2200 with the rest"


def test_a_burst_of_pods_that_all_differ_is_priced_like_one_of_their_mean():
    unlike = [pod(f"job{number}", f"{1800 + number}m") for number in range(160)]
    assert first_purchase(snapshot(groups=[SMALL, HUGE], pending=unlike)) == ("huge", 20)


def test_a_group_at_its_maximum_is_no_choice():
    assert order(snapshot(groups=[SMALL, group("full", "4", 0.01, MaxSize=0)], pending=pods(1))) == ["small", "full"]


def test_larger_nodes_come_first_if_small_ones_would_pass_the_pools_limit():
    def first(most):
        tags = {"eks-spot/pool": "general", "eks-spot/pool-max-nodes": str(most)}
        groups = [group("small", "4", 0.04, tags=tags), group("huge", "16", 0.2, memory="56Gi", tags=tags)]
        return order(snapshot(groups=groups, pending=pods(8, cpu="4")))[0]

    assert (first(8), first(7)) == ("small", "huge")


def test_failed_groups_give_way_to_the_on_demand_group_that_suits_the_pods():
    dear = [group("od-4", "4", 0.2, market="on-demand"), group("od-16", "16", 0.7, market="on-demand")]
    failed = State(group_backoffs={"small": Backoff(NOW.timestamp() + 60, 1, "no capacity")})
    for count, expected in [(1, ["od-4", "od-16", "small"]), (4, ["od-16", "od-4", "small"])]:
        assert order(replace(snapshot(groups=[SMALL, *dear], pending=pods(count, cpu="4")), state=failed)) == expected


@pytest.mark.parametrize(("count", "bought"), [(1, ("one-gpu", 1)), (3, ("one-gpu", 3)), (4, ("four-gpus", 1))])
def test_four_gpus_are_bought_only_when_they_are_cheaper_for_the_pods(count, bought):
    assert first_purchase(snapshot(groups=[FOUR_GPUS, ONE_GPU], pending=pods(count, gpus=1))) == bought


@pytest.mark.parametrize("demand", [None, Demand()], ids=["pending", "standing"])
def test_any_gpu_model_goes_by_its_price(demand):
    for price, cheapest in [(0.48, "other"), (0.52, "one-gpu")]:
        groups = [ONE_GPU, FOUR_GPUS, group("other", "8", price, memory="28Gi", gpus=1)]
        assert first_purchase(snapshot(groups=groups, pending=pods(1, gpus=1)), demand) == (cheapest, 1)


@pytest.mark.parametrize("demand", [None, Demand()], ids=["pending", "standing"])
def test_plain_pods_buy_no_gpu_node_however_cheap(demand):
    groups = [group("gpu", "16", 0.01, gpus=1), group("plain", "4", 0.2, market="on-demand")]
    cluster = snapshot(groups=groups, pending=[pod("model", gpus=1), *pods(4, cpu="2")])
    assert first_purchase(cluster, demand) == ("plain", 2)


def test_the_standing_order_buys_no_huge_node_for_a_small_pod_even_at_half_the_unit_price():
    groups = [group("small", "2", 0.05, memory="7Gi"), HUGE]
    assert first_purchase(snapshot(groups=groups, pending=pods(1)), Demand()) == ("small", 1)


def test_nor_for_one_that_is_bound_to_the_zone_where_huge_nodes_are_cheapest():
    groups = [group("small-b", "2", 0.03, zone="us-east-1b"), group("small-a", "2", 0.035), HUGE]
    bound = pods(1, nodeSelector={"topology.kubernetes.io/zone": "us-east-1a"})
    assert first_purchase(snapshot(groups=groups, pending=bound), Demand()) == ("small-a", 1)


def in_zones(nodes_in_a, nodes_in_b, pending=()):
    a, b = group("a", "4", 0.03), group("b", "4", 0.07, zone="us-east-1b")
    homes = [a] * nodes_in_a + [b] * nodes_in_b
    nodes = [node(f"n{number}", home, pods(1, "full", "4")) for number, home in enumerate(homes)]
    return snapshot(
        *nodes, groups=[a, b, group("od", "4", 0.2, market="on-demand", zone="us-east-1b")], pending=pending
    )


@pytest.mark.parametrize("pending", [[], pods(1)], ids=["standing", "pending"])
def test_a_zone_with_most_of_a_pool_gives_way_to_other_spot_but_not_to_on_demand(pending):
    assert order(in_zones(8, 2, pending), BALANCED) == ["b", "a", "od"]
    assert "us-east-1a has 80% of its pool" in live_ranking(in_zones(8, 2, pending), settings=BALANCED)[1].reason
    assert order(in_zones(8, 2, pending), EAGER)[0] == order(in_zones(5, 5, pending), BALANCED)[0] == "a"


def test_a_zone_gives_way_if_the_burst_would_take_it_over_its_share():
    assert order(in_zones(6, 4, pods(4, cpu="4")), BALANCED)[0] == "b"


def test_a_small_pool_stays_in_the_cheapest_zone():
    assert order(in_zones(1, 0, pods(1)), BALANCED)[0] == "a"


def in_pool(name, price, cpu="4", *, zone="b", pool="general", **rest):
    return group(name, cpu, price, zone=f"us-east-1{zone}", tags={"eks-spot/pool": pool}, **rest)


def crowding(*others, pending=(), gpus=0):
    """All of the pool's nodes are of the group "crowded"."""
    crowded = in_pool("crowded", 0.05, zone="a", gpus=gpus)
    nodes = [node(f"n{number}", crowded, pods(1, "full", "4")) for number in range(6)]
    return snapshot(*nodes, groups=[crowded, *others], pending=pending)


@pytest.mark.parametrize(
    "others",
    [
        [in_pool("dear", 0.16)],
        [in_pool("huge", 0.6, "64", memory="224Gi")],
        [in_pool("full", 0.06, MaxSize=0), in_pool("elsewhere", 0.06, pool="other")],
        [in_pool("on-demand", 0.06, market="on-demand")],
        [in_pool("on-demand", 0.06, market="on-demand"), in_pool("spot", 0.07)],
        [in_pool("tainted", 0.06, taints={"ci": "true:NoSchedule"}), in_pool("other", 0.055, pool="other")],
        [in_pool("tiny", 0.02, "1900m"), in_pool("other", 0.055, pool="other")],
    ],
    ids=lambda others: "+".join(each["name"] for each in others),
)
def test_a_crowded_group_stays_first_if_none_can_stand_in_for_it(others):
    first = live_ranking(crowding(*others, pending=pods(1, cpu="2")), settings=BALANCED)[0]
    assert (first.name, "gives way" in first.reason) == ("crowded", False)


def test_nor_does_it_give_way_to_more_gpus_or_to_a_group_that_has_failed():
    assert order(crowding(in_pool("two", 0.06, gpus=2), pending=pods(1, gpus=1), gpus=1), BALANCED)[0] == "crowded"
    cluster = crowding(in_pool("failed", 0.07), in_pool("other", 0.06, pool="other"), pending=pods(1))
    failed = State(group_backoffs={"failed": Backoff(NOW.timestamp() + 60, 1, "no capacity")})
    assert order(replace(cluster, state=failed), BALANCED)[0] == "crowded"


@pytest.mark.parametrize("pending", [[], pods(1)], ids=["standing", "pending"])
def test_a_crowded_group_sinks_no_further_than_its_stand_in_and_shows_its_own_price(pending):
    cluster = crowding(in_pool("twin", 0.07), in_pool("other", 1.5, zone="a", pool="other"), pending=pending)
    twin, crowded, other = live_ranking(cluster, settings=BALANCED)
    assert (twin.name, crowded.name, other.name, crowded.price) == ("twin", "crowded", "other", 0.05)
    assert "so it gives way to twin; " in crowded.reason
    assert "$0.0500 an hour" in crowded.reason
    assert "with the rest" not in crowded.reason


def test_a_pod_that_is_bound_to_the_crowded_zone_buys_the_cheapest_node_there():
    bound = pods(1, nodeSelector={"topology.kubernetes.io/zone": "us-east-1a"})
    cluster = crowding(in_pool("twin", 0.07), in_pool("other", 0.06, zone="a", pool="other"), pending=bound)
    assert first_purchase(cluster, settings=BALANCED) == ("crowded", 1)


def test_another_shape_can_stand_in():
    cluster = crowding(in_pool("double", 0.12, "8", memory="28Gi"), pending=pods(1))
    assert order(cluster, BALANCED) == ["double", "crowded"]


@pytest.mark.parametrize("pending", [[], pods(1)], ids=["standing", "pending"])
def test_the_order_is_rewritten_when_a_zone_gets_crowded_and_then_stays(pending):
    def rewritten(price, published, settings=BALANCED):
        cluster = crowding(in_pool("twin", price), pending=pending)
        return text_to_publish(cluster, unmet_demand(cluster), published, settings)

    assert (giving_way := rewritten(0.07, rewritten(0.07, None, EAGER)))
    assert rewritten(0.071, giving_way) is None


def test_plain_pods_try_the_rest_of_a_pool_that_is_short_of_spot_before_a_gpu_node():
    def when_short(*groups):
        cluster = snapshot(groups=[in_pool("failed", 0.05), in_pool("short", 0.07), *groups])
        shortage = Shortage(since=cluster.now, until=cluster.now + 60, failures=2, why="no capacity")
        state = State(
            group_backoffs={"failed": Backoff(shortage.until, 1, "no capacity")},
            shortages={"general": shortage, "gpu": shortage},
        )
        return order(replace(cluster, state=state))

    gpu_pool = [
        in_pool("gpu-short", 0.2, pool="gpu", gpus=1),
        in_pool("gpu", 0.5, pool="gpu", gpus=1, market="on-demand"),
    ]
    assert when_short(*gpu_pool) == ["short", "gpu", "gpu-short", "failed"]
    favoured = group("favoured", "4", 0.5, gpus=1, tags={"eks-spot/priority": "1"})
    assert when_short(favoured, SMALL) == ["favoured", "small", "short", "failed"]
