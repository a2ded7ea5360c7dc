"""Interruptions and fallback on a real control plane, beside the autoscaler."""

import os
import threading

import pytest

from eks_spot.model import keys
from tests.builders import files, group, node
from tests.end_to_end.moves import PODS, App, History, budget, events_on, was_evicted
from tests.lab.cloud.replies import Refused
from tests.lab.light.cloud import AUTOSCALER, SCALER
from tests.lab.workloads import DEPLOYMENTS, is_ready, workload

pytestmark = pytest.mark.lab

# The real one reads the groups once a minute, and must be given the chance to buy a second node.
BOOT_SECONDS = 85 if os.environ.get("EKS_SPOT_LAB_AUTOSCALER") else 8
NO_MOVES = ("--set", "min_saving_usd_per_hour=100")
POOL = {keys.POOL_TAG: "general"}
SPOT = [group(f"spot-{n}", "3920m", {"m5.xlarge": 0.06}, tags=POOL) for n in range(12)]
ON_DEMAND = group("on-demand", "3920m", {"m5.xlarge": 0.19}, market="on-demand", tags=POOL)


def test_r25_r30_a_reclaimed_node_is_drained_in_time_and_replaced_once(light_lab):
    web = App("web", 2, cpu="1500m", terminationGracePeriodSeconds=2)
    guarded = App("guarded", 2, cpu="1500m", terminationGracePeriodSeconds=5)
    slow = App("slow", 2, cpu="900m", terminationGracePeriodSeconds=300)
    apps = (web, guarded, slow)
    nodes = [node(name, SPOT[0], [app.pods[number] for app in apps]) for number, name in enumerate("ab")]
    objects = [*(each for app in apps for each in app.objects), budget("guarded", maxUnavailable=0)]
    lab = light_lab(files(*nodes, groups=[SPOT[0], ON_DEMAND], objects=objects), hook=True, boot_seconds=BOOT_SECONDS)
    lab.start_autoscaler(caches=True)
    lab.start_scaler(*NO_MOVES, queue=True)
    lab.wait_for("the scaler", lambda: "No move" in lab.log())
    pods = History(lab, PODS)

    lab.cloud.queue.send("not an event")
    lab.cloud.interrupt("i-a", seconds_left=BOOT_SECONDS + 27)
    lab.wait_for("the termination", lambda: lab.cloud.hooks_completed, seconds=130)
    lab.wait_for("the pods", lambda: sum(map(is_ready, lab.pods())) == 6 and "a" not in lab.nodes())

    assert +lab.cloud.added_by == {SCALER: 1}
    assert (len(lab.cloud.launches), lab.cloud.terminations) == (1, ["i-a"])
    first_pods = {name: pods.of(name)[-1] for name in ("web-1", "guarded-1", "slow-1")}
    assert [was_evicted(each) for each in first_pods.values()] == [True, False, True]
    (record,) = events_on(lab, first_pods["guarded-1"], "BudgetBypassed")
    assert "disruption budget" in record
    assert lab.went_dark() == []
    lab.wait_for("the queue to be empty", lambda: not lab.cloud.queue.bodies())


def test_r17_on_demand_launches_after_two_spot_groups_and_only_once(light_lab):
    lab = light_lab(files(groups=[*SPOT, ON_DEMAND]), boot_seconds=BOOT_SECONDS)
    lab.cloud.has_capacity = lambda name: name == "on-demand"
    lab.start_autoscaler(caches=True)
    lab.start_scaler(*NO_MOVES)
    lab.wait_for("the scaler", lambda: "No move" in lab.log())

    lab.plane.create(DEPLOYMENTS, workload("web", "3", "1Gi", replicas=2))
    lab.wait_for("the pods", lambda: sum(map(is_ready, lab.pods())) == 2, seconds=200)

    assert [name for name, _ in lab.cloud.launches] == ["on-demand"] * 2
    seconds = max(lab.cloud.launched_at.values()) - lab.cloud.failed_launches[0][1]
    print(f"On-demand launched {seconds:.1f} s after the first failure; {dict(lab.cloud.added_by)}")  # noqa: T201
    # The autoscaler would have tried the groups in turn.
    assert len({name for name, _ in lab.cloud.failed_launches}) <= 3
    assert lab.cloud.added_by[AUTOSCALER] <= 4
    assert sum(each.desired_capacity for each in lab.cloud.groups.values()) == 2
    assert "The pool general is short of spot" in lab.log()


def test_r26_notices_are_handled_while_prices_hang(light_lab, tmp_path):
    web = App("web", 15, cpu="100m")
    lab = light_lab(files(*(node(f"n{n}", SPOT[0], [web.pods[n]]) for n in range(15)), objects=web.objects))
    released = threading.Event()
    lab.cloud.other_services["DescribeSpotPriceHistory"] = lambda _: released.wait(120) and Refused("Too late").reply()
    (tmp_path / "on-demand.csv").write_text(
        "time,zone,instance_type,market,usd_per_hour\n2026-01-01T00:00:00Z,,m5.xlarge,on-demand,0.19\n"
    )
    try:
        for number in range(15):
            lab.cloud.interrupt(f"i-n{number}")
        lab.start_scaler("--prices", tmp_path / "on-demand.csv", queue=True)
        cordoned = lambda: sum(each["spec"].get("unschedulable", False) for each in lab.nodes().values())  # noqa: E731
        lab.wait_for("the cordons, and a replacement", lambda: cordoned() == 15 and lab.cloud.launches)
        assert "Reading prices" in lab.log()
        assert "Published" not in lab.log()
    finally:
        released.set()
