import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from typer.testing import CliRunner

from eks_spot.cli import app, main
from eks_spot.model.errors import BadInput
from eks_spot.planner import Blocker, GivenUp, Kept, Move, NewNode, Plan, Reason, answer, plan, subject_named
from eks_spot.report.answers import answer_json, print_answer
from eks_spot.report.plan import OUT_OF_TIME, plan_json, print_plan
from eks_spot.report.tables import new_console
from tests.builders import BALANCED, BIG, EAGER, SMALL, budget, files, group, node, pod, pods, snapshot
from tests.scaler.objects import deployed_pod, deployment
from tests.scaler.plan_check import check_plan
from tests.scaler.random_clusters import clusters

# Pods that ask for no taint's toleration cannot be moved onto these, so each node's fate is plain.
CLOSED = group("[red]closed", "8", {"m5.2xlarge": 0.2}, taints={"own": "yes:NoSchedule"})
ODD = "[bold]b:smile:"
SAVED = files(
    node("a", BIG, [*pods(2), deployed_pod("api"), pod("agent", "10m", owner="DaemonSet")]),
    node(ODD, CLOSED, [pod("[/i]bare", owner=None), *pods(2, "cart"), *pods(2, "idle")]),
    node("c", CLOSED, pods(1, "cart")),
    node("outside", CLOSED, pods(2, "far"), in_group=False),
    pending=[pod("huge", "100")],
    objects=[budget("cart", 0), *deployment("api")],
)
CLUSTER = SAVED.read()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return SAVED.write(tmp_path_factory.mktemp("snapshot"))


def run(command, folder, *arguments):
    """Its JSON, and its text on one line."""
    both = [
        CliRunner().invoke(app, [command, str(folder), *arguments, "--preset", "eager", *form], catch_exceptions=False)
        for form in (["--json"], [])
    ]
    return json.loads(both[0].stdout), " ".join(both[1].stdout.split())


def printed(capsys, render):
    console = new_console()
    console.width = 80
    render(console)
    return capsys.readouterr().out


def test_the_plan_keeps_to_its_format(tmp_path):
    closed = [{"key": "mine", "effect": "NoSchedule"}]
    saved = files(node("a", BIG, pods(2)), node("b", BIG, [pod("report", owner=None)], taints=closed))
    result, _ = run("plan", saved.write(tmp_path))
    assert 0 < result.pop("lower_bound") <= 0.2
    waste = result["kept"][0]["waste"]
    assert 0 < waste < 0.16
    why = {
        "reason": "not-replicated",
        "detail": "shop/report-1 has no controller to replace it",
        "pod": "shop/report-1",
        "cause": "bare pods in shop",
        "fix": "run it under a Deployment or, if it may be lost, add Pod to movable_kinds",
    }
    assert result == {
        "warnings": [],
        "cost": 0.32,
        "cost_after": 0.2,
        "pods_moved": 2,
        "evictions": 2,
        "unpriced": 0,
        "complete": True,
        "notes": [],
        "moves": [
            {
                "remove": ["a"],
                "launch": [{"name": "new-1", "group": "small", "price": 0.04}],
                "pods": {"shop/web-1": "new-1", "shop/web-2": "new-1"},
                "saving": 0.12,
                "gives_up": [],
                "renews": None,
            }
        ],
        "outdated": [],
        "kept": [{"node": "b", **why, "waste": waste}],
        "blockers": [{**why, "cost_a_month": pytest.approx(730 * waste, abs=0.001), "nodes": ["b"]}],
    }


def test_the_plans_text_says_what_its_json_does(folder):
    result, text = run("plan", folder)
    assert f"${result['cost']:.4f} -> ${result['cost_after']:.4f} an hour" in text
    assert f"lower bound: ${result['lower_bound']:.4f}" in text
    assert f"Pods moved: {result['pods_moved']}." in text
    assert [each["cause"] for each in result["blockers"]] == ["budget shop/cart-budget", "bare pods in shop"]
    for rank, each in enumerate(result["blockers"], 1):
        assert f"{rank}. ${each['cost_a_month']:.2f} a month, {each['reason']}: {each['cause']}" in text
        assert all(words in text for words in (each["detail"], each["fix"], *each["nodes"]))
    assert ODD in text


def test_explain_agrees_with_the_plan_in_text_and_json(folder):
    whole, _ = run("plan", folder)
    shares = dict.fromkeys((each["cause"] for each in whole["blockers"]), 0)
    for kept in whole["kept"]:
        result, text = run("explain", folder, f"node/{kept['node']}")
        assert (result["fate"], result["kept"]) == ("kept", kept)
        assert all(words in text for words in (kept["node"], "[red]closed", f"${result['price']:.4f} an hour"))
        for each in result["blockers"]:
            shares[each["cause"]] += each["cost_a_month"]
            assert f"${each['cost_a_month']:.2f} a month, {each['reason']}: {each['cause']}" in text
            assert f"Why: {each['detail']} Fix: {each['fix']}" in text
    assert shares == pytest.approx({each["cause"]: each["cost_a_month"] for each in whole["blockers"]})

    result, text = run("explain", folder, "node/a")
    (move,) = whole["moves"]
    assert (result["fate"], result["removed_in"], result["move"]) == ("removed", 1, move)
    assert result["departures"] == move["pods"]
    assert "removed in move 1. The move launches new-1 (small, $0.0400 an hour). It saves $0.1200 an hour" in text
    assert f"To new-1: {', '.join(move['pods'])}" in text
    assert "1.51 of 7.91 CPUs (19%)" in text


