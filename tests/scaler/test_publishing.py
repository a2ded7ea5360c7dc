"""When the priority ConfigMap is rewritten, and what `eks-spot rank` says of it."""

from dataclasses import replace
from datetime import timedelta
from random import Random

import pytest

from eks_spot.model import keys
from eks_spot.model.prices import Prices
from eks_spot.model.state import Backoff, State
from eks_spot.ranking import live_ranking, priorities_text, static_ranking, text_to_publish
from eks_spot.scheduling.demand import unmet_demand
from eks_spot.sim.autoscaler import Autoscaler
from tests.builders import NOW, files, group, pods, snapshot
from tests.command import eks_spot, eks_spot_json


def cluster(a=0.07, b=0.08, huge=0.25, pending=(), **of_b):
    groups = [
        group("a", "4", a),
        group("b", "4", b, zone="us-east-1b", **of_b),
        group("huge", "16", huge, memory="56Gi"),
    ]
    return snapshot(groups=groups, pending=pending)


def rewrite(now, published):
    return text_to_publish(now, unmet_demand(now), published)


def first_text(now):
    return rewrite(now, None)


@pytest.mark.parametrize("pending", [[], pods(4, cpu="4")], ids=["standing", "pending"])
@pytest.mark.parametrize("huge", [0.28, 0.28 * 1.25, 0.28 / 1.25])
def test_jitter_around_the_edge_of_a_tie_rewrites_nothing(huge, pending):
    random = Random(1)

    def jittered():
        return cluster(*(price * random.uniform(0.995, 1.005) for price in (0.07, 0.07035, huge)), pending)

    published = first_text(jittered())
    assert [rewrite(jittered(), published) for _ in range(20)] == [None] * 20


def test_a_slow_drift_is_published_once():
    published, writes = first_text(cluster()), 0
    for step in range(40):
        if text := rewrite(cluster(b=0.08 - step * 0.0004), published):
            published, writes = text, writes + 1
    assert writes in (1, 2), "at most one to tie the two, and one to part them"
    assert published.index("^b$") < published.index("^a$")


def test_a_group_that_cannot_grow_is_not_reshuffled_until_it_can():
    published = first_text(cluster())
    assert rewrite(cluster(b=0.01, MaxSize=0), published) is None
    assert rewrite(cluster(b=0.01), published)


def test_while_pods_are_pending_only_what_would_be_bought_matters():
    published = first_text(cluster(pending=pods(1)))
    assert rewrite(cluster(b=0.3, pending=pods(2)), published) is None
    assert rewrite(cluster(b=0.06, pending=pods(2)), published)


def test_a_pod_that_the_standing_order_serves_rewrites_nothing():
    assert rewrite(cluster(pending=pods(1, cpu="3")), first_text(cluster())) is None


def burst_of_eight(late=0, held=0):
    """All fit on one large node. Four or fewer would waste less on a small one, and two of those cost more."""
    pending = pods(8, cpu="1900m", memory="2Gi")
    for each in pending[:late]:
        each["metadata"]["creationTimestamp"] = (NOW + timedelta(seconds=1)).isoformat()
    for each in pending[:held]:
        each["metadata"]["annotations"][keys.SCALE_UP_DELAY] = "20s"
    groups = [group("small", "8", 0.154, memory="28Gi"), group("large", "16", 0.204, memory="28Gi")]
    return snapshot(groups=groups, pending=pending), first_text(snapshot(groups=groups))


@pytest.mark.parametrize("cause", ["late", "held"])
@pytest.mark.parametrize("unseen", range(1, 8))
def test_a_burst_that_the_autoscaler_sees_in_parts_is_not_left_to_least_waste(cause, unseen):
    now, standing = burst_of_eight(**{cause: unseen})
    published = rewrite(now, standing) or standing
    scale_up = Autoscaler().scale_up(replace(now, now=now.now + 5), published)
    assert (scale_up.group.name, scale_up.nodes) == ("large", 1)
    assert rewrite(now, published) is None


def test_a_burst_that_the_autoscaler_sees_whole_is_left_to_least_waste():
    assert rewrite(*burst_of_eight()) is None


def test_the_standing_order_returns_after_a_burst():
    assert rewrite(cluster(), first_text(cluster(pending=pods(4, cpu="4")))) == first_text(cluster())


def test_a_failed_launch_is_published_at_once():
    failed = State(group_backoffs={"a": Backoff(NOW.timestamp() + 60, 1, "no capacity")})
    text = rewrite(replace(cluster(), state=failed), first_text(cluster()))
    assert text.index("^a$") > max(text.index("^b$"), text.index("^huge$"))


@pytest.mark.parametrize("published", ["", "not: [yaml", "10: ['.*']", "20: ['^a$', '^huge$']"])
def test_a_text_that_is_not_ours_or_lacks_a_group_is_replaced(published):
    assert rewrite(cluster(), published) == first_text(cluster())


@pytest.mark.parametrize("pending", [[], pods(4, cpu="4")], ids=["standing", "pending"])
def test_without_spot_prices_the_static_order_is_published(pending):
    groups = [group("a", "4", 0.1), group("b", "8", 0.9), group("gpu", "4", 1, gpus=1), group("gpus", "4", 1, gpus=4)]
    groups += [group(f"od-{gpus}", "4", 2, market="on-demand", gpus=gpus) for gpus in (0, 1)]
    now = snapshot(groups=groups, pending=pending)
    stale = replace(now, prices=Prices(on_demand=now.prices.on_demand))
    assert rewrite(stale, first_text(now)) == priorities_text(static_ranking(now.groups))


def test_rank_prints_the_order_with_its_reasons_in_80_columns(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    saved = files(
        groups=[group("[bold]" + "long-" * 16, "4", {"m5.xlarge": 0.07}), group("dear", "4", 0.09)], pending=pods(3)
    )
    ranks = eks_spot_json("rank", saved.write(tmp_path))["groups"]
    expected = live_ranking(saved.read())
    assert [(each["name"], each["priority"], each["reason"]) for each in ranks] == [
        (rank.name, rank.priority, rank.reason) for rank in expected
    ]
    text = eks_spot("rank", tmp_path)
    assert "[bold]" in text
    assert max(map(len, text.splitlines())) <= 80


def test_rank_heeds_discounts_the_users_tiers_and_the_state(tmp_path):
    def config_map(name, key, text):
        return {"kind": "ConfigMap", "metadata": {"name": name, "namespace": keys.NAMESPACE}, "data": {key: text}}

    failed = State(group_backoffs={"failed": Backoff(NOW.timestamp() + 60, 1, "no capacity")})
    groups = [group("spot", "4", 0.1), group("od", "4", 0.2, market="on-demand"), group("mine", "4", 0.9)]
    objects = [
        config_map(keys.PRIORITY_CONFIG_MAP, keys.PRIORITY_KEY, "9: [mine, failed]\n1: ['.*']"),
        config_map(keys.STATE_CONFIG_MAP, keys.STATE_KEY, failed.dump()),
    ]
    files(groups=[*groups, group("failed", "4", 0.01)], objects=objects).write(tmp_path)
    ranks = eks_spot_json("rank", tmp_path, "--set", "on-demand-discount=0.6")["groups"]
    assert [each["name"] for each in ranks] == ["mine", "od", "spot", "failed"]
