import math
import re
import time
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from eks_spot.controller.actions import Evict, Expel, MarkNode, Outcome, Resize, Terminate
from eks_spot.model import keys
from eks_spot.model.notices import Cause, Notice
from eks_spot.model.prices import Prices
from eks_spot.model.state import ActiveMove, Interruption, Phase, Source, State
from eks_spot.planner import Advice, advise
from eks_spot.sim.simulation import Simulation
from tests.builders import BIG, EAGER, ZONE, budget, group, node, pods, snapshot
from tests.scaler.monitored import (
    AT,
    EXAMPLES,
    SPOT,
    alert_rules,
    calm_cluster,
    dashboard_queries,
    exposition,
    full_exposition,
    leader,
    samples,
    scrape,
    tick,
    troubled_cluster,
)

ON_SPOT, ON_DEMAND = '{market="spot",pool="general"}', '{market="on-demand",pool="general"}'
EVICT = Evict("shop/web-1", "uid", "a", frozenset())


def after_a_tick(seen, advice=None, **rest):
    tick(monitor := leader(), seen, advice, **rest)
    return scrape(monitor)


def counted(monitor):
    return {name: value for name, value in scrape(monitor).items() if "_total" in name and value and "cpu" not in name}


def with_state(**fields):
    return replace(calm_cluster(), state=State(**fields))


def test_cost_and_saving_are_by_pool_and_market():
    shown = after_a_tick(calm_cluster())
    assert (shown[f"nodes{ON_SPOT}"], shown[f"nodes{ON_DEMAND}"]) == (2, 1)
    assert (shown[f"cost_usd_per_hour{ON_SPOT}"], shown[f"cost_usd_per_hour{ON_DEMAND}"]) == (0.12, 0.2)
    assert shown[f"list_cost_usd_per_hour{ON_SPOT}"] == 0.4
    assert (shown[f"saving_usd_per_hour{ON_SPOT}"], shown[f"saving_usd_per_hour{ON_DEMAND}"]) == (
        pytest.approx(0.28),
        0,
    )


def test_a_discount_is_a_saving_and_a_nodes_own_cost_is_not():
    shown = after_a_tick(calm_cluster().as_paid(replace(EAGER, on_demand_discount=0.25, node_usd_per_hour=0.01)))
    assert shown[f"cost_usd_per_hour{ON_DEMAND}"] == pytest.approx(0.16)
    assert shown[f"saving_usd_per_hour{ON_DEMAND}"] == pytest.approx(0.05)
    assert shown[f"saving_usd_per_hour{ON_SPOT}"] == pytest.approx(0.28)


def test_no_price_is_guessed():
    unpriced = group("unpriced", "3920m", 0, tags={keys.POOL_TAG: "general"})
    shown = after_a_tick(snapshot(node("a", SPOT), node("b", unpriced), groups=()))
    assert (shown[f"nodes{ON_SPOT}"], shown[f"unpriced_nodes{ON_SPOT}"]) == (2, 1)
    assert (shown[f"cost_usd_per_hour{ON_SPOT}"], shown[f"saving_usd_per_hour{ON_SPOT}"]) == (0.06, 0)


def test_what_was_never_read_is_as_old_as_can_be_and_an_unused_market_is_left_out():
    shown = after_a_tick(replace(snapshot(node("a", SPOT), groups=()), prices=Prices()), groups_read_at=-math.inf)
    assert shown["groups_timestamp_seconds"] == 0
    assert {name: value for name, value in shown.items() if "prices" in name} == {
        'prices_timestamp_seconds{market="spot"}': 0,
        'known_prices{market="spot"}': 0,
    }


def test_troubles_are_shown():
    expected = {
        "paused": 1,
        "last_tick_timestamp_seconds": AT,
        "groups_timestamp_seconds": AT - 9,
        'prices_timestamp_seconds{market="spot"}': AT - 7200,
        'shortage_start_timestamp_seconds{pool="general"}': AT - 7200,
        f"failed_groups{ON_SPOT}": 1,
        f"failed_groups{ON_DEMAND}": 0,  # it only launched something dear
        "doomed_nodes": 1,
        f'recent_interruptions{{instance_type="m6i.xlarge",zone="{ZONE}"}}': 1,
        "outdated_nodes": 3,
        "overdue_nodes": 1,
        "roll_stopped": 1,
    }
    shown = after_a_tick(troubled_cluster(), paused=True, groups_read_at=AT - 9)
    assert {name: shown[name] for name in expected} == expected