@pytest.mark.parametrize(
    ("name", "fate", "words"),
    [
        ("node/outside", "no-group", "never removed"),
        ("new-1", "launched", "launched in move 1. Move 1 brings it 3 pods"),
        ("pod/shop/web-1", "moved", "move 1, from a to new-1, a new node of small, by eviction"),
        ("pod/shop/api-1", "moved", "by surge"),
        ("pod/shop/[/i]bare-1", "blocks", "shop/[/i]bare-1 has no controller"),
        ("pod/shop/cart-2", "blocks", "That alone would not free the node, which has 1 other blocker"),
        ("pod/shop/idle-1", "stays", "because its node is kept, by 2 blockers"),
        ("pod/shop/far-1", "stays", "in no Auto Scaling group"),
        (
            "pod/shop/agent-1",
            "goes-with-node",
            "DaemonSet's pod, and is never evicted. It goes with its node, which is",
        ),
        ("pod/shop/huge-1", "pending", "Pending"),
    ],
)
def test_each_fate_is_told(folder, name, fate, words):
    result, text = run("explain", folder, name)
    assert result["fate"] == fate
    assert words in text


def test_a_nodes_price_is_what_is_really_paid(folder):
    assert run("explain", folder, "a", "--set", "node_usd_per_hour=0.01")[0]["price"] == 0.17


def test_a_pod_stays_when_no_move_pays_and_one_that_is_stopping_needs_none(tmp_path):
    stopping = pod("old", "10m")
    stopping["metadata"]["deletionTimestamp"] = "2026-03-02T00:00:10Z"
    folder = files(node("a", SMALL, [*pods(3), stopping])).write(tmp_path)
    assert "no move of its node pays (nothing-cheaper)" in run("explain", folder, "web-1")[1]
    assert "nothing blocks it (nothing-cheaper)" in run("explain", folder, "a")[1]
    assert run("explain", folder, "old-1")[0]["fate"] == "leaving"


def test_a_pod_is_followed_through_every_move(capsys):
    cluster = snapshot(node("a", BIG, pods(1)), node("b", BIG, pods(1)), node("c", BIG))
    both, given_up = ("shop/web-1", "shop/web-2"), (GivenUp("ReplicaSet shop/web", "a soft spread"), GivenUp("x", "y"))
    moves = (
        Move(remove=("a", "b"), launch=(NewNode("new-1", "small", 0.04),), pods=dict.fromkeys(both, "new-1"), cost=0.3),
        Move(remove=("new-1",), launch=(), pods=dict.fromkeys(both, "c"), cost=0.04, gives_up=given_up),
    )
    result = Plan(cost=0.48, moves=moves, kept=(), unpriced=0, lower_bound=0.128)

    def about(name):
        return answer(subject_named(name, cluster), result, cluster, EAGER)

    hops = answer_json(about("web-1"), True)["moves"]
    assert [(hop["from"], hop["to"], hop["gives_up"]) for hop in hops] == [
        ("a", "new-1", []),
        ("new-1", "c", ["a soft spread"]),
    ]
    assert (about("a").departures, about("new-1").departures) == ({"shop/web-1": "new-1"}, dict.fromkeys(both, "c"))
    assert "removed in move 1, with b." in printed(capsys, lambda console: print_answer(about("a"), True, console))
    text = printed(capsys, lambda console: print_plan(result, console))
    assert "Pods moved: 2, in 4 evictions." in text
    assert "The plan ends 40.6% above it." in text
    with pytest.raises(BadInput, match="launches none of that name; did you mean node/new-1"):
        about("node/new-7")


@pytest.mark.parametrize("written", ["node/a", "nodes/a", "no/a", "Node/a", "a", " a ", "i-a", "node/i-a"])
def test_a_node_is_named_as_kubectl_would_take_it(written):
    assert subject_named(written, CLUSTER).name == "a"


