import re
from dataclasses import replace

import pytest

from eks_spot.model.prices import HOURS_A_MONTH
from eks_spot.model.settings import SETTABLE
from eks_spot.model.state import Backoff, State
from eks_spot.planner import Blockers, Kept, Move, NewNode, Plan, Reason, plan
from eks_spot.planner.costs import wastes, with_blockers
from eks_spot.sim import Simulation
from tests.builders import BALANCED, BIG, EAGER, NOW, budget, group, node, pod, pods, snapshot
from tests.scaler.objects import deployed_pod, deployment, mounting, volume

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SCRATCH = [{"name": "scratch", "emptyDir": {}}]


def every(cluster, settings=EAGER):
    return Blockers(cluster, settings).every(cluster.cluster.node_named["a"])


def costed(cluster, waste, kept=None, moves=()):
    blockers = Blockers(cluster, EAGER)
    kept = kept or [blockers.before_a_move(cluster.cluster.node_named[name]) for name in waste]
    return with_blockers(Plan(cost=1, moves=moves, kept=tuple(kept), unpriced=0), waste, cluster, EAGER)


def ranked(result):
    return [
        (each.example.cause, [hold.node for hold in each.holds], round(each.cost_a_month / HOURS_A_MONTH, 6))
        for each in result.blockers
    ]


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_has_a_cause_and_a_fix_whose_settings_exist(reason):
    kept = Kept("a", reason, "")
    assert kept.cause
    assert kept.fix
    assert set(re.findall(r"[a-z]+(?:_[a-z]+)+", kept.fix)) <= set(SETTABLE)


@pytest.mark.parametrize(
    ("held", "objects", "cause", "fix"),
    [
        (pods(2), [budget("web", 0)], "budget shop/web-budget", "kubectl edit pdb -n shop web-budget"),
        (pods(2), [budget("web", 1, "x"), budget("web", 1, "y")], "budgets shop/x and shop/y", "all but one"),
        ([pod(owner="Job")], [], "Jobs in shop", "let it finish or, if it may be restarted, add Job to movable_kinds"),
        ([pod(owner=None)], [], "bare pods in shop", "add Pod to movable_kinds"),
        (pods(2, owner="CloneSet"), [], "CloneSet shop/web", "add CloneSet to movable_kinds"),
        (pods(2, volumes=SCRATCH), [], "ReplicaSet shop/web", f"{SAFE_TO_EVICT}-local-volumes=scratch"),
        (pods(2, annotations={DO_NOT_DISRUPT: "true"}), [], "ReplicaSet shop/web", f"take {DO_NOT_DISRUPT} off"),
        (
            pods(2, annotations={SAFE_TO_EVICT: "false", DO_NOT_DISRUPT: "true"}),
            [],
            "ReplicaSet shop/web",
            "add autoscaler and karpenter to ignore_opt_outs",
        ),
        (
            [deployed_pod("web")],
            deployment("web", strategy={"type": "Recreate"}),
            "Deployment shop/web",
            "use RollingUpdate",
        ),
        (
            [deployed_pod("web", volumes=mounting("data"))],
            [*deployment("web"), *volume("data")],
            "volume shop/data",
            "ReadWriteMany",
        ),
    ],
)
def test_a_pods_blocker_names_the_pod_the_cause_and_the_fix(held, objects, cause, fix):
    first = every(snapshot(node("a", BIG, held), objects=objects))[0]
    assert (first.pod, first.cause) == ("shop/web-1", cause)
    assert fix in first.fix


@pytest.mark.parametrize(
    ("fields", "fix"),
    [
        ({"unschedulable": True}, "kubectl uncordon a"),
        ({"annotations": {DO_NOT_DISRUPT: "true"}}, f"kubectl annotate node a {DO_NOT_DISRUPT}-"),
    ],
)
def test_a_nodes_own_blocker_has_a_command(fields, fix):
    (only,) = every(snapshot(node("a", BIG, pods(2), **fields)))
    assert (only.pod, only.cause, only.fix) == ("", "node a", fix)


def test_a_wait_says_when_it_ends_but_not_in_the_log():
    now = NOW.timestamp()
    state = State(cooldowns={"ReplicaSet shop/web": now + 700}, node_backoffs={"a": Backoff(now + 5400, 1, "")})
    cluster = replace(snapshot(node("a", BIG, pods(2), created=NOW.isoformat())), state=state)
    found = every(cluster, BALANCED)
    assert {each.reason: each.fix for each in found} == {
        Reason.COOLDOWN: "nothing: it ends in 12m",
        Reason.TOO_YOUNG: "nothing: it ends in 15m",
        Reason.SCALED_UP: "nothing: it ends in 5m",
        Reason.BACKED_OFF: "nothing: it ends in 1h30m",
    }
    assert str(found[0]) == f"a: {found[0].detail}"


