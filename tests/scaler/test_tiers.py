import pytest
from hypothesis import given
from hypothesis import strategies as st

from eks_spot.controller import View, react, tick
from eks_spot.controller.actions import PublishPriorities, Replan
from eks_spot.model.errors import BadInput
from eks_spot.model.settings import Settings
from eks_spot.model.state import State
from eks_spot.model.tiers import Tiers, exactly
from eks_spot.planner import plan
from eks_spot.snapshot import read_snapshot
from tests.builders import BIG, EAGER, SMALL, files, group, node, pods, snapshot


def step(tiers, priorities="", standalone=False, decide=react):
    dear = group("dear", "4", 0.5)
    world = snapshot(groups=[group("cheap", "4", 0.1), group("cheaper", "4", 0.05), dear, group("other", "4", 0.01)])
    view = View(
        cluster=world.cluster,
        groups=world.groups,
        groups_read_at=world.now,
        prices=world.prices,
        priorities=priorities,
        tiers=tiers,
        advice=None,
    )
    return decide(view, State(), world.now, Settings(standalone=standalone))


def published(done):
    return [Tiers.parse(each.text) for each in done.actions if isinstance(each, PublishPriorities)]


def test_money_orders_the_groups_within_a_tier_and_an_unmatched_one_stays_last():
    (ranking,) = published(step("-5: [cheap]\n10: [^dear$]"))
    order = [ranking.priority_of(name) for name in ("dear", "cheaper", "cheap", "other")]
    assert order == sorted(set(order), reverse=True)


def test_tiers_that_cannot_be_read_stop_the_ranking_and_the_moves():
    assert not published(step("10: ['(?!spot)']"))
    done = step("10: ['(?!spot)']", decide=tick)
    assert Replan() not in done.actions
    assert "No ranking and no move" in done.status
    assert "RE2" in done.status


def test_only_a_sidecar_puts_a_missing_config_map_back():
    assert published(step("", priorities=None))
    assert not published(step("", priorities=None, standalone=True))


def test_a_snapshots_priorities_keep_a_node_from_a_lower_tier(tmp_path):
    def moves(text):
        metadata = {"name": "cluster-autoscaler-priority-expander"}
        config_map = {"kind": "ConfigMap", "metadata": metadata, "data": {"priorities": text}}
        written = files(node("a", BIG, pods(2)), groups=[SMALL, BIG], objects=[config_map]).write(tmp_path)
        return len(plan(read_snapshot(written), EAGER).moves)

    assert (moves("10: ['.*']"), moves("10: ['.*']\n50: [big]")) == (1, 0)


@given(st.dictionaries(st.integers(-5, 500), st.lists(st.text(max_size=6), min_size=1, max_size=3), min_size=1))
def test_written_tiers_read_back_with_the_same_meaning(names):
    tiers = Tiers.of({priority: [exactly(name) for name in each] for priority, each in names.items()})
    read = Tiers.parse(tiers.text())
    for name in (name for each in names.values() for name in each):
        assert read.priority_of(name) == max(priority for priority, each in names.items() if name in each)


@given(st.text("0123456789:-[]{}*&!'\" \n\t.(a\\?|#", max_size=30))
def test_any_text_is_read_or_refused_with_a_remedy(text):
    try:
        assert all(isinstance(priority, int) for priority in Tiers.parse(text).patterns)
    except BadInput as error:
        assert "; " in str(error)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"0: &a [{'a,' * 200}]\n" + "".join(f"{n}: *a\n" for n in range(1, 99)), "more than 10,000 patterns"),
        ("#" * 2**20 + "\n1: [a]", "more than 1 MiB"),
        ("1: &a [*a]", "give a list of patterns"),
        ("- " * 5000, "is not YAML"),
    ],
    ids=["aliases", "long", "recursive", "deep"],
)
def test_priorities_have_limits(text, message):
    with pytest.raises(BadInput, match=message):
        Tiers.parse(text)


@pytest.mark.parametrize(("pattern", "compiles"), [(r"\C", False), (r"\\C", True), (r"\Q\C\E", True), (r"a\Z", False)])
def test_patterns_are_judged_as_go_judges_them(pattern, compiles):
    try:
        Tiers.of({1: [pattern]})
    except BadInput:
        assert not compiles
    else:
        assert compiles
