from dataclasses import replace

import pytest

from eks_spot.controller.memory import refreshed
from eks_spot.model.errors import BadInput
from eks_spot.model.state import Backoff, NewerState, Phase, State
from tests.builders import BIG, node, snapshot

VERSION_1 = """{"version": 1, "last_move_ended_at": 5,
  "move": {"phase": "draining", "progress_at": 2, "destinations": ["b"], "failure": "",
    "sources": [{"node": "a", "instance_id": "i-a"}],
    "orders": [{"group": "g", "count": 1, "desired_before": 0, "instances_before": [], "accepted": true,
                "arrived": ["i-n"], "last_arrival_at": 2, "withdraw_from": null}],
    "eviction": {"pod": "shop/web-1", "uid": "u", "owner": ["ReplicaSet", "shop", "web"]}},
  "cooldowns": {"Deployment shop/web": 9}, "retired": {"c": 9}, "overfull": {"g": 3},
  "node_backoffs": {"a": {"until": 9, "failures": 2, "why": "stuck"}}, "group_backoffs": {},
  "launches": {"g": [{"at": 1, "instance_id": "i-n", "type": "m5.large"}]}}"""


def test_version_1_opens_whole():
    state = State.load(VERSION_1)
    assert (state.move.phase, state.move.newcomers, state.move.eviction.uid) == (Phase.DRAINING, ["i-n"], "u")
    assert (state.recent_types("g"), state.node_backoffs["a"].failures) == (["m5.large"], 2)
    assert State.load(state.dump()) == state


def test_a_newer_state_is_told_from_a_broken_one():
    with pytest.raises(NewerState):
        State.load('{"version": 2, "move": "anything"}')
    with pytest.raises(BadInput, match="cannot be read"):
        State.load('{"version": 1, "move": "anything"}')


def test_the_state_stays_far_below_a_config_maps_limit():
    cluster = snapshot(*(node(f"n{number}", BIG) for number in range(20)))
    names = [f"{number:0>250}" for number in range(5000)]
    deadlines, backoffs = (
        dict.fromkeys(names, cluster.now + 1),
        dict.fromkeys(names, Backoff(cluster.now, 1, "x" * 200)),
    )
    crowded = State(cooldowns=deadlines, retired=deadlines, node_backoffs=backoffs, group_backoffs=backoffs)
    state = refreshed(replace(cluster, state=crowded))
    assert len(state.dump()) < 900_000
    assert len(state.launches["big"]) == 5
