"""What a saved measurement was made with."""

import os
import re
import subprocess
from pathlib import Path

from tests.lab.programs import CHECKOUT


def this_commit() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True, check=False, cwd=CHECKOUT).stdout.strip()


def this_machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores, {models[0] if models else os.uname().machine}"