@pytest.mark.parametrize("written", ["pod/shop/web-1", "pods/shop/web-1", "PO/web-1", "shop/web-1", "web-1"])
def test_so_is_a_pod(written):
    assert subject_named(written, CLUSTER).key == "shop/web-1"


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("node/outsdie", "no node 'outsdie'; did you mean node/outside?"),
        ("pod/shop/web", "did you mean pod/shop/web-1 or pod/shop/web-2?"),
        ("pod/default/web-1", "did you mean pod/shop/web-1?"),
        ("deploy/web", "no node or unfinished pod 'deploy/web'; did you mean pod/shop/web-1"),
        ("pod/outside", "no unfinished pod 'outside'"),
        ("node/web-1", "no node 'web-1'"),
        ("zzzzzz", "write node/NAME or pod/NAMESPACE/NAME"),
        ("node/", "names nothing"),
        ("", "names nothing"),
    ],
)
def test_an_unknown_name_gets_the_nearest(written, said):
    with pytest.raises(BadInput) as refusal:
        subject_named(written, CLUSTER)
    assert said in str(refusal.value)


def test_a_name_that_two_namespaces_have_is_exit_status_2(tmp_path, monkeypatch, capsys):
    saved = files(node("a", BIG, pods(1)))
    (first,) = (item for item in saved.items if item["kind"] == "Pod")
    saved.items.append({**first, "metadata": {**first["metadata"], "namespace": "blog"}})
    monkeypatch.setattr("sys.argv", ["eks-spot", "explain", str(saved.write(tmp_path)), "pod/web-1"])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "pod/blog/web-1 or pod/shop/web-1" in capsys.readouterr().err


def test_an_instance_with_no_node_is_said_to_have_none():
    with pytest.raises(BadInput, match="i-a is an instance of big with no Node"):
        subject_named("i-a", replace(CLUSTER, cluster=replace(CLUSTER.cluster, nodes=())))


@pytest.mark.parametrize("command", [["plan"], ["explain", "a"]])
@pytest.mark.parametrize(("limit", "complete"), [("1ns", False), ("0", True), ("1h", True)])
def test_a_time_limit_that_runs_out_is_said(folder, command, limit, complete):
    result, text = run(command[0], folder, *command[1:], "--time-limit", limit)
    assert result["complete"] is complete
    assert (OUT_OF_TIME in text, result["warnings"] == [OUT_OF_TIME]) == (not complete, not complete)


def test_a_plan_that_ran_out_of_time_is_valid():
    result = plan(CLUSTER, EAGER, out_of_time=lambda: True)
    check_plan(plan_json(result), CLUSTER)
    assert {kept.node: kept.reason for kept in result.kept}["a"] is Reason.OUT_OF_TIME


@pytest.mark.parametrize("limit", ["soon", "-1s", ""])
def test_a_bad_time_limit_is_refused(folder, limit):
    with pytest.raises(BadInput, match=f"--time-limit is '{limit}'; give seconds, or a duration"):
        run("plan", folder, f"--time-limit={limit}")


def test_the_text_for_a_thousand_nodes_is_short_and_narrow_and_the_json_is_whole(capsys):
    names = [f"ip-10-100-{number // 250}-{number % 250}.eu-central-1.compute.internal" for number in range(1000)]
    new = tuple(NewNode("new-1", f"prod-general-spot-16x128-eu-central-1{zone}", 0.1) for zone in "abc")
    moves = [Move(remove=(name,), launch=(), pods={}, cost=1) for name in names[:100]]
    moves += [
        Move(remove=tuple(names[at : at + 10]), launch=new, pods={"x/y": "z"}, cost=2) for at in range(100, 700, 10)
    ]
    kept = [Kept(name, Reason.EXPOSURE, "why " * 40, waste=0.1) for name in names[700:]]
    blockers = (Blocker(tuple(kept[:200])), *(Blocker((each,)) for each in kept[200:]))
    result = Plan(cost=500, moves=tuple(moves), kept=tuple(kept), unpriced=0, blockers=blockers)
    text = printed(capsys, lambda console: print_plan(result, console))
    assert max(map(len, text.splitlines())) <= 80
    assert len(text.splitlines()) < 200
    assert all(words in text for words in ("1-100", "And 49 more moves", "197 more", "And 91 more blockers"))
    assert [len(plan_json(result)[key]) for key in ("moves", "kept", "blockers")] == [160, 300, 101]


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(clusters())
def test_on_any_cluster_the_costs_add_up_and_every_answer_follows_the_plan(cluster):
    result = plan(cluster, BALANCED)
    blocked = sum(kept.waste for kept in result.kept if kept.reason is not Reason.NOTHING_CHEAPER)
    costs = [blocker.cost_a_month for blocker in result.blockers]
    assert sum(costs) == pytest.approx(730 * blocked)
    assert costs == pytest.approx(sorted(costs, reverse=True), abs=1e-5)
    for each in cluster.cluster.nodes:
        said = answer_json(answer(each, result, cluster, BALANCED), True)
        assert (said["fate"] == "kept") == (each.name in {kept.node for kept in result.kept})
    for each in cluster.cluster.pods:
        said = answer_json(answer(each, result, cluster, BALANCED), True)
        assert [hop["to"] for hop in said["moves"]] == [m.pods[each.key] for m in result.moves if each.key in m.pods]
