"""The first 200 seeds of `python -m tests.scaler.random_faults`."""

import os
import subprocess
import sys
from collections import Counter

from tests.scaler.random_faults.run import run

_REPLAY = "python -m tests.scaler.random_faults --replay SEED"


def test_no_seed_breaks_an_invariant():
    outcomes = [run(seed) for seed in range(200)]
    assert {each.seed: each.failure for each in outcomes if each.failure} == {}, f"For a log: {_REPLAY}"
    # A run in which the scaler does nothing would pass too.
    counts = sum((each.counts for each in outcomes), Counter())
    of_moves = ("moves finished", "moves undone", "Release", "Restore", "rollouts in mid-surge", "nodes run dry")
    for what in (*of_moves, "Expel", "Defer", "CompleteHook"):
        assert counts[what], what


def test_a_seed_gives_the_same_run_whatever_the_hash_seed(pytestconfig):
    command = [sys.executable, "-m", "tests.scaler.random_faults", "--replay", *map(str, range(6))]
    first, second = (
        subprocess.run(
            command,
            cwd=pytestconfig.rootpath,
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            text=True,
        ).stdout
        for seed in "12"
    )
    assert "Starting a move" in first
    assert first == second
