import json
from dataclasses import replace

import pytest

from eks_spot.controller import peaks
from eks_spot.controller.interruptions import recorded
from eks_spot.controller.memory import refreshed
from eks_spot.model.errors import BadInput
from eks_spot.model.state import Backoff, Interruption, NewerState, Phase, State
from tests.builders import BALANCED, BIG, ZONE, node, pod, snapshot

VERSION_1 = """{"version": 1, "last_move_ended_at": 5,
  "move": {"phase": "draining", "progress_at": 2, "destinations": ["b"], "failure": "", "renews": "",
    "sources": [{"node": "a", "instance_id": "i-a"}],
    "orders": [{"group": "g", "count": 1, "price": 0.04, "desired_before": 0, "instances_before": [], "accepted": true,
                "arrived": ["i-n"], "last_arrival_at": 2, "withdraw_from": null}],
    "started_at": 1, "saving": 0.12, "route": [{"node": "b", "pods": ["v"], "group": ""}], "avoided": ["b", "d"],
    "target": "b", "released": ["u"], "moved": [["ReplicaSet", "shop", "web"]],
    "unmarked_since": null, "unlisted_at": null, "overdue_since": null,
    "departure": {"pod": "shop/web-1", "uid": "u", "owner": ["ReplicaSet", "shop", "web"], "replicas": 1,
                  "blocks_until": 0}},
  "last_moved": [["StatefulSet", "shop", "db"]], "recent_starts": [1], "drying": {"e": 9}, "dried": {"f": 9},
  "cooldowns": {"Deployment shop/web": 9}, "retired": {"c": 9}, "overfull": {"g": 3}, "terminations": {"i-c": 4},
  "node_backoffs": {"a": {"until": 9, "failures": 2, "why": "stuck", "for_price": false, "last_resort": false}},
  "group_backoffs": {}, "called_off": {"i-m": 1},
  "interruptions": [{"at": 1, "instance_id": "i-x", "type": "m5.large", "zone": "z", "young_of": "g"}],
  "silent": [], "hints": [], "failures_seen": {"g": 1}, "hooks": {"i-h": 9},
  "roll": {"cohorts": [], "stop": null, "proven": [], "untried": {}, "trials": [], "lost": [], "resizing": {},
           "fresh": {}},
  "fallbacks": [{"group": "g", "before": 0, "after": 1, "at": 1, "accepted": true, "delivered": false,
                 "instead_of": "h"}],
  "shortages": {"general": {"since": 1, "until": 9, "failures": 1, "why": "no capacity"}},
  "losses": [{"instance_id": "i-l", "node": "l", "cause": "reclaim", "noticed_at": 1, "deadline": 9,
              "replacement": null, "emptied_at": null, "vacated_at": null, "ended_at": null}],
  "peaks": {"Deployment shop/web": [[9, 1], [4, 2]]}, "avoided": {"t": 9}, "let_off_at": 1, "probe_at": 9,
  "spare": ["s"], "own_launches": ["i-n"], "awaited": {"g": 2},
  "launches": {"g": [{"at": 1, "instance_id": "i-n", "type": "m5.large"}]}}"""


def test_version_1_opens_whole():
    state = State.load(VERSION_1)
    assert (state.move.phase, state.move.newcomers, state.move.departure.uid) == (Phase.DRAINING, ["i-n"], "u")
    assert (state.recent_types("g"), state.node_backoffs["a"].failures) == (["m5.large"], 2)
    assert json.loads(state.dump()) == json.loads(VERSION_1)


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
    crowded = State(
        cooldowns=deadlines, retired=deadlines, dried=deadlines, node_backoffs=backoffs, group_backoffs=backoffs
    )
    state = refreshed(replace(cluster, state=crowded))
    state = recorded(
        state, (Interruption(cluster.now, f"i-{n:017}", "m5.large", ZONE) for n in range(5000)), cluster.now
    )
    busy = snapshot(node("a", BIG, [pod(name) for name in names[:1000]]))
    state = peaks.noted(replace(busy, state=state), BALANCED)
    assert len(state.dump()) < 600_000  # and a move's route, at 40 bytes a pod
    assert len(state.launches["big"]) == 5
    assert len(state.peaks) > 500


def test_thousands_of_workloads_cool_down_at_once_and_beyond_that_the_latest():
    cluster = snapshot()
    cooldowns = {f"Deployment payments/checkout-worker-{number}": cluster.now + 1 + number for number in range(9000)}
    kept = refreshed(replace(cluster, state=State(cooldowns=cooldowns))).cooldowns
    assert len(kept) > 2500
    assert set(kept) == set(list(cooldowns)[-len(kept) :])
