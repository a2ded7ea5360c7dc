"""Runs `eks-spot` as a user would. In this process unless asked, since a new one takes a second to import it all."""

import gc
import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from eks_spot.cli import main

# These start threads or processes, or change the interpreter's state for good.
_APART = ("run", "demo", "replay")


def eks_spot(*arguments, status=0, apart=False):
    """What it prints, or its one line of error if the status is to be 2. None is any other status."""
    words = list(map(str, arguments))
    ended, out, errors = _in_a_process(words) if apart or set(words[:1]) & set(_APART) else _here(words)
    assert ended == status or (status is None and ended != 2), errors
    assert "Traceback" not in errors
    if status != 2:
        return out
    assert len([line for line in errors.splitlines() if not line.startswith("eks-spot: warning: ")]) == 1, errors
    return errors


def eks_spot_json(*arguments, **options):
    return json.loads(eks_spot(*arguments, "--json", **options))


def _in_a_process(words):
    done = subprocess.run([sys.executable, "-m", "eks_spot", *words], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


def _here(words):
    out, errors, pace = io.StringIO(), io.StringIO(), gc.get_threshold()
    with (
        patch.object(sys, "argv", ["eks-spot", *words]),
        redirect_stdout(out),
        redirect_stderr(errors),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    gc.set_threshold(*pace)
    return ended.value.code or 0, out.getvalue(), errors.getvalue()
