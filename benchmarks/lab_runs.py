"""Scenarios that are left to settle in labs, side by side."""

import argparse
import os
import signal
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from benchmarks.samples import SAMPLES
from benchmarks.verdicts import Verdicts
from tests.lab.programs import BIN, REAL_AUTOSCALER
from tests.loopback import go_offline

QUIET_SECONDS = 45
"""Longer than the sidecar rests between two plans."""
UNNEEDED_SECONDS = 20
"""How long the autoscaler leaves an empty node."""
_POLL_SECONDS = 2
_PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kwok")

_Key = tuple[str, ...]
_Outcome = TypeVar("_Outcome")


def parse_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the options that every such command has. `scenarios` comes back as folders."""
    option = parser.add_argument
    option("scenarios", nargs="*", metavar="SCENARIO", help="a scenario's name or a snapshot's folder; by default, all")
    option("--jobs", type=positive, default=2, help="how many labs run side by side (2)")
    option("--minutes", type=positive, default=60, help="when to give up on a run (60)")
    option("--logs", type=Path, default=Path(tempfile.gettempdir()), help="where to make the folder of logs")
    options = parser.parse_args()
    samples = os.environ.get(SAMPLES)
    known = {each.parent.name: each.parent for each in sorted(Path(samples or "").glob("scenarios/*/snapshot.json*"))}
    remedy = f"use one of {', '.join(known)}" if known else f"set {SAMPLES} to a folder that holds scenarios/"
    folders = (known.get(name, Path(name)).resolve() for name in options.scenarios or known)
    options.scenarios = list(dict.fromkeys(folders))
    if not options.scenarios:
        parser.error(f"there is no scenario; {remedy}")
    for folder in options.scenarios:
        if not any(folder.glob("snapshot.json*")):
            parser.error(f"{folder.name!r} is no scenario and no snapshot's folder; {remedy}")
        if sum(each.name == folder.name for each in options.scenarios) > 1:
            parser.error(f"two folders are named {folder.name!r}; rename one")
    return options


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"is {text!r}; give a whole number above 0")
    return int(text)


def check_programs(*, with_karpenter: bool = False) -> None:
    for name in (*_PROGRAMS, *["karpenter"] * with_karpenter):
        if not (BIN / name).exists():
            raise FileNotFoundError(f"{BIN / name} is missing; run tests/lab/install.sh --karpenter")
    if REAL_AUTOSCALER and not Path(REAL_AUTOSCALER).is_file():
        raise FileNotFoundError(f"{REAL_AUTOSCALER} is missing; correct EKS_SPOT_LAB_AUTOSCALER, or unset it")


def new_logs(parent: Path, name: str) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent)).resolve()


@contextmanager
def side_by_side(
    runs: Mapping[_Key, Callable[[threading.Event], _Outcome]], jobs: int
) -> Iterator[Iterator[tuple[_Key, _Outcome | None]]]:
    """Gives each outcome as its run ends, or None if that broke off. A run must end once its event is set."""
    go_offline(os.environ)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the labs' programs are ended too
    pool, stopping = ThreadPoolExecutor(jobs), threading.Event()
    try:
        yield _outcomes({pool.submit(run, stopping): key for key, run in runs.items()})
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def _outcomes(keys: Mapping[Future[_Outcome], _Key]) -> Iterator[tuple[_Key, _Outcome | None]]:
    for run in as_completed(keys):
        if error := run.exception():
            Verdicts.say(f"{' '.join(keys[run])} broke off:\n{''.join(traceback.format_exception(error))}")
        yield keys[run], None if error else run.result()


def wait_for_quiet(
    unsettled: Callable[[], str | None],
    quiet_seconds: float,
    minutes: float,
    stopping: threading.Event,
    is_done: Callable[[float], bool] = lambda seconds_of_quiet: True,
) -> tuple[float, str | None]:
    """The seconds until the quiet began and, if time ran out, the last sign of work. `is_done` can prolong it."""
    began = busy_at = time.monotonic()
    while True:
        if stopping.wait(_POLL_SECONDS):
            raise InterruptedError
        if sign := unsettled():
            busy_at = time.monotonic()
        elif is_done(quiet := time.monotonic() - busy_at) and quiet >= quiet_seconds:
            return busy_at - began, None
        if time.monotonic() - began > 60 * minutes and (sign or quiet > 2 * quiet_seconds):
            return busy_at - began, sign or "it is still searching"
