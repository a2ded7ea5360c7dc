"""python -m tests.scaler.random_faults --seeds 10000 [--start N] [--jobs N], or --replay SEED for one run's log."""

# ruff: noqa: T201

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.scaler.random_faults.run import run


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.scaler.random_faults")
    parser.add_argument("--seeds", type=_positive, default=200, help="how many to run (default 200)")
    parser.add_argument("--start", type=int, default=0, help="the first seed (default 0)")
    parser.add_argument("--jobs", type=_positive, default=1, help="how many processes (default 1)")
    parser.add_argument("--replay", type=int, nargs="+", metavar="SEED", help="run only these, and print their logs")
    args = parser.parse_args()
    if args.replay:
        return _replay(args.replay)
    began, counts, failures = time.monotonic(), Counter(), 0
    with ProcessPoolExecutor(args.jobs) as pool:
        for outcome in pool.map(run, range(args.start, args.start + args.seeds)):
            counts += outcome.counts
            if outcome.failure:
                failures += 1
                print(f"Seed {outcome.seed}: {outcome.failure}", flush=True)
    for name, count in sorted(counts.items()):
        print(f"{count:8} {name}")
    print(f"{failures} of {args.seeds} seeds failed, in {time.monotonic() - began:.0f} s.")
    return bool(failures)


def _replay(seeds):
    outcomes = [run(seed) for seed in seeds]
    for outcome in outcomes:
        print(f"{outcome.log}\nSeed {outcome.seed}: {outcome.failure or 'passed'}")
    return any(outcome.failure for outcome in outcomes)


def _positive(text):
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"it is {text!r}; use a whole number from 1")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
