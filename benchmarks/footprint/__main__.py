"""Measures a real scaler on a large, settled cluster. The exit status is 1 if it misses a target."""

import argparse
import os
import shlex
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from benchmarks.footprint.figures import Figures
from benchmarks.footprint.rig import Rig, running_rig
from benchmarks.footprint.sidecar import running_sidecar
from benchmarks.options import positive
from benchmarks.verdicts import Verdicts
from tests.lab.workloads import ALL_PODS

PARTS = ("idle", "ranking", "planning", "notices")
_PODS_A_NODE = 30


def round_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="again", add_help=False)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="memory is always measured")
    parser.add_argument("--idle-seconds", type=positive, default=300, metavar="N")
    parser.add_argument("--trials", type=positive, default=5, metavar="N", help="of each time to a ranking")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="for the scaler")
    return parser


def measure(rig: Rig, options: argparse.Namespace) -> int:
    """With a new process. Returns the exit status."""
    verdicts = Verdicts()
    with running_sidecar(rig, [f"--set={each}" for each in options.set]) as sidecar:
        verdicts.say(f"\nThe scaler is process {sidecar.process.pid}, and its log is {sidecar.name}.log")
        figures = Figures(rig, sidecar, verdicts)
        parts = {
            "idle": lambda: figures.idle(options.idle_seconds),
            "ranking": lambda: figures.ranking(options.trials),
            "planning": lambda: figures.ranking_while_planning(options.trials),
            "notices": figures.notices,
        }
        try:
            figures.first_plan()
            for name in (name for name in PARTS if name in options.only):
                parts[name]()
            figures.memory()
            figures.soundness()
        except (ChildProcessError, TimeoutError) as error:
            verdicts.judge("The measurement stopped", [str(error)])
    verdicts.say(f"Misses: {verdicts.misses}")
    return 1 if verdicts.misses else 0


def keep(rig: Rig, status: int) -> int:
    """Measures again for each line of options that is written to a pipe. Returns the last round's status."""
    os.mkfifo(pipe := rig.folder / "again")
    environment = [f"{name}={value}" for name, value in rig.new_scaler()[1].items()]
    command = f'exec env -i {shlex.join(environment)} "$@" {shlex.join(rig.arguments())}\n'
    (script := rig.folder / "scaler.sh").write_text(command)
    Verdicts.say(
        f"\nThe lab stays up.\n  Measure again:         echo '--only idle' > {pipe}\n"
        f"  Run a scaler by hand:  sh {script} {sys.executable} -m eks_spot\n"
        f"  Stop:                  echo stop > {pipe}"
    )
    while (line := pipe.read_text().strip()) != "stop":
        try:
            options = round_options().parse_args(line.split())
        except SystemExit:  # it has said why
            continue
        rig.restore()  # after any scaler that was run by hand
        status = measure(rig, options)
    return status


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.footprint", description=__doc__, parents=[round_options()])
    parser.add_argument("--nodes", type=positive, default=1000, metavar="N")
    parser.add_argument("--pods", type=positive, metavar="N", help=f"by default {_PODS_A_NODE} for each node")
    parser.add_argument("--keep", action="store_true", help="leave the lab up, to measure again without loading")
    options = parser.parse_args()
    nodes, pods = options.nodes, options.pods or _PODS_A_NODE * options.nodes
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the lab's programs are ended too
    folder, began = Path(tempfile.mkdtemp(prefix="footprint-")), time.time()
    Verdicts.say(f"Logs are in {folder / 'logs'}")
    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, folder / "etcd", ignore_errors=True)
        try:
            rig = cleanup.enter_context(running_rig(folder, nodes, pods))
        except ValueError as error:
            parser.error(str(error))
        sample = rig.plane.api.get(ALL_PODS, params={"limit": 200, "labelSelector": "pod-template-hash"})
        size = len(sample.content) / len(sample.json()["items"]) / 1000
        Verdicts.say(f"Loaded {rig.node_count} nodes, and {pods} pods of {size:.1f} kB, in {time.time() - began:.0f} s")
        status = measure(rig, options)
        return keep(rig, status) if options.keep else status
    return 130


if __name__ == "__main__":
    sys.exit(main())
