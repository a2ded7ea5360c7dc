"""What a replay counts, on traces small enough to work out by hand."""

import pytest

from benchmarks.replays import measured
from eks_spot.conditions import read_conditions
from eks_spot.model.comparison import Policy
from eks_spot.model.trace import Trouble
from eks_spot.sim.replay import compare
from tests.scaler.replay_files import write_prices, write_trace

HOUR = 3600
# An m5.large, on spot.
PRICE = 0.0392
SERVICE, JOB = (f"app,{kind},0,{2 * HOUR},1,3Gi,0," for kind in ("service", "job"))
both = pytest.mark.parametrize("policy", [Policy.AUTOSCALER, Policy.BALANCED])


@pytest.fixture
def replayed(tmp_path):
    def outcome(policy, *rows, changes=(), **trouble):
        files = write_trace(tmp_path, *rows), write_prices(tmp_path, *changes)
        return compare(read_conditions(*files, trouble=Trouble(**trouble)).conditions, [policy]).outcomes[policy]

    return outcome


@both
def test_one_pod_costs_one_node_and_waits_for_it_to_boot(replayed, policy):
    found = replayed(policy, SERVICE)
    assert found.dollars == pytest.approx(2 * PRICE, rel=0.01)
    assert (found.launches, found.evictions, found.downtime_minutes) == (1, 0, 0)
    assert 1 <= found.pending_pod_minutes < 1.5


def test_a_node_is_billed_at_the_price_of_the_moment(replayed):
    doubled = [f"2026-03-01T01:00:00Z,us-east-1{zone},m5.large,spot,{2 * PRICE}" for zone in "abc"]
    assert replayed(Policy.AUTOSCALER, SERVICE, changes=doubled).dollars == pytest.approx(3 * PRICE, rel=0.01)


@both
def test_an_interrupted_job_loses_its_work_but_not_by_choice(replayed, policy):
    found = replayed(policy, JOB, interrupted_share=1)
    assert (found.interruptions, found.evictions, found.voluntary_evictions) == (1, 1, 0)
    assert found.job_hours_lost == pytest.approx(1, abs=0.05)


def test_a_single_replica_is_down_until_its_new_node_has_booted(replayed):
    assert 1 < replayed(Policy.AUTOSCALER, SERVICE, interrupted_share=1).downtime_minutes < 3


def test_without_spot_the_scaler_reaches_on_demand_before_the_autoscaler_alone(replayed):
    alone, ours = (
        replayed(policy, SERVICE, at_seconds=0, no_spot_seconds=2 * HOUR)
        for policy in (Policy.AUTOSCALER, Policy.BALANCED)
    )
    assert ours.pending_pod_minutes < min(5, alone.pending_pod_minutes)
    assert ours.dollars > 4 * PRICE


def test_the_benchmark_finds_the_policies_level_on_one_pod(tmp_path):
    row = measured(write_trace(tmp_path, SERVICE), write_prices(tmp_path), seed=0)
    assert (row.trace, row.pod_days, row.ratio) == ("trace", pytest.approx(1 / 12), pytest.approx(1, abs=0.01))
    assert row.bound < row.ours.dollars
