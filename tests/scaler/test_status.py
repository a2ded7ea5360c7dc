"""`eks-spot status`, on snapshots. The lab's test of the metrics runs it on a live cluster."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from eks_spot.model import keys
from eks_spot.model.savings import Savings
from eks_spot.model.state import ActiveMove, Order, Phase, Source, State
from tests.builders import NOW, files, group, node, pods
from tests.command import eks_spot, eks_spot_json
from tests.scaler.signs import autoscaler_status, lease, system_map

AT = NOW.timestamp()
SPOT = group("spot-a", "4", {"m5.xlarge": 0.08}, tags={keys.POOL_TAG: "general"})
ON_DEMAND = group("od", "4", {"m5.xlarge": 0.2}, market="on-demand", tags={keys.POOL_TAG: "general"})
BUILDS = group("builds", "8", {"c5.2xlarge": 0.15}, tags={keys.POOL_TAG: "builds"})
UNPRICED = group("odd", "8", {"r5.2xlarge": None})
NODES = node("node-a", SPOT, pods(2)), node("0b", SPOT), node("node-j", ON_DEMAND, pods(3, "api")), node("d", BUILDS)
STORED = State.load((Path(__file__).with_name("states") / "version-1.json").read_text())


def stored(state):
    return system_map(keys.STATE_CONFIG_MAP, state=state.dump())


@pytest.fixture
def status(tmp_path):
    def run(*objects, nodes=NODES):
        folder = files(*nodes, groups=(), objects=objects).write(tmp_path)
        text = eks_spot("status", folder)
        assert max(map(len, text.splitlines())) <= 80
        return eks_spot_json("status", folder), " ".join(text.split())

    return run


def test_with_no_scaler_it_shows_the_cost_and_what_that_leaves_out(status):
    result, text = status(nodes=(*NODES, node("e", UNPRICED), node("system", SPOT, in_group=False)))
    assert (result["scaler"]["state"], result["saved"], result["moves"]) == ("absent", None, [])
    assert result["total"] == {
        "nodes": 5,
        "unpriced": 1,
        "cost": 0.51,
        "cost_a_month": 372.3,
        "compared": 3,
        "on_demand_cost": 0.6,
        "discount": 0.24,
    }
    assert [(each["market"], each["cost"]) for each in result["markets"]] == [("on-demand", 0.2), ("spot", 0.31)]
    assert [(each["pool"], each["market"], each["cost"], each["discount"]) for each in result["pools"]] == [
        ("(other groups)", "spot", 0, None),
        ("builds", "spot", 0.15, None),
        ("general", "on-demand", 0.2, 0),
        ("general", "spot", 0.16, 0.24),
    ]
    for words in (
        "Scaler None.",
        "$0.5100 an hour, $372.30 a month, for 4 nodes",
        "The 3 with both prices would cost $0.6000 an hour on demand; you pay 40% less",
        "leaves out 1 node with no price and 1 node in no group",
        "general spot 2 0.1600 116.80 60%",
        "Nothing is counted until a scaler runs in mode on",
    ):
        assert words in text


@pytest.mark.parametrize(("nodes", "words"), [((), "$0.0000 an hour"), ((node("e", UNPRICED),), "Cost Unknown")])
def test_no_nodes_cost_nothing_and_no_prices_are_not_that(status, nodes, words):
    assert words in status(nodes=nodes)[1]


@pytest.mark.parametrize(
    ("objects", "state", "words"),
    [
        ([lease(mode="observe", version="9.9", doing="[red]idle", later=1)], "alive", "in mode observe, release 9.9"),
        ([lease(600)], "stopped", "last renewed 10m ago"),
        ([lease(holder="")], "stopped", "last renewed 2s ago"),
        ([lease(-20)], "alive", "Alive, as scaler-1"),
        ([lease(mode=7)], "alive", "Alive, as scaler-1"),
        ([lease(None), system_map(keys.STATE_CONFIG_MAP)], "absent", "None."),
        ([stored(STORED)], "unknown", "no Lease"),
    ],
)
def test_the_lease_says_whether_the_scaler_is_alive(status, objects, state, words):
    result, text = status(*objects)
    assert result["scaler"]["state"] == state
    assert words in text


def test_the_cost_is_as_the_scaler_reckons_it(status):
    result, _ = status(lease(on_demand_discount=0.25, node_usd_per_hour=0.01))
    assert result["total"]["cost"] == pytest.approx(0.31 + 0.15 + 4 * 0.01)


def test_all_that_is_under_way_keeps_to_its_format(status):
    state = replace(STORED, losses=(replace(STORED.losses[0], ended_at=None),), drying={"d": AT + 9})
    pause = system_map(keys.PAUSE_CONFIG_MAP, reason="[bold]sale")
    scaler = lease(mode="on", version="1.0", doing="Cordoning")
    result, text = status(stored(state), scaler, pause, autoscaler_status(builds="no c5"))
    assert {key: value for key, value in result.items() if key not in ("total", "markets", "pools")} == {
        "warnings": [],
        "time": "2026-03-02T00:00:00Z",
        "scaler": {
            "state": "alive",
            "holder": "scaler-1",
            "silent_seconds": 2,
            "mode": "on",
            "version": "1.0",
            "doing": "Cordoning",
        },
        "paused": True,
        "pause_reason": "[bold]sale",
        "other_nodes": 0,
        "saved": {
            "since": "2026-03-01T00:00:00Z",
            "as_of": "2026-03-01T23:59:50Z",
            "moves": 7,
            "moves_usd": 4.2,
            "overlap_usd": 0.05,
            "moves_usd_per_hour": 0.08,
            "spot_discount_usd": 31.5,
            "unpriced_node_hours": 2.5,
        },
        "moves": [
            {
                "purpose": "renewal",
                "phase": "draining",
                "age_seconds": 300,
                "waited_seconds": 10,
                "remove": ["node-a"],
                "launch": [{"group": "spot-b", "count": 1, "arrived": 1}],
                "pods_left": 2,
                "saving": 0.12,
                "renews": "a new image",
                "failure": "a pod did not stop",
            }
        ],
        "running_dry": ["d"],
        "outdated": {"nodes": 3, "overdue": 3, "stopped": "its first node did not join"},
        "failing": [{"group": "builds", "why": "the autoscaler has backed off: no c5"}],
        "fallbacks": [
            {"pool": "general", "age_seconds": 500, "on_trial": False, "on_demand_nodes": 1, "why": "no capacity"}
        ],
        "interruptions": [
            {
                "node": "node-j",
                "instance_id": "i-0e",
                "cause": "reclaim",
                "age_seconds": 100,
                "seconds_left": 20,
                "pods_left": 3,
                "replacement_group": "spot-b",
            }
        ],
    }
    for words in (
        "Paused [bold]sale",
        "By 7 moves: $4.20",
        "By spot's discount: $31.50, leaving out 2.5 node-hours",
        "Draining: 5m old",
        "Failing builds: the autoscaler has backed off",
        "Pool general ran short of spot 8m20s ago and prefers on-demand",
        "node-j: reclaim 1m40s ago, 20s left, 3 pods to go",
    ):
        assert words in text


def test_a_move_that_nobody_carries_on_is_said_to_stand_still(status):
    move = ActiveMove(phase=Phase.RETIRING, started_at=AT - 4000, progress_at=AT, sources=(Source("d", "i-d"),))
    for scaler in (lease(900), lease(mode="observe")):
        assert "Retiring: 1h6m old" in (text := status(stored(State(move=move)), scaler)[1])
        assert "It goes no further" in text


def test_a_probe_is_a_loss_and_an_unknown_discount_is_not_zero(status):
    probe = ActiveMove(
        progress_at=AT, sources=(), orders=(Order(group="od", count=1, desired_before=0, instances_before=()),)
    )
    savings = Savings(since=AT - 9, as_of=AT, overlap_usd=0.25, unpriced_node_hours=3)
    _, text = status(stored(State(move=probe, savings=savings)))
    assert all(words in text for words in ("By 0 moves: -$0.25", "discount: unknown", "to see which type AWS gives"))
