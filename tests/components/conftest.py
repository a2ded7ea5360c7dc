import os

import pytest

from pulumi_eks_spot.offline import evaluate_ready_stack


@pytest.fixture(scope="session")
def ready_stack():
    return evaluate_ready_stack({"scalerImage": "scaler:1"})


@pytest.fixture
def docker(tmp_path, monkeypatch):
    """Call it with the exit status of `docker info`, or with None for no Docker at all."""

    def install(status):
        if status is not None:
            (tmp_path / "docker").write_text(f"#!/bin/sh\nexit {status}\n")
            (tmp_path / "docker").chmod(0o755)
        monkeypatch.setitem(os.environ, "PATH", str(tmp_path))

    return install
