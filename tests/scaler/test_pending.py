"""`eks-spot explain` on a pending pod."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies
from msgspec import structs

from eks_spot.model import keys
from eks_spot.model.signs import Signs
from eks_spot.model.state import Backoff, State
from eks_spot.model.tiers import Tiers, exactly
from eks_spot.ranking.pending import prospects_of
from eks_spot.report.pending import prospects_json
from eks_spot.scheduling.layout import Layout
from eks_spot.sim.autoscaler import Autoscaler
from tests.builders import BIG, MEDIUM, SMALL, daemon_set, files, group, node, pod, pods, snapshot
from tests.command import eks_spot
from tests.scaler.objects import ZONE_KEY, apart_from, mounting, near, spread, volume
from tests.scaler.random_clusters import clusters
from tests.scaler.signs import autoscaler_status, system_map

OTHER_ZONE = "us-east-1b"
ELSEWHERE = group("elsewhere", "1930m", 0.04, zone=OTHER_ZONE)
FULL = node("full", SMALL, pods(1, "old", "1900m"))


def about(seen, priorities=None, name="web-1"):
    (subject,) = (each for each in seen.cluster.pods if each.name == name)
    return prospects_json(prospects_of(subject, replace(seen, priorities=priorities), Signs()))


def reasons(answer, name):
    (entry,) = (each for each in answer["groups"] if each["name"] == name)
    return {each["reason"]: each["detail"] for each in entry["reasons"]}


def chosen(answer):
    return answer["choice"]["candidates"], answer["choice"]["by"]


def with_group(seen, name, **fields):
    groups = [structs.replace(each, **fields) if each.name == name else each for each in seen.groups]
    return replace(seen, groups=groups)


def requiring(*terms):
    written = [{"matchExpressions": [dict(zip(("key", "operator", "values"), term, strict=False))]} for term in terms]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": written}}
    return {"affinity": {"nodeAffinity": required}}


def explain(*arguments, **options):
    return eks_spot("explain", *arguments, **options)


def config_map(text):
    return system_map(keys.PRIORITY_CONFIG_MAP, priorities=text)


PORT = {"containers": [{"name": "main", "ports": [{"hostPort": 9100}]}]}
AGENT = daemon_set("agent", {"requests": {"cpu": "200m"}})
EXPORTER = {**AGENT, "spec": {"template": {"spec": PORT}}}


@pytest.mark.parametrize(
    ("waiting", "objects", "reason", "detail"),
    [
        (pod(nodeSelector={"team": "ml"}), [], "node-selector", "needs team=ml, and the group has no such label"),
        (
            pod(**requiring((ZONE_KEY, "In", ["x", "y"]), ("gpu", "Exists"))),
            [],
            "node-selector",
            f"needs {ZONE_KEY} in (x,y), and the group has us-east-1a",
        ),
        (pod(cpu="1800m"), [AGENT], "size", "1800m of cpu, and a node has 1730m beside its DaemonSets, of 1930m"),
        (pod(memory="15Gi"), [], "size", "15Gi of memory, and a node has 14Gi"),
        (pod(gpus=1), [], "size", "1 of nvidia.com/gpu, and a node has 0"),
        (pod(**PORT), [EXPORTER], "host-port", "9100/TCP"),
        (pod(volumes=mounting("data")), volume("data", OTHER_ZONE), "volume-zone", f"needs {ZONE_KEY}={OTHER_ZONE}"),
        (pod(**near("db")), [], "pod-affinity", f"pods with app=db, and {ZONE_KEY}=us-east-1a has none"),
        (pod(**near("old", "rack")), [], "pod-affinity", "no label rack"),
        (pod(**apart_from("old", ZONE_KEY)), [], "pod-anti-affinity", "shuns pods with app=old"),
        (pod(**spread("web", "rack")), [], "topology-spread", "no label rack"),
    ],
)
def test_each_misfit_is_named(waiting, objects, reason, detail):
    answer = about(snapshot(FULL, groups=[SMALL], pending=[{**waiting}], objects=objects))
    assert list(reasons(answer, "small")) == [reason]
    assert detail in reasons(answer, "small")[reason]
    assert (answer["outcome"], answer["choice"], answer["groups"][0]["fits"]) == ("no-group", None, False)


def test_every_reason_is_given_and_a_soft_taint_is_none():
    tainted = group("ci", "1", 0.02, taints={"ci": "true:NoSchedule", "rather": ":PreferNoSchedule"}, MaxSize=0)
    assert reasons(about(snapshot(groups=[tainted], pending=[pod(cpu="2")])), "ci") == {
        "taint": "the pod does not tolerate ci=true:NoSchedule",
        "size": "the pod asks for 2 of cpu, and a node has 1",
        "max-size": "it is at its maximum size of 0",
    }


@pytest.mark.parametrize(
    ("there", "waiting", "reason"),
    [
        (pod("web", "1900m", **spread("web", ZONE_KEY)), pod(**spread("web", ZONE_KEY)), "topology-spread"),
        (pod("db", "1900m", **apart_from("web", ZONE_KEY)), pod(), "pod-anti-affinity"),
    ],
)
def test_other_pods_send_it_to_another_zone(there, waiting, reason):
    nodes = node("a", SMALL, [there]), node("b", ELSEWHERE, pods(1, "old", "1900m"))
    seen = snapshot(*nodes, groups=(), pending=[waiting])
    answer = about(seen, "9: [small]\n1: ['.*']", seen.cluster.pending_pods[0].name)
    assert (list(reasons(answer, "small")), answer["choice"]["group"]) == ([reason], "elsewhere")


@pytest.mark.parametrize(
    ("priorities", "state", "winner", "by"),
    [
        ("9: [big]\n5: ['.*']", "used", "big", "priority"),
        ("9: [big, medium]\n5: ['.*']", "used", "medium", "least-waste"),
        ("-1: [ig]", "used", "big", "priority"),
        ("9: [small]\n9: [big]", "used", "big", "priority"),
        ("-2: [big]", "unmatched", "small", "least-waste"),
        ("9: [gpu]", "unmatched", "small", "least-waste"),
        (None, "missing", "small", "least-waste"),
        ("", "invalid", "small", "least-waste"),
        ("9: [big]\n5: ['*']", "invalid", "small", "least-waste"),
        ("9: [big", "invalid", "small", "least-waste"),
    ],
)
def test_the_config_map_counts_as_the_expander_reads_it(priorities, state, winner, by):
    answer = about(snapshot(pending=[pod()]), priorities)
    assert (answer["priorities"]["state"], answer["choice"]["group"], answer["choice"]["by"]) == (state, winner, by)
    assert bool(answer["priorities"]["fault"]) is (state == "invalid")


def test_least_waste_weighs_every_pending_pod():
    answer = about(snapshot(pending=pods(7, cpu="1100m")))
    assert [answer["choice"][key] for key in ("group", "nodes", "pods")] == ["big", 1, 7]


def test_a_tie_is_random_and_a_near_one_cannot_be_known():
    answer = about(snapshot(groups=[SMALL, ELSEWHERE, BIG], pending=[pod()]))
    assert (chosen(answer), answer["choice"]["group"]) == ((["elsewhere", "small"], "random"), None)
    real = [group(name, "1930m", {"m5.large": 0.04}, memory="7Gi") for name in "ab"]
    seen = snapshot(node("full", real[0], pods(1, "old", "1900m")), groups=real, pending=[pod()])
    assert chosen(about(seen)) == (["a", "b"], "unknown")


def test_a_group_that_holds_only_other_pods_may_come_first():
    seen = snapshot(pending=[pod(cpu="3"), pod("little")])
    choice = about(seen, "9: [small]\n5: [big]\n1: [medium]")["choice"]
    assert (choice["group"], choice["after"], choice["pods"]) == ("big", ["small"], 1)


def test_other_pods_may_use_up_its_pool():
    limited = [{**each, "tags": {keys.POOL_TAG: "p", keys.POOL_MAX_NODES_TAG: "1"}} for each in (SMALL, BIG)]
    answer = about(snapshot(groups=limited, pending=[pod(cpu="3"), pod("little")]), "9: [small]\n5: [big]")
    assert answer["outcome"] == "no-group"
    assert "reach their limits with other pending pods" in answer["doubts"][0]


def test_a_running_or_booting_node_may_have_room():
    answer = about(snapshot(FULL, node("a", BIG), node("shut", BIG, unschedulable=True), pending=[pod()]))
    assert (answer["outcome"], answer["room"]) == ("running-node", {"running": ["a"], "booting": {}})
    assert (answer["choice"]["group"], answer["doubts"]) == ("small", [])
    answer = about(with_group(snapshot(FULL, pending=[pod()]), "big", desired=2))
    assert (answer["outcome"], answer["room"]) == ("booting-node", {"running": [], "booting": {"big": 2}})


def test_its_room_may_depend_on_another_pending_pod():
    seen = snapshot(node("a", BIG), pending=[pod(**near("db")), pod("db")])
    assert (about(seen)["outcome"], about(seen)["room"]["running"]) == ("running-node", [])


def test_it_gives_up_behind_many_scale_ups_for_other_pods():
    own = [group(f"team-{number}", "2", 0.04, labels={"team": str(number)}) for number in range(12)]
    others = [pod(f"app-{number}", nodeSelector={"team": str(number)}) for number in range(12)]
    choice = about(snapshot(groups=[*own, BIG], pending=[pod(cpu="3"), *others]), "9: [team]\n1: [big]")["choice"]
    assert (choice["candidates"], choice["by"], len(choice["after"])) == (["big"], "unknown", 10)


def test_replicas_that_compete_for_room_get_one_answer():
    seen = snapshot(node("a", SMALL), pending=pods(3, cpu="1"))
    first, *others = (about(seen, name=f"web-{number}") for number in (1, 2, 3))
    assert others == [first, first]
    assert first["outcome"] == "scale-up"
    assert "leaves out 2 of its workload's 3 pending pods" in first["doubts"][0]


def test_a_refusal_by_the_scheduler_is_not_hidden():
    refused = {**pod(), "status": {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False"}]}}
    assert "kubectl describe pod -n shop web-1" in about(snapshot(node("a", BIG), pending=[refused]))["doubts"][0]


@pytest.mark.parametrize(
    ("waiting", "doubt"),
    [
        (pod(schedulerName="volcano"), "its own scheduler, volcano"),
        (pod(annotations={keys.SCALE_UP_DELAY: "90s"}), "for another 1m30s"),
        (pod(cpu="1900m"), "small: it has under 100m of cpu to spare"),
    ],
)
def test_what_may_change_the_answer_is_said(waiting, doubt):
    (said,) = about(snapshot(pending=[waiting]))["doubts"]
    assert doubt in said


def test_a_group_that_cannot_grow_is_passed_over_with_a_warning_where_the_autoscaler_may_not_know():
    seen, now = snapshot(pending=[pod()]), snapshot().now
    limited = {**BIG, "tags": {keys.POOL_TAG: "p", keys.POOL_MAX_VCPUS_TAG: "4"}}
    cases = [
        (with_group(seen, "big", max_size=0), "max-size", "maximum size of 0"),
        (snapshot(groups=[SMALL, limited], pending=[pod()]), "pool-limit", "pool p is at its max_vcpus of 4"),
        (replace(seen, state=State(group_backoffs={"big": Backoff(now + 9, 1, "a quota")})), "failing", "a quota"),
        (with_group(seen, "big", halted="its launches are suspended"), "failing", "suspended"),
        (with_group(seen, "big", template=None), "no-template", "what a new node would offer"),
    ]
    for case, reason, detail in cases:
        answer = about(case, "9: [big]\n5: ['.*']")
        assert detail in reasons(answer, "big")[reason]
        assert (answer["outcome"], answer["choice"]["group"]) == ("scale-up", "small")
        assert len(answer["doubts"]) == (reason != "max-size")
        assert not about(case, "1: [big]\n5: [small]")["doubts"]


@pytest.mark.parametrize(("zone", "outcome"), [("us-east-1a", "scale-up"), (OTHER_ZONE, "no-group")])
def test_a_group_over_several_zones_is_judged_by_one_node(zone, outcome):
    wide = {**MEDIUM, "fields": {"AvailabilityZones": ["us-east-1a", OTHER_ZONE]}}
    answer = about(snapshot(groups=[wide], pending=[pod(volumes=mounting("data"))], objects=volume("data", zone)))
    assert answer["outcome"] == outcome
    assert f"medium.type in {zone} would hold the pod" in answer["doubts"][0]


def test_no_node_is_bought_for_a_daemon_sets_pod():
    answer = about(snapshot(pending=[pod(owner="DaemonSet")]))
    assert (answer["outcome"], answer["choice"]) == ("ignored", None)


def test_the_command_goes_by_the_config_map_and_makes_no_plan(tmp_path, monkeypatch):
    monkeypatch.setattr("eks_spot.planner.plan", None)
    odd = group("[red]ci", "8", {"m5.2xlarge": 0.1}, taints={"ci": "true:NoSchedule"})
    saved = files(FULL, groups=[SMALL, BIG, odd], pending=[pod()], objects=[config_map("9: [big]\n1: ['.*']")])
    answer, text = json.loads(explain(saved.write(tmp_path), "web-1", "--json")), explain(tmp_path, "web-1")
    assert (answer["fate"], answer["outcome"], answer["complete"]) == ("pending", "scale-up", True)
    assert [each["name"] for each in answer["groups"]] == ["big", "[red]ci", "small"]
    assert answer["choice"]["group"] == "big"
    assert max(map(len, text.splitlines())) <= 80
    for words in (
        "No running or booting node has room for it.",
        "The expander will choose big: its priority, 9, is the highest of the options. That is 1 node for 1 pending",
        "taint: the pod does not tolerate ci=true:NoSchedule [red]ci",
    ):
        assert words in " ".join(text.split())


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([], "There is no ConfigMap"),
        ([config_map("9: [gpu]")], "gives none of the groups that fit a priority"),
        ([config_map("9: ['*small']")], "is invalid, so the expander ignores all of it: priorities[9] has '*small'"),
    ],
)
def test_the_text_says_when_priorities_play_no_part(tmp_path, objects, words):
    folder = files(groups=[SMALL, ELSEWHERE], pending=[pod()], objects=objects).write(tmp_path)
    text = " ".join(explain(folder, "web-1").split())
    assert words in text
    assert "will choose at random, elsewhere or small" in text


@pytest.mark.parametrize(("arguments", "said"), [([], "add what to explain"), (["a", "b"], "not one node or pod")])
def test_a_snapshot_needs_one_name(tmp_path, arguments, said):
    assert said in explain(files().write(tmp_path), *arguments, status=2)


@pytest.mark.parametrize("words", [["pod/shop/web-1"], ["pod", "shop/web-1"]])
def test_without_a_folder_it_looks_for_a_live_cluster(words):
    assert "KUBECONFIG" in explain(*words, status=2)


@pytest.mark.parametrize(("age", "winner", "doubts"), [(10, "small", 0), (3600, "big", 1)])
def test_the_autoscalers_own_back_off_counts_while_its_status_is_fresh(tmp_path, age, winner, doubts):
    objects = [config_map("9: [big]\n1: ['.*']"), autoscaler_status(age, big="no capacity")]
    asked = {**BIG, "fields": {"DesiredCapacity": int(winner == "small")}}
    folder = files(groups=[SMALL, asked], pending=[pod()], objects=objects).write(tmp_path)
    answer = json.loads(explain(folder, "web-1", "--json"))
    assert (answer["outcome"], answer["choice"]["group"], len(answer["doubts"])) == ("scale-up", winner, doubts)
    assert all("no loop for 60 minutes" in each for each in answer["doubts"])


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(clusters(), strategies.randoms(use_true_random=False))
def test_on_any_cluster_it_agrees_with_the_model_of_fit_and_that_of_the_autoscaler(seen, chance):
    if not (movable := [each for each in seen.cluster.pods if each.needs_a_home and each.node]):
        return
    waiting = structs.replace(chance.choice(movable), name="new", uid="new", node="", created_at=0)
    running = [each for each in seen.cluster.pods if each.node]
    text = Tiers({number: [exactly(chance.choice(seen.groups).name)] for number in range(2)}).text()
    nodes = [structs.replace(each, cordoned=True) for each in seen.cluster.nodes]
    seen = replace(seen, cluster=replace(seen.cluster, nodes=nodes, pods=[*running, waiting]), priorities=text)
    prospects, layout = prospects_of(waiting, seen, Signs()), Layout(seen.cluster, seen.groups)
    for fit in (each for each in prospects.fits if not each.doubt):
        with layout.trial():
            layout.add(layout.launchable[fit.group.name].named("new"))
            assert layout.takes(waiting, "new") is not bool(fit.misfits)
    bought = Autoscaler().scale_up(seen, text)
    assert bool(bought) is (prospects.outcome == "scale-up")
    assert not bought or bought.group.name in prospects.choice.groups
