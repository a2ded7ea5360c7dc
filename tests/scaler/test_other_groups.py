"""Groups that the components did not make, and leaving a cluster as it was found."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from eks_spot import hand_back
from eks_spot.controller import View, memory, tick
from eks_spot.controller.purchases import may_raise
from eks_spot.model.errors import Conflict
from eks_spot.model.state import State
from eks_spot.planner import advise
from eks_spot.ranking import live_ranking
from tests.builders import BIG, EAGER, group, node, pods, snapshot

RUNNING = replace(EAGER, launches_unprotected=False)


def test_a_running_scaler_launches_into_no_unprotected_group_and_says_so():
    unprotected = group("small", "1930m", 0.04, NewInstancesProtectedFromScaleIn=False)
    world = snapshot(node("a", BIG, pods(2)), groups=[unprotected])
    assert advise(world, EAGER).move
    advice = advise(world, RUNNING)
    view = View(
        cluster=world.cluster,
        groups=world.groups,
        groups_read_at=world.now,
        prices=world.prices,
        priorities="",
        advice=advice,
    )
    assert advice.move is None
    assert "without scale-in protection: 1, such as small" in tick(view, State(), world.now, RUNNING).status


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"Status": "Delete in progress"}, "it is being deleted"),
        ({"SuspendedProcesses": [{"ProcessName": "Launch"}]}, "its launches are suspended"),
    ],
)
def test_a_group_that_aws_would_launch_nothing_in_is_not_raised_and_ranks_last(fields, reason):
    world = snapshot(node("a", BIG, pods(2)), groups=[group("small", "1930m", 0.001, **fields)])
    assert advise(world, EAGER).move is None
    assert not may_raise(world.group_named["small"], EAGER)
    last = live_ranking(world)[-1]
    assert (last.name, last.reason) == ("small", reason)


@pytest.mark.parametrize(
    ("unit", "segments", "market"),
    [
        ("units", [], "on-demand"),
        ("vcpu", [], None),
        ("units", [{"TargetCapacityTypes": ["on-demand-capacity-reservation", "on-demand"]}], None),
    ],
)
def test_a_group_that_counts_vcpus_or_fills_reservations_has_no_known_market(unit, segments, market):
    policy = {"InstancesDistribution": {"DistributionSegments": segments}}
    of = group("g", "1930m", 0.04, DesiredCapacityType=unit, MixedInstancesPolicy=policy)
    assert snapshot(groups=[of]).group_named["g"].market == market


def test_an_unprotected_group_above_its_capacity_is_left_for_aws_to_trim():
    def overfull(protected):
        of = group("g", "4", 0.1, DesiredCapacity=1, NewInstancesProtectedFromScaleIn=protected)
        return list(memory.refreshed(snapshot(node("a", of), node("b", of))).overfull)

    assert (overfull(True), overfull(False)) == (["g"], [])


def test_handing_back_is_tried_again_for_as_long_as_the_lease_holds(monkeypatch, caplog):
    monkeypatch.setattr(hand_back, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(hand_back, "_undo_the_move", release := Mock(side_effect=[Conflict("node"), None]))
    monkeypatch.setattr(hand_back, "_give_pods_back", Mock())
    priority_map = Mock(hand_back=Mock(side_effect=[Conflict("a"), Conflict("b"), True]))
    hand_back.hand_back(None, priority_map, [], lambda: True)
    assert (priority_map.hand_back.call_count, release.call_count) == (3, 2)

    hand_back.hand_back(None, priority_map, [], lambda: False)
    assert priority_map.hand_back.call_count == 3
    assert "kubectl uncordon" in caplog.text
