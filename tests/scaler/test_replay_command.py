"""`eks-spot replay`, as a user runs it."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from eks_spot.model.comparison import Policy
from tests.builders import BIG, files, node, pods
from tests.command import eks_spot, eks_spot_json
from tests.scaler.replay_files import write_prices, write_trace

# A peak that ends after an hour, and leaves the nodes thinly used.
ROWS = [*(f"web,service,0,{14_400 if n % 5 == 0 else 3600},1,3Gi,0," for n in range(30)), "etl,job,0,9000,1,1Gi,0,"]


@pytest.fixture
def given(tmp_path):
    return "replay", write_trace(tmp_path, *ROWS), "--prices", write_prices(tmp_path)


def test_the_json_has_every_policy_and_the_spot_discount_apart_from_the_scalers_saving(given):
    found = eks_spot_json(*given)
    assert list(found["policies"]) == list(Policy)
    dollars = {name: each["dollars"] for name, each in found["policies"].items()}
    assert all({"evictions", "downtime_minutes", "job_hours_lost"} < each.keys() for each in found["policies"].values())
    assert 0 < found["lower_bound_dollars"] <= min(dollars.values())
    assert found["spot_discount"]["dollars"] == pytest.approx(dollars["on-demand"] - dollars["autoscaler"], abs=1e-5)
    assert list(found["scaler_savings"]) == ["ranked", "calm", "balanced", "eager"]
    share = 1 - dollars["eager"] / dollars["autoscaler"]
    assert found["scaler_savings"]["eager"]["share"] == pytest.approx(share, abs=1e-4)


def test_the_table_fits_80_columns_and_says_what_was_assumed(given):
    text = eks_spot(*given, "--interrupt", "30%", "--no-spot", "10m", "--at", "2h")
    assert max(map(len, text.splitlines())) <= 80
    assert re.findall(r"^([a-z-]+)(?: +[\d.,]+){6} *$", text, re.MULTILINE) == list(Policy)
    said = " ".join(text.split())
    assert "At 2h, 30% of the spot nodes are reclaimed and no spot launch succeeds for 10m." in said
    assert "max_nodes is lifted from 50 to 62" in said
    assert re.search(r"The spot discount, .* less\. What the scaler adds, from autoscaler to: ranked", said)


def test_the_same_seed_gives_the_same_bytes_in_any_process(given, monkeypatch):
    def run(seed, hash_seed):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        return eks_spot(*given, "--policy", "autoscaler,balanced", "--interrupt", "50%", "--seed", seed, "--json")

    first = run(1, "1")
    assert first == run(1, "2")
    assert json.loads(first)["policies"] != json.loads(run(2, "1"))["policies"]


def test_trouble_and_settings_reach_the_simulation(given, tmp_path):
    def outcome(*options):
        return eks_spot_json(*given, "--policy", "EAGER", *options)["policies"]["eager"]

    usual = outcome()
    assert usual["interruptions"] == 0
    assert outcome("--interrupt", "100%")["job_hours_lost"] > 0
    assert outcome("--set", "min-node-age-seconds=10h")["dollars"] > usual["dollars"]
    (gone := tmp_path / "gone.json").write_text('{"metadata": {"gap_seconds": 1800}, "data": [1, 0]}')
    assert outcome(*(f"--availability=us-east-1{zone}={gone}" for zone in "abc"))["interruptions"] > 0


def test_what_is_paid_beside_list_prices_counts_for_every_policy_and_the_bound(given):
    def dollars(*options):
        found = eks_spot_json(*given, "--policy", "on-demand,autoscaler", *options)
        return [*(each["dollars"] for each in found["policies"].values()), found["lower_bound_dollars"]]

    listed = dollars()
    assert all(paid > usual for paid, usual in zip(dollars("--set", "node_usd_per_hour=0.1"), listed, strict=True))
    assert dollars("--set", "on_demand_discount=25%")[:2] == pytest.approx([0.75 * listed[0], listed[1]], abs=1e-4)


def test_a_snapshots_groups_and_prices_serve_and_a_policy_with_no_prices_is_never_free(tmp_path):
    files(node("a", BIG, pods(2))).write(tmp_path)
    given = "replay", write_trace(tmp_path, *ROWS[:3]), "--groups", tmp_path
    found = eks_spot_json(*given)
    assert list(found["policies"]) == list(Policy)[1:]
    assert "The policy on-demand is left out" in found["warnings"][0]
    assert "no on-demand price" in eks_spot(*given, "--policy", "on-demand", status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--policy", "karpenter"], "--policy is 'karpenter'; use on-demand, autoscaler,"),
        (["--interrupt", "30"], "--interrupt is '30'; give a share"),
        (["--no-spot", "an hour"], "--no-spot is 'an hour'; give seconds, or a duration"),
        (["--at", "1h"], "add --interrupt or --no-spot"),
        (["--start", "01/03/2026"], "--start is '01/03/2026'"),
        (["--seed", "x"], "--seed is 'x'"),
        (["--scoring", "best"], "use least-allocated or most-allocated"),
        (["--html", "no/such/folder/page.html"], "--html is 'no/such/folder/page.html': No such file"),
    ],
)
def test_a_mistake_gets_one_line(given, options, message):
    (line,) = eks_spot(*given, *options, status=2).splitlines()
    assert message in line


def test_the_page_is_tried_before_anything_is_read_and_a_failed_run_leaves_it_as_it_was(tmp_path):
    old, new = tmp_path / "old.html", tmp_path / "new.html"
    old.write_text("last week's")
    for command in ("replay", "plan"):
        assert "Is a directory" in eks_spot(command, tmp_path / "none", "--html", tmp_path, status=2)
    for page in (old, new):
        assert "none" in eks_spot("replay", tmp_path / "none", "--html", page, status=2)
    assert (old.read_text(), new.exists()) == ("last week's", False)


def test_only_a_terminal_gets_a_progress_bar(given):
    command = [sys.executable, "-m", "eks_spot", *map(str, given), "--policy", "autoscaler", "--json"]
    piped = subprocess.run(command, capture_output=True, check=True)
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as run:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while piece := terminal.read(4096):
                shown += piece
        assert run.stdout.read() == piped.stdout
    assert b"100%" in shown
    assert piped.stderr == b""
