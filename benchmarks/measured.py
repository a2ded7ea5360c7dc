"""Runs a Python module in a process of its own, for its JSON, its time and its memory."""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


class RunFailed(Exception):
    pass


class Run(NamedTuple):
    output: dict[str, Any]
    seconds: float
    cpu_seconds: float
    megabytes: float


def measured(module: str, *arguments: object) -> Run:
    """By way of a small process, as a child's peak memory starts at its parent's."""
    command = [sys.executable, "-m", "benchmarks.measured", module, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=Path(__file__).parents[1])
    if done.returncode:
        raise RunFailed(f"{' '.join(command[3:])} ended with status {done.returncode}:\n{done.stderr}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Run(json.loads(output), *json.loads(figures))


def main() -> int:
    began = time.perf_counter()
    status = subprocess.run([sys.executable, "-m", *sys.argv[1:]], check=False).returncode
    seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    sys.stdout.write(f"\n{json.dumps([seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * _RSS_BYTES / 1e6])}\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
