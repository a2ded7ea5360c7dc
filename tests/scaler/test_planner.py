from dataclasses import replace
from statistics import fmean

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.carried_out import read_files
from benchmarks.samples import read_samples
from eks_spot.model.state import Launch, State
from eks_spot.planner import Reason, advise, plan, still_holds
from eks_spot.report.plan import plan_json
from eks_spot.snapshot import read_snapshot
from tests.builders import (
    BALANCED,
    BIG,
    CALM,
    EAGER,
    MEDIUM,
    SMALL,
    daemon_set,
    files,
    group,
    node,
    pod,
    pods,
    snapshot,
)
from tests.command import eks_spot, eks_spot_json
from tests.scaler.objects import in_shop
from tests.scaler.plan_check import check_plan, checked_plan
from tests.scaler.random_clusters import clusters

TOLERATING_ALL = [{"operator": "Exists"}]


def moves(cluster, settings=EAGER):
    return [(sorted(move.remove), [new.group for new in move.launch]) for move in plan(cluster, settings).moves]


def test_removes_a_node_whose_pods_fit_elsewhere():
    assert moves(snapshot(node("a", MEDIUM, pods(1)), node("b", MEDIUM, pods(5)), groups=[MEDIUM])) == [(["a"], [])]


def test_swaps_a_big_node_for_a_small_one():
    assert moves(snapshot(node("a", BIG, pods(2)))) == [(["a"], ["small"])]


def test_merges_several_nodes_into_one():
    dear = group("dear", "1930m", 0.06)
    cluster = snapshot(node("a", dear, pods(3)), node("b", dear, pods(3)), groups=[MEDIUM])
    assert moves(cluster) == [(["a", "b"], ["medium"])]


def test_splits_an_on_demand_node_into_several_spot_nodes():
    on_demand = group("on-demand", "7910m", 0.38, market="on-demand")
    assert moves(snapshot(node("a", on_demand, pods(14)), groups=[MEDIUM])) == [(["a"], ["medium", "medium"])]


def test_pods_must_fit_single_nodes_not_their_sum():
    cluster = snapshot(
        node("a", MEDIUM, pods(2, cpu="1900m")),
        *(node(n, SMALL, pods(1, "api", "600m"), in_group=False) for n in "bcd"),
    )
    assert moves(cluster) == []


def test_a_node_of_no_group_takes_pods_but_is_never_removed_or_counted():
    result = plan(snapshot(node("a", SMALL, pods(2)), node("own", BIG, in_group=False)), EAGER)
    assert (result.cost, result.cost_after, result.kept) == (0.04, 0, ())
    assert set(result.moves[0].pods.values()) == {"own"}


def test_an_empty_nodes_room_is_not_free():
    cluster = snapshot(node("a", SMALL, pods(3)), node("idle", BIG))
    assert advise(cluster, EAGER).move is None
    assert moves(cluster) == [(["idle"], [])]


@pytest.mark.parametrize("resources", [{"requests": {"cpu": "150m"}}, {"limits": {"cpu": "150m"}}, {}])
def test_daemon_sets_take_room_on_new_nodes(resources):
    """With no resources in the template, a LimitRange has given the pods theirs."""
    tainted = {"taints": {"team": "a:NoSchedule"}}
    large, xlarge = group("large", "1930m", 0.04, **tainted), group("xlarge", "3920m", 0.08, **tainted)
    daemons = [pod(f"d{number}", "150m", owner="DaemonSet") for number in range(4)] if not resources else []
    apps = pods(2, cpu="750m", tolerations=[{"key": "team", "value": "a"}])
    objects = [daemon_set(f"d{number}", resources, tolerations=TOLERATING_ALL) for number in range(4)]
    assert moves(snapshot(node("a", xlarge, [*apps, *daemons]), groups=[large], objects=objects)) == []
    assert moves(snapshot(node("a", xlarge, apps), groups=[large])) == [(["a"], ["large"])]


