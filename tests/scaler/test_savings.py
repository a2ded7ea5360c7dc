"""The saving so far, with the scaler's real ticks on the simulator."""

from dataclasses import replace

import pytest
from msgspec import structs

from eks_spot.controller import tick
from eks_spot.model.savings import Credit, Handover, Savings
from eks_spot.model.state import ActiveMove, Phase, Source, State
from eks_spot.runtime.ledger import Ledger
from eks_spot.runtime.savings import with_savings
from eks_spot.sim import Simulation
from tests.builders import BIG, EAGER, MEDIUM, NOW, SMALL, node, pods, snapshot
from tests.scaler.simulated import run_to, run_until

HOUR, WEEK = 3600, 7 * 86400
START = NOW.timestamp()


@pytest.fixture
def simulate(monkeypatch):
    """Its scaler counts after each tick, as the runtime does."""

    def counting(view, state, now, settings):
        step = tick(view, state, now, settings)
        return replace(step, state=with_savings(state.move, view.snapshot(step.state, now).as_paid(settings)))

    monkeypatch.setattr("eks_spot.sim.scaler.tick", counting)
    return lambda *nodes: Simulation(snapshot(*nodes), EAGER)


def saved(simulation):
    return simulation.snapshot().state.savings


def rate(savings):
    return sum(each.usd_per_hour for each in savings.credits)


def later(seen, savings, seconds, step=600, before=None):
    for passed in range(step, seconds + 1, step):
        savings = with_savings(before, replace(seen, now=START + passed, state=State(savings=savings))).savings
    return savings


def credited(instance_id="i-a", usd_per_hour=0.1):
    credit = Credit(instance_id=instance_id, pool="(other groups)", usd_per_hour=usd_per_hour, until=START + WEEK)
    return Savings(since=START, as_of=START, credits=(credit,))


def test_a_move_counts_from_its_end_less_the_overlap_whatever_restarts(simulate):
    simulation = simulate(node("dear", BIG, pods(3)))
    for phase in (Phase.DRAINING, Phase.RETIRING):
        run_to(simulation, phase)
        simulation.restart_scaler()
    assert saved(simulation).moves_usd == 0
    run_until(simulation, lambda: saved(simulation).moves)
    ended_at = simulation.snapshot().state.last_move_ended_at
    for _ in range(3):
        simulation.run(600)
        simulation.restart_scaler()
    result = saved(simulation)
    assert (result.moves, rate(result), result.handover) == (1, pytest.approx(0.12), None)
    assert result.moves_usd == pytest.approx(0.12 * (result.as_of - ended_at) / HOUR)
    assert 0.5 < result.overlap_usd / (0.04 * (ended_at - START) / HOUR) <= 1


def test_a_move_that_launches_nothing_counts_on_the_node_that_took_its_pods(simulate):
    simulation = simulate(node("a", SMALL, pods(1)), node("b", SMALL, pods(2, "api")))
    run_until(simulation, lambda: saved(simulation).moves)
    (credit,), (home,) = saved(simulation).credits, {each.node for each in simulation.snapshot().cluster.pods}
    assert (credit.instance_id, credit.usd_per_hour, saved(simulation).overlap_usd) == (f"i-{home}", 0.04, 0)


def test_a_move_that_is_undone_only_costs(simulate):
    simulation = simulate(node("dear", BIG, pods(3)))
    run_to(simulation, Phase.DRAINING)
    simulation.pause = "enough"
    run_until(simulation, lambda: not simulation.snapshot().state.move)
    result = saved(simulation)
    assert (result.moves, result.credits, result.handover) == (0, (), None)
    assert result.overlap_usd > 0


def test_a_saving_ends_with_its_node_and_after_a_week_in_any_case():
    seen = snapshot(node("a", SMALL))
    assert later(seen, credited("i-gone"), HOUR).moves_usd == 0
    result = later(seen, credited(), WEEK + HOUR)
    assert (result.moves_usd, result.credits) == (pytest.approx(16.8), ())


@pytest.mark.parametrize(("of", "left"), [(SMALL, 0.06), (BIG, 0)])
def test_a_node_that_the_pool_adds_takes_its_price_off_once(of, left):
    seen = snapshot(node("a", SMALL), node("new", of, created="2026-03-02T00:00:10Z"))
    assert rate(later(seen, credited(), 600, step=30)) == pytest.approx(left)


