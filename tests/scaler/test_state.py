import json
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec import Struct
from msgspec.structs import astuple, fields

from eks_spot.controller import peaks
from eks_spot.controller.interruptions import recorded
from eks_spot.controller.memory import refreshed
from eks_spot.model.errors import BadInput
from eks_spot.model.notices import Cause
from eks_spot.model.state import Backoff, Interruption, NewerState, Phase, State
from tests.builders import BALANCED, BIG, ZONE, node, pod, snapshot

STORED = sorted(Path(__file__).with_name("states").glob("*.json"))
"""What releases have stored. Never edit one: for a new field, add a file."""


def leaves(document, path=()):
    if not isinstance(document, dict | list):
        return {path: document}
    items = document.items() if isinstance(document, dict) else enumerate(document)
    return {place: leaf for key, each in items for place, leaf in leaves(each, (*path, key)).items()}


def records_in(value):
    if isinstance(value, Struct):
        yield value
        value = astuple(value)
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ():
        yield from records_in(each)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_what_a_release_has_stored_opens_with_nothing_lost(path):
    stored, reopened = leaves(json.loads(path.read_text())), leaves(json.loads(State.load(path.read_text()).dump()))
    assert len(stored) > 100
    assert {place: reopened.get(place) for place in stored} == stored


def test_every_field_is_set_in_some_stored_state():
    records = [record for path in STORED for record in records_in(State.load(path.read_text()))]
    known = {(type(record), field.name) for record in records for field in fields(record)}
    is_set = {
        (type(record), field.name)
        for record in records
        for field in fields(record)
        if (value := getattr(record, field.name)) and value != field.default
    }
    assert known - is_set == {(State, "version")}


def test_the_stored_words_keep_their_spelling():
    assert set(Phase) >= {"launching", "opening", "cordoning", "draining", "retiring", "undoing"}
    assert set(Cause) >= {"reclaim", "maintenance", "termination-hook", "stopped", "terminated"}


def test_a_state_with_fewer_fields_or_more_opens():
    assert State.load('{"version": 1, "of_a_later_release": [1], "let_off_at": 5}') == State(let_off_at=5)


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