def test_a_pools_name_stays_text():
    odd = group("odd", "1", 0.1, tags={keys.POOL_TAG: 'a"} 1\nb\\'})
    assert after_a_tick(snapshot(node("a", odd), groups=()))[r'nodes{market="spot",pool="a\"} 1\nb\\"}'] == 1


def test_the_reasons_for_keeping_nodes_outlast_advice_that_has_none_but_not_the_nodes():
    held, name = snapshot(node("a", BIG, pods(2)), objects=[budget("web", 0)]), 'kept_nodes{reason="disruption-budget"}'
    tick(monitor := leader(), held, advise(held, EAGER))
    assert scrape(monitor)[name] == 1
    tick(monitor, held, Advice(as_of=AT, move=None))
    assert scrape(monitor)[name] == 1
    tick(monitor, snapshot())
    assert scrape(monitor)[name] == 0


def test_a_tick_and_a_scrape_look_at_no_pod():
    seen = troubled_cluster()
    assert after_a_tick(replace(seen, cluster=replace(seen.cluster, pods=None)))[f"nodes{ON_SPOT}"] == 1


def test_a_standby_or_former_leader_speaks_only_of_itself():
    tick(monitor := leader(), troubled_cluster())
    monitor.noticed(Notice(Cause.RECLAIM, "i-a", AT))
    monitor.beat(leading=False)
    gauges = {name.partition("{")[0] for name in scrape(monitor) if "_total" not in name and "process_" not in name}
    assert (gauges, scrape(monitor)["leader"]) == ({"info", "leader"}, 0)
    assert counted(monitor) == {'notices_total{cause="reclaim"}': 1}
    monitor.beat(leading=True)
    assert f"nodes{ON_SPOT}" not in scrape(monitor)


def test_a_leader_whose_loop_hangs_no_longer_claims_to_lead(monkeypatch):
    tick(monitor := leader(), calm_cluster())
    later = time.monotonic() + 61
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert scrape(monitor)["leader"] == 0
    assert f"nodes{ON_SPOT}" not in scrape(monitor)


@pytest.mark.parametrize("paused", [False, True])
def test_a_simulated_move_is_counted_once_with_what_it_saved(paused):
    simulation, monitor = Simulation(snapshot(node("dear", BIG, pods(3))), EAGER), leader()
    before = simulation.cost

    def look():
        tick(monitor, seen := simulation.snapshot())
        if paused and seen.state.move:
            simulation.pause = "a sale"

    simulation.run(900, until=look)
    if paused:
        assert counted(monitor) == {'moves_total{purpose="saving",result="undone"}': 1}
    else:
        assert counted(monitor) == {
            'moves_total{purpose="saving",result="done"}': 1,
            "move_savings_usd_per_hour_total": pytest.approx(before - simulation.cost),
        }


def test_a_renewal_has_its_own_evictions_and_may_cost_more():
    move = ActiveMove(started_at=1, progress_at=1, sources=(Source("a", "i-a"),), saving=-0.1, renews="a new AMI")
    tick(monitor := leader(), with_state(move=move))
    monitor.wrote(EVICT, Outcome.DONE)
    tick(monitor, with_state(last_move_ended_at=2))
    assert counted(monitor) == {
        'moves_total{purpose="renewal",result="done"}': 1,
        'evictions_total{cause="renewal"}': 1,
    }


def test_a_probe_is_counted_apart_and_not_as_undone():
    tick(monitor := leader(), with_state(move=ActiveMove(phase=Phase.UNDOING, started_at=1, progress_at=1, sources=())))
    tick(monitor, with_state(last_move_ended_at=2))
    assert counted(monitor) == {'moves_total{purpose="probe",result="done"}': 1}