def test_selectors_and_taints_rule_groups_out():
    cheap = [
        group("tainted", "2", 0.01, labels={"disk": "ssd"}, taints={"ci": ":NoSchedule"}),
        group("plain", "2", 0.02),
    ]
    wanted = group("ssd", "2", 0.03, labels={"disk": "ssd"})
    cluster = snapshot(node("a", BIG, pods(2, nodeSelector={"disk": "ssd"})), groups=[*cheap, wanted])
    assert moves(cluster) == [(["a"], ["ssd"])]


@pytest.mark.parametrize(
    ("operator", "values", "fits"), [("In", ["x"], False), ("NotIn", ["x"], False), ("In", ["x", "y"], True)]
)
def test_a_rule_on_the_instance_type_must_hold_for_whichever_the_group_launches(operator, values, fits):
    term = {"matchExpressions": [{"key": "node.kubernetes.io/instance-type", "operator": operator, "values": values}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    cluster = snapshot(node("a", BIG, pods(2, affinity=affinity)), groups=[group("mixed", "2", {"x": 0.01, "y": 0.02})])
    assert bool(moves(cluster)) is fits


@pytest.mark.parametrize(
    "limits", [{"MaxSize": 0}, {"DesiredCapacity": 1}, {"tags": {"eks-spot/priority": "-1"}}, {"Tags": []}]
)
def test_a_group_that_is_full_growing_disfavoured_or_undescribed_is_not_launched_from(limits):
    assert moves(snapshot(node("a", BIG, pods(2)), groups=[group("small", "2", 0.04, **limits)])) == []


def test_a_pools_limit_counts_old_and_new_nodes_together():
    def with_limit(limit):
        tags = {"eks-spot/pool": "p", "eks-spot/pool-max-nodes": str(limit)}
        return moves(
            snapshot(
                node("a", group("big", "8", 0.16, tags=tags), pods(2)), groups=[group("small", "2", 0.04, tags=tags)]
            )
        )

    assert (with_limit(1), with_limit(2)) == ([], [(["a"], ["small"])])


def test_a_launch_is_priced_at_the_median_or_at_the_recent_launches():
    cluster = snapshot(node("a", BIG, pods(2)), groups=[group("mixed", "2", {"x": 0.01, "y": 0.02, "z": 0.09})])
    assert plan(cluster, EAGER).cost_after == pytest.approx(0.02)
    state = State(launches={"mixed": (Launch(1, "i-1", "x"), Launch(2, "i-2", "z"))})
    assert plan(replace(cluster, state=state), EAGER).cost_after == pytest.approx(0.05)


def test_pods_are_not_restarted_for_pennies():
    def at(price, settings):
        return plan(
            snapshot(node("a", group("now", "4", 0.08), pods(25, cpu="100m")), groups=[group("other", "4", price)]),
            settings,
        )

    assert at(0.078, BALANCED).kept[0].reason is Reason.SAVING_TOO_SMALL
    assert [len(at(price, settings).moves) for price, settings in [(0.078, EAGER), (0.06, BALANCED), (0.06, CALM)]] == [
        1,
        1,
        0,
    ]


def test_a_move_no_longer_holds_once_the_cluster_has_changed():
    move = advise(before := snapshot(node("a", BIG, pods(2))), EAGER).move
    assert still_holds(move, before, EAGER)
    assert not still_holds(move, snapshot(node("a", BIG, pods(5))), EAGER)
    assert not still_holds(move, snapshot(node("a", BIG, [*pods(2), pod("job", owner="Job")])), EAGER)
    assert not still_holds(move, snapshot(node("a", BIG, pods(2)), groups=[group("small", "1930m", 0.2)]), EAGER)


@hypothesis.settings(max_examples=30)
@given(clusters(), st.sampled_from([EAGER, BALANCED, CALM]))
def test_every_plan_is_valid(cluster, preset):
    result = plan(cluster, preset)
    check_plan(plan_json(result), cluster)
    assert all(len(move.remove) <= preset.max_nodes_per_move for move in result.moves)


def test_eager_plans_for_the_samples_are_valid_and_meet_their_cost_targets(samples):
    ratios = {}
    for sample in read_samples(samples):
        result = checked_plan(read_files(sample.folder), EAGER)
        ratios[sample.folder.name] = result.cost_after / result.lower_bound
    assert max(ratios.values()) <= 1.15, ratios
    assert fmean(ratios.values()) <= 1.08, ratios


def test_the_command_gives_the_same_plan_as_text_and_as_json(tmp_path):
    folder = files(node("a", BIG, pods(2))).write(tmp_path)
    result = eks_spot_json("plan", folder, "--preset", "eager")
    check_plan(result, read_snapshot(folder))
    assert result["cost_after"] == 0.04
    assert "-> $0.0400 an hour" in eks_spot("plan", folder, "--preset", "eager")


def test_an_empty_node_stands_in_for_a_launch_of_its_like():
    move = advise(snapshot(node("a", BIG, pods(2)), node("idle", SMALL)), EAGER).move
    assert (move.launch, set(move.pods.values())) == ((), {"idle"})


def test_when_the_cheapest_group_of_a_shape_is_full_the_next_is_bought_from():
    groups = [group("first", "1930m", 0.04, MaxSize=1), group("second", "1930m", 0.041)]
    assert moves(snapshot(node("a", BIG, pods(6)), groups=groups)) == [(["a"], ["first", "second"])]


def test_an_empty_node_that_would_not_take_the_pods_stands_in_for_nothing():
    tainted = node("idle", SMALL, taints=[{"key": "mine", "effect": "NoSchedule"}])
    move = advise(cluster := snapshot(node("a", BIG, pods(2)), tainted), EAGER).move
    assert [new.group for new in move.launch] == ["small"]
    assert still_holds(move, cluster, EAGER)


def test_a_node_that_a_pending_pod_is_about_to_land_on_is_not_empty():
    result = plan(snapshot(node("a", MEDIUM), pending=pods(1, cpu="3", ready=False)), EAGER)
    assert (result.moves, result.kept[0].reason) == ((), Reason.UNSETTLED)


@pytest.mark.parametrize("field", ["defaultRequest", "default", "max"])
def test_r11_a_limit_range_counts_before_any_daemon_set_pod_exists(field):
    limits = in_shop("LimitRange", "usual", spec={"limits": [{"type": "Container", field: {"cpu": "150m"}}]})
    daemons = [daemon_set(f"d{number}", {}, tolerations=TOLERATING_ALL) for number in range(4)]
    nodes = [node("a", MEDIUM, pods(2, cpu="750m"))]
    assert moves(snapshot(*nodes, objects=[*daemons, limits])) == []
    assert moves(snapshot(*nodes, objects=daemons)) == [(["a"], ["small"])]


def test_a_pod_changes_architecture_only_where_its_image_is_known_to_run():
    def of(architecture, cpu, price):
        return group(f"{architecture}-{cpu}", cpu, price, labels={"kubernetes.io/arch": architecture})

    def launched(*others, settings=EAGER, **spec):
        nodes = [node("a", of("amd64", "8", 0.16), pods(2, **spec)), *others]
        return moves(snapshot(*nodes, groups=[of("amd64", "2", 0.04), of("arm64", "2", 0.03)]), settings)[0][1]

    term = {"matchExpressions": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64", "arm64"]}]}
    either = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    assert launched() == ["amd64-2"]
    assert launched(node("b", of("arm64", "500m", 0), pods(1), in_group=False)) == ["arm64-2"]
    assert launched(affinity=either) == launched(settings=replace(EAGER, change_architecture=True)) == ["arm64-2"]


def test_a_node_is_not_replaced_by_its_twin():
    half_done = snapshot(node("a", BIG, pods(5)), node("b", SMALL, pods(1)), groups=[SMALL])
    assert moves(half_done) == [(["a"], ["small"])]


def test_a_limit_range_does_not_add_up_over_init_containers():
    limits = in_shop("LimitRange", "usual", spec={"limits": [{"type": "Container", "default": {"cpu": "150m"}}]})
    (daemon,) = snapshot(objects=[daemon_set("agent", {}, initContainers=[{}, {}]), limits]).cluster.daemon_sets
    assert daemon.pod.pod_class.requests.cpu == 150