def test_another_pools_growth_does_not():
    other = {**MEDIUM, "tags": {"eks-spot/pool": "builds"}}
    seen = snapshot(node("a", SMALL), node("new", other, created="2026-03-02T00:00:10Z"), groups=())
    assert rate(later(seen, credited(), 600)) == 0.1


@pytest.mark.parametrize(("renews", "total", "moves"), [("", 0.13, 1), ("a new image", 0.1, 0)])
def test_the_next_move_passes_a_saving_on_without_prolonging_it(renews, total, moves):
    move = ActiveMove(progress_at=0, sources=(Source("a", "i-a"),), saving=0.03, renews=renews)
    savings = structs.replace(credited(), handover=Handover(pool="(other groups)", takers=("i-b", "i-c")))
    seen = snapshot(node("b", SMALL), node("c", SMALL))
    savings = later(seen, savings, 600, before=move)
    assert [each.usd_per_hour for each in savings.credits] == pytest.approx([total / 2] * 2)
    assert savings.moves == moves
    assert later(seen, savings, WEEK + HOUR).moves_usd == pytest.approx(168 * total)


def test_the_spot_discount_is_of_each_node_for_as_long_as_it_was_there():
    seen = snapshot(node("a", SMALL), node("b", SMALL, created="2026-03-02T00:30:00Z"), node("c", BIG))
    seen = replace(seen, prices=structs.replace(seen.prices, on_demand={"small.type": 0.1}))
    result = later(seen, Savings(since=START, as_of=START), HOUR)
    assert (result.spot_discount_usd, result.unpriced_node_hours) == pytest.approx((0.06 * 1.5, 1))
    assert result.moves_usd == 0


def test_a_long_absence_and_a_clock_that_goes_back_add_next_to_nothing():
    seen = snapshot(node("a", SMALL))
    assert later(seen, credited(), 10 * HOUR, step=10 * HOUR).moves_usd == pytest.approx(0.1 / 4)
    ahead = structs.replace(credited(), as_of=START + HOUR)
    assert later(seen, ahead, 600) == ahead


def test_while_aws_lists_no_groups_nothing_is_taken_to_have_gone():
    assert later(replace(snapshot(node("a", SMALL)), groups=()), credited(), 600) == credited()


def test_the_record_stays_small():
    savings, seen = Savings(since=START, as_of=START), snapshot()
    for number in range(20):
        takers = tuple(f"i-{number:08}{each:09}" for each in range(100))
        move = ActiveMove(progress_at=0, sources=(Source("a", "i-a"),), saving=number / 7)
        state = State(savings=structs.replace(savings, handover=Handover(pool="p" * 63, takers=takers)))
        savings = with_savings(move, replace(seen, state=state)).savings
    assert len(State(savings=savings).dump()) < 55_000
    assert rate(savings) == pytest.approx((17 + 18 + 19) / 7)


def test_a_credit_that_has_dwindled_to_nothing_is_dropped():
    move = ActiveMove(progress_at=0, sources=(Source("a", "i-a"),), renews="a new image")
    savings = structs.replace(credited(usd_per_hour=5e-324), handover=Handover(pool="p", takers=("i-b", "i-c")))
    assert later(snapshot(node("b", SMALL), node("c", SMALL)), savings, 600, before=move).credits == ()


class Store:
    def __init__(self):
        self.writes = []

    def load(self):
        return self.writes[-1] if self.writes else State()

    def save(self, state):
        self.writes.append(state)


def test_it_is_written_every_ten_minutes_and_a_new_leader_makes_up_the_rest():
    store, seen = Store(), snapshot(node("a", SMALL))
    store.save(State(savings=credited()))
    ledger = Ledger(store, EAGER)
    for passed in range(30, HOUR + 1, 30):
        if passed % 870 == 0:
            ledger = Ledger(store, EAGER)
        state = ledger.state()
        assert ledger.commit(state, with_savings(None, replace(seen, now=START + passed, state=state)))
    assert [each.savings.as_of - START for each in store.writes] == list(range(0, HOUR + 1, 600))
    assert store.load().savings.moves_usd == pytest.approx(0.1)