def test_a_move_is_not_counted_if_the_state_was_lost_or_another_leader_ended_it():
    moving = with_state(move=ActiveMove(started_at=1, progress_at=1, sources=(), saving=0.1))
    tick(monitor := leader(), moving)
    tick(monitor, with_state())
    tick(monitor, moving)
    monitor.beat(leading=False)
    monitor.beat(leading=True)
    tick(monitor, with_state(last_move_ended_at=2))
    assert counted(monitor) == {}


def test_an_interruption_counts_once_and_not_again_for_a_new_leader():
    old, new = (Interruption(AT, name, "m6i.xlarge", ZONE) for name in ("i-old", "i-new"))
    monitor = leader()
    for known in [(old,), (old, new), (old, new), (new,)]:
        tick(monitor, with_state(interruptions=known))
    assert counted(monitor) == {"interruptions_total": 1}


@pytest.mark.parametrize(
    ("write", "outcome", "expected"),
    [
        (EVICT, Outcome.DONE, ['evictions_total{cause="saving"}']),
        (EVICT, Outcome.SKIPPED, []),
        (EVICT, Outcome.FAILED, ['failed_writes_total{kind="eviction"}']),
        (replace(EVICT, involuntary=True), Outcome.DONE, ['evictions_total{cause="interruption"}']),
        (Expel("shop/web-1", "uid", ""), Outcome.DONE, ['evictions_total{cause="deadline"}']),
        (
            Expel("shop/web-1", "uid", ""),
            Outcome.BYPASSED,
            ['evictions_total{cause="deadline"}', "budgets_bypassed_total"],
        ),
        (MarkNode("a", frozenset()), Outcome.DONE, []),
        (Resize("spot", 1, 2), Outcome.FAILED, ['failed_writes_total{kind="resize"}']),
        (Terminate("spot", "i-a", "a"), Outcome.FAILED, ['failed_writes_total{kind="termination"}']),
    ],
)
def test_a_write_raises_counters_that_were_there_at_zero(write, outcome, expected):
    monitor = leader()
    assert [scrape(monitor)[name] for name in expected] == [0] * len(expected)
    monitor.wrote(write, outcome)
    assert counted(monitor) == dict.fromkeys(expected, 1)


def _names(text):
    return set(re.findall(r"\beks_spot_\w+", text))


@pytest.fixture(scope="module")
def exported():
    text = full_exposition()
    names = {series.partition("{")[0] for series in samples(text)}
    assert names == set(re.findall(r"^# TYPE (\S+)", text, re.MULTILINE))
    if "process_" not in exposition(leader()):
        pytest.skip("the process's metrics need Linux")
    return names


def test_the_rules_and_the_dashboard_name_only_metrics_that_exist(exported):
    queries = [*(rule["expr"] for rule in alert_rules()), *dashboard_queries()]
    assert _names(" ".join(queries)) - exported == set()


def test_each_alert_has_a_case_in_which_it_fires_and_one_in_which_it_does_not():
    cases = yaml.safe_load((EXAMPLES / "alerts.test.yaml").read_text())["tests"]
    quiet = {each["alertname"] for case in cases for each in case.get("alert_rule_test", ()) if not each["exp_alerts"]}
    firing = [each["expr"] for case in cases for each in case.get("promql_expr_test", ()) if each["exp_samples"]]
    assert quiet == set(re.findall(r"EksSpot\w+", " ".join(firing))) == {rule["alert"] for rule in alert_rules()}


def test_a_floor_is_left_out_of_what_the_alerts_take_for_a_fallback():
    of = group("floor", "3920m", 0.2, market="on-demand", tags={keys.POOL_TAG: "general"}, MinSize=2)
    found = after_a_tick(snapshot(*(node(name, of) for name in "abc"), groups=[of]))
    assert (found[f"nodes{ON_DEMAND}"], found[f"nodes_above_minimum{ON_DEMAND}"]) == (3, 1)


def test_every_published_metric_keeps_its_name_type_and_labels():
    """Users' alerts rest on them. A line may be added to the file, and none changed."""
    families = text_string_to_metric_families(full_exposition())
    found = {" ".join([each.name, family.type, *sorted(each.labels)]) for family in families for each in family.samples}
    published = Path(__file__).with_name("metric_names.txt").read_text().splitlines()
    assert sorted(each for each in found if "_process_" not in each) == published
