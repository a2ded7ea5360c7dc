"""The record of peaks, and the ghosts that stand for the room to be kept."""

from collections import Counter
from dataclasses import replace

import msgspec
import pytest

from eks_spot.controller import peaks
from eks_spot.model import keys
from eks_spot.model.pods import Owner
from eks_spot.model.resources import GIB, total
from eks_spot.model.settings import Mode
from eks_spot.model.state import Peak, State
from eks_spot.planner import Blockers, Reason
from eks_spot.planner.headroom import ghosts, purpose
from eks_spot.scheduling.layout import Layout
from eks_spot.sim import Simulation
from tests.builders import BIG, EAGER, NOW, SMALL, controller, group, node, pods, snapshot
from tests.scaler import objects
from tests.scaler.apps import deployment, stateful_set
from tests.scaler.simulated import MINUTE, run_until

PEAKS, ROLLOUTS = replace(EAGER, peak_window_seconds=90 * MINUTE), replace(EAGER, rollout_room=True)
WEB, TITLE = Owner("ReplicaSet", "shop", "web"), "Deployment shop/web"
ZONES = {letter: group(letter, "8", 0.1, zone=letter) for letter in "abc"}


def after_a_peak(cluster, count, title=TITLE, ago=0):
    return replace(cluster, state=State(peaks={title: (Peak(count, cluster.now - ago),)}))


def purposes(cluster, settings):
    return Counter(map(purpose, ghosts(cluster, settings)))


def homes(cluster, ghost):
    return sorted(Layout(cluster.cluster).feasible(ghost, cluster.cluster.node_named))


def web_on(of, replicas, **spec):
    held, owners = deployment("web", replicas, **spec)
    return snapshot(node("a", of, held), objects=owners)


def long_running(cluster, settings=PEAKS):
    return Simulation(replace(cluster, now=cluster.now + 120 * MINUTE), settings)


def peaks_of(simulation):
    return [peak.pods for peak in simulation.snapshot().state.peaks.get(TITLE, ())]


def test_a_peak_is_kept_as_ghosts_that_no_rule_counts_until_its_window_ends():
    cluster = web_on(BIG, 2, **objects.near("db"))
    found = ghosts(after_a_peak(cluster, 5), PEAKS)
    assert [each.name for each in found] == [f"room {n} for the recent peak of {TITLE}" for n in (1, 2, 3)]
    assert len({each.key for each in found}) == len({each.uid for each in found}) == 3
    for each in found:
        assert (each.ghost, each.pod_class) == (True, cluster.cluster.pods[0].pod_class)
        assert not any((each.node, each.labels, each.owner, each.required))
    assert ghosts(after_a_peak(cluster, 5, ago=90 * MINUTE), PEAKS) == ghosts(after_a_peak(cluster, 5), EAGER) == []


def test_a_deployment_that_is_scaled_to_zero_is_known_by_its_template():
    template = {"spec": {"containers": [{"resources": {"requests": {"cpu": "3"}}}]}}
    cluster = snapshot(objects=objects.deployment("web", 0, template=template))
    assert [each.pod_class.requests.cpu for each in ghosts(after_a_peak(cluster, 2), PEAKS)] == [3000, 3000]


def test_ghosts_of_one_pod_a_node_keep_away_from_its_pods_and_from_each_other():
    held, owners = deployment("web", 1, **objects.apart_from("web"))
    cluster = after_a_peak(snapshot(node("a", BIG, held), node("b", BIG), node("c", BIG), objects=owners), 3)
    first, second = ghosts(cluster, PEAKS)
    layout = Layout(cluster.cluster)
    layout.place(first, "b")
    assert list(layout.feasible(second, "abc")) == ["c"]


@pytest.mark.parametrize(
    ("held", "more", "zones"),
    [((2, 1, 1), 2, ["b", "c"]), ((1, 1, 1), 1, ["abc"]), ((1, 1, 1), 2, ["ac", "b"]), ((1, 1, 0), 2, ["c", "abc"])],
)
def test_under_a_hard_zone_spread_ghosts_go_where_the_next_pods_must(held, more, zones):
    (one, *_), owners = deployment("web", sum(held), **objects.spread("web", objects.ZONE_KEY))
    nodes = (node(name, of, [one] * count) for (name, of), count in zip(ZONES.items(), held, strict=True))
    cluster = after_a_peak(snapshot(*nodes, objects=owners), sum(held) + more)
    assert ["".join(homes(cluster, each)) for each in ghosts(cluster, PEAKS)] == zones


def test_a_stateful_sets_ghost_is_not_tied_to_another_replicas_volume():
    held, volumes = stateful_set("db", zones=["a"])
    cluster = snapshot(node("a", ZONES["a"], held), node("b", ZONES["b"]), objects=volumes)
    (ghost,) = ghosts(after_a_peak(cluster, 2, "StatefulSet shop/db"), PEAKS)
    assert homes(cluster, ghost) == ["a", "b"]


@pytest.mark.parametrize(
    ("strategy", "count"),
    [
        ({}, 3),
        ({"rollingUpdate": {"maxSurge": 2}}, 2),
        ({"rollingUpdate": {"maxSurge": "50%"}}, 5),
        ({"rollingUpdate": {"maxSurge": 99}}, 9),
        ({"rollingUpdate": {"maxSurge": "0%"}}, 0),
        ({"rollingUpdate": {"maxSurge": "some"}}, 3),
        ({"type": "Recreate"}, 0),
    ],
)
def test_a_rollout_needs_room_for_its_surge(strategy, count):
    cluster = snapshot(node("a", BIG, pods(9)), objects=objects.deployment("web", 9, strategy=strategy))
    assert purposes(cluster, ROLLOUTS) == Counter({f"a rollout of {TITLE}": count})


