import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.loopback import go_offline

SAMPLES = "EKS_SPOT_SAMPLES"

go_offline(os.environ)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--lab", action="store_true", help="run the lab tests, on real programs, and no others")


def pytest_collection_modifyitems(config, items):
    lab = config.getoption("--lab")
    config.hook.pytest_deselected(items=[item for item in items if bool(item.get_closest_marker("lab")) != lab])
    items[:] = [item for item in items if bool(item.get_closest_marker("lab")) == lab]


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("--lab"):
        terminalreporter.write_line(
            "The lab tests, on a real control plane and Pulumi engine, did not run. "
            "For those: tests/lab/install.sh && uv run pytest --lab"
        )


@pytest.fixture(scope="session")
def samples():
    folder = os.environ.get(SAMPLES)
    if not folder or not Path(folder, "scenarios").is_dir():
        pytest.skip(f"set {SAMPLES} to a folder that holds scenarios/ and data/")
    return Path(folder)
