"""Runs `eks-spot` as a user would."""

import json
import subprocess
import sys


def eks_spot(*arguments, status=0):
    done = subprocess.run(
        [sys.executable, "-m", "eks_spot", *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr if status else done.stdout


def eks_spot_json(*arguments):
    return json.loads(eks_spot(*arguments, "--json"))