def test_each_pool_keeps_room_for_its_largest_rollout_less_what_a_peak_covers():
    (web, webs), (api, apis), (etl, etls) = deployment("web", 8), deployment("api", 1, "600m"), deployment("etl", 1)
    batch = SMALL | {"tags": {keys.POOL_TAG: "batch"}}
    cluster = snapshot(node("a", BIG, web + api), node("b", batch, etl), objects=webs + apis + etls)
    assert purposes(cluster, ROLLOUTS) == {f"a rollout of {TITLE}": 2, "a rollout of Deployment shop/etl": 1}
    both = purposes(after_a_peak(cluster, 9), replace(PEAKS, rollout_room=True))
    assert (both[f"the recent peak of {TITLE}"], both[f"a rollout of {TITLE}"]) == (1, 1)


def test_spare_capacity_of_the_cluster_is_on_untainted_nodes_and_a_pools_on_its_own():
    tags = {keys.POOL_TAG: "ci", f"{keys.SETTING_TAG_PREFIX}spare_memory": "6Gi"}
    pool = {"labels": {keys.POOL_LABEL: "ci"}, "taints": {"ci": "true:NoSchedule"}, "tags": tags}
    unreadable = SMALL | {"tags": {f"{keys.SETTING_TAG_PREFIX}spare_cpu": "lots"}}
    cluster = snapshot(
        node("a", BIG), node("b", group("b", "2", 1, **pool)), groups=[group("c", "4", 1, **pool), unreadable]
    )
    found = ghosts(cluster, replace(EAGER, spare_cpu=2500))
    assert [(purpose(each), homes(cluster, each)) for each in found] == [
        *[("spare_cpu", ["a"])] * 3,
        *[("spare_memory of the pool ci", ["b"])] * 2,
    ]
    assert total(each.pod_class.requests for each in found)[:2] == (2502, 6 * GIB)


def test_ghosts_are_bounded_in_number_and_do_not_depend_on_names_or_order():
    cluster = snapshot(node("a", BIG, [*pods(1, cpu="1"), *pods(2), *pods(2, "api")]))
    cluster = replace(
        cluster, state=State(peaks={f"ReplicaSet shop/{app}": (Peak(10**6, cluster.now),) for app in ("web", "api")})
    )
    settings = replace(PEAKS, spare_cpu=10**12)
    found = ghosts(cluster, settings)
    assert sorted(Counter(map(purpose, found)).values()) == pytest.approx([1000, 1000, 2000], abs=1)
    renamed = [msgspec.structs.replace(pod, name=f"p{n}") for n, pod in enumerate(reversed(cluster.cluster.pods))]
    turned = replace(cluster.cluster, pods=renamed, workloads=cluster.cluster.workloads[::-1])
    assert ghosts(replace(cluster, cluster=turned), settings) == found


def test_a_node_stays_while_a_stopping_pod_has_the_room_of_a_peak():
    simulation = Simulation(after_a_peak(web_on(BIG, 4), 4), PEAKS)
    simulation.kubernetes.scale(WEB, 2)
    cluster = simulation.snapshot()
    assert ghosts(cluster, PEAKS) == []
    assert Blockers(cluster, PEAKS).before_a_move(cluster.cluster.nodes[0]).reason is Reason.HEADROOM
    assert Blockers(cluster, EAGER).before_a_move(cluster.cluster.nodes[0]) is None


def test_a_rollouts_peak_holds_its_surge_and_outlasts_its_replica_set_and_a_restart():
    simulation = long_running(web_on(SMALL, 2, cpu="100m"))
    simulation.kubernetes.stop_seconds = 0
    simulation.run(MINUTE)
    assert peaks_of(simulation) == []
    simulation.kubernetes.roll_out(WEB, surge=2)
    simulation.run(3 * MINUTE)
    del simulation.kubernetes.workloads[WEB]
    simulation.restart_scaler()
    simulation.run(3 * MINUTE)
    assert peaks_of(simulation) == [4]


def test_our_own_moves_make_no_peak():
    simulation = long_running(web_on(BIG, 3))
    run_until(simulation, lambda: simulation.cost == 0.04)
    simulation.run(3 * MINUTE)
    assert peaks_of(simulation) == []


@pytest.mark.parametrize(("mode", "writes"), [(Mode.ON, 3), (Mode.OBSERVE, 0)])
def test_a_workload_that_keeps_growing_is_written_seldom(mode, writes):
    simulation, saved = long_running(web_on(SMALL, 1, cpu="10m"), replace(PEAKS, mode=mode)), set()
    for replicas in range(2, 26):
        simulation.kubernetes.scale(WEB, replicas)
        simulation.run(10, until=lambda: saved.add(simulation.stored_state))
    simulation.run(2 * MINUTE, until=lambda: saved.add(simulation.stored_state))
    assert (len(saved) - 1, peaks_of(simulation)) == (writes, [25] if writes else [])


def test_lower_peaks_outlast_a_higher_one_and_none_is_kept_for_ever():
    state, history = State(), []
    for step, replicas in enumerate([9, 8, 7, 6, 5, *[2] * 14]):
        now = NOW.timestamp() + step * 20 * MINUTE
        cluster = snapshot(node("a", BIG, pods(replicas)), objects=[controller("ReplicaSet", "web", parent="web")])
        fresh = [msgspec.structs.replace(pod, created_at=now) for pod in cluster.cluster.pods]
        state = peaks.noted(replace(cluster, now=now, state=state, cluster=replace(cluster.cluster, pods=fresh)), PEAKS)
        assert len(state.peaks[TITLE]) <= 3
        history.append(state.peak_of(TITLE, since=0))
    assert history[:7] == [9, 9, 9, 9, 9, 8, 7]
    assert history[-1] == 2