def test_the_scalers_log_has_the_plans_detail_and_fix():
    cluster = snapshot(node("a", BIG, pods(2, volumes=SCRATCH)))
    (kept,) = plan(cluster, EAGER).kept
    simulation = Simulation(cluster, EAGER)
    simulation.run(120)
    assert simulation.log[-1][1] == f"No move. Nodes kept: 1 local-data (a: {kept.detail}. Fix: {kept.fix})"


def test_a_node_is_free_only_once_every_blocker_is_fixed():
    cluster = snapshot(node("a", BIG, [*pods(2, volumes=SCRATCH), pod("report", owner="Workflow")]))
    fixes = [("evict_local_data", "true"), ("movable_kinds", "Workflow")]
    assert {each.reason for each in every(cluster)} == {Reason.LOCAL_DATA, Reason.NOT_REPLICATED}
    assert [bool(plan(cluster, EAGER.with_written(made, "{}")).moves) for made in (fixes[:1], fixes[1:], fixes)] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("held", "reason"),
    [
        (node("a", BIG, pods(2, owner=None), labels={"eks-spot/system": "true"}), Reason.SYSTEM_NODE),
        (node("a", group("big", "8", 0.16, tags={"eks-spot/setting/x": "1"}), pods(2)), Reason.BAD_SETTING),
    ],
)
def test_some_blockers_hide_the_rest(held, reason):
    assert [each.reason for each in every(snapshot(held))] == [reason]


def test_a_nodes_waste_is_shared_among_its_distinct_blockers():
    cluster = snapshot(
        node("a", BIG, pods(3)),
        node("b", BIG, pods(2), unschedulable=True),
        node("c", BIG, [pod("one", owner="Job"), pod("two", owner="Job")]),
        objects=[budget("web", 0)],
    )
    result = costed(cluster, {"a": 0.02, "b": 0.1, "c": 0.06})
    assert ranked(result) == [
        ("budget shop/web-budget", ["b", "a"], 0.07),
        ("Jobs in shop", ["c"], 0.06),
        ("node b", ["b"], 0.05),
    ]
    assert [(kept.node, kept.waste) for kept in result.kept] == [("a", 0.02), ("b", 0.1), ("c", 0.06)]


def test_nothing_cheaper_is_no_blocker_and_a_setting_is_one_for_all_its_nodes():
    cluster = snapshot(*(node(name, BIG, pods(2)) for name in "abcde"))
    reasons = [Reason.NOTHING_CHEAPER, Reason.SAVING_TOO_SMALL, Reason.SAVING_TOO_SMALL, Reason.NO_ROOM, Reason.NO_ROOM]
    kept = [Kept(name, reason, "") for name, reason in zip("abcde", reasons, strict=True)]
    result = costed(cluster, {"a": 0.1, "b": 0.02, "c": 0.02, "d": 0.01, "e": 0.01}, kept)
    assert ranked(result) == [("the least saving", ["b", "c"], 0.04), ("group big", ["d", "e"], 0.02)]


def test_a_groups_minimum_blocks_a_node_that_is_also_blocked_otherwise():
    of = group("big", "8", 0.16, MinSize=1)
    cluster = snapshot(node("a", of, pods(2), unschedulable=True), node("b", of))
    emptied = Move(remove=("b",), launch=(), pods={}, cost=0.16)
    assert ranked(costed(cluster, {"a": 0.1})) == [("node a", ["a"], 0.1)]
    assert ranked(costed(cluster, {"a": 0.1}, moves=[emptied])) == [("node a", ["a"], 0.05), ("group big", ["a"], 0.05)]


def test_a_node_that_runs_dry_is_not_counted_again_for_its_jobs():
    (blocker,) = plan(snapshot(node("a", BIG, pods(2, owner="Job", volumes=SCRATCH))), EAGER).blockers
    assert (blocker.example.reason, blocker.example.cause) == (Reason.RUNNING_DRY, "Jobs in shop")
    assert blocker.example.fix.startswith("nothing")


def test_waste_counts_the_pods_that_a_node_ends_up_with_and_is_never_negative():
    agent = pod("agent", owner="DaemonSet")
    cluster = snapshot(node("a", BIG, [pod(), agent]), node("b", BIG, pods(1)), node("c", BIG, pods(4)))
    moves = (
        Move(remove=("b",), launch=(NewNode("new-1", "small", 0.04),), pods={"shop/web-2": "new-1"}, cost=0.16),
        Move(remove=("new-1",), launch=(), pods={"shop/web-2": "a"}, cost=0.04),
    )
    result = Plan(cost=1, moves=moves, kept=tuple(Kept(name, Reason.RISK, "") for name in "ac"), unpriced=0)
    assert wastes(result, cluster, lambda _: 0.05) == {"a": pytest.approx(0.06), "c": 0}
    assert (result.pods_moved, result.evictions) == (1, 2)
