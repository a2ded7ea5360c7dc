"""Scenarios that are left to settle in labs, side by side."""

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
