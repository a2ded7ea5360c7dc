"""Finding the lab's programs, and running them."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
BIN = Path(os.environ.get("EKS_SPOT_LAB_HOME") or _CACHE / "pulumi-eks-spot" / "lab") / "bin"
REAL_AUTOSCALER = os.environ.get("EKS_SPOT_LAB_AUTOSCALER")
REAL_LANGUAGE_HOST = os.environ.get("EKS_SPOT_LAB_LANGUAGE_HOST")


def installed(name):
    if not (BIN / name).exists():
        raise FileNotFoundError(f"{BIN / name} is missing; run tests/lab/install.sh")
    return BIN / name


def python_module(module):
    return [sys.executable, "-m", module]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(what, condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.25)
    return result


class Processes:
    """Children with a log each, all ended together."""

    def __init__(self, folder):
        self.folder = folder
        self._children = []
        folder.mkdir(parents=True, exist_ok=True)

    def start(self, name, command, environment=None):
        with (self.folder / f"{name}.log").open("a") as log:
            child = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**(os.environ if environment is None else environment), "PYTHONPATH": str(CHECKOUT)},
                cwd=self.folder,
            )
        self._children.append(child)
        return child

    def logs(self, pattern):
        return "".join(path.read_text(errors="replace") for path in sorted(self.folder.glob(f"{pattern}.log")))

    def stop(self):
        for child in reversed(self._children):
            child.kill()
            child.wait()


def terminate(child, grace_seconds=30):
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(grace_seconds)
    child.kill()
