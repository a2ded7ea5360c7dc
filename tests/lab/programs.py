"""Finding the lab's programs, and running them."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
_PYTHON_PATH = os.pathsep.join(filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")]))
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


@contextmanager
def repeating(job, problems, seconds=0.5):
    """On a thread of its own, at that rate however long the job takes, but with no burst to catch up."""
    stopping = threading.Event()

    def repeat():
        while not stopping.wait(seconds - (time.monotonic() - began) % seconds):
            try:
                job()
            except Exception:  # noqa: BLE001 - reported to the test
                problems.append(traceback.format_exc())

    began, thread = time.monotonic(), threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def autoscaler_command(folder, kubeconfig, aws_url, region):
    """The real autoscaler, aimed at the lab, or else the model."""
    if not REAL_AUTOSCALER:
        return python_module("tests.lab.model_autoscaler")
    # It ignores AWS_ENDPOINT_URL.
    (cloud_config := folder / "cloud-config.ini").write_text(
        "".join(
            f'[ServiceOverride "{number}"]\nService = {service}\nRegion = {region}\n'
            f"URL = {aws_url}\nSigningRegion = {region}\n"
            for number, service in enumerate(["autoscaling", "ec2", "eks"], 1)
        )
    )
    return [
        REAL_AUTOSCALER,
        f"--kubeconfig={kubeconfig}",
        f"--cloud-config={cloud_config}",
        f"--address=127.0.0.1:{free_port()}",
        "--aws-use-static-instance-list=true",  # the listing would bypass the overrides
    ]


def as_text(line):
    """A line of the scaler's JSON log as its text format has it. Any other line stays as it is."""
    if not line.startswith('{"time": '):
        return line
    try:
        fields = json.loads(line)
    except ValueError:
        return ""  # it is still being written
    moment = fields["time"].removesuffix("Z").replace("T", " ").replace(".", ",")
    exception = f"{fields['exception']}\n" if "exception" in fields else ""
    return f"{moment} {fields['level'].upper()} {fields['message']}\n{exception}"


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
                env={**(os.environ if environment is None else environment), "PYTHONPATH": _PYTHON_PATH},
                cwd=self.folder,
            )
        self._children.append(child)
        return child

    def logs(self, pattern):
        texts = (path.read_text(errors="replace") for path in sorted(self.folder.glob(f"{pattern}.log")))
        return "".join(as_text(line) for text in texts for line in text.splitlines(keepends=True))

    def stop(self):
        for child in reversed(self._children):
            child.kill()
            child.wait()


def terminate(child, grace_seconds=30):
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(grace_seconds)
    child.kill()
