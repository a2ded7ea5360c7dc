import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.loopback import go_offline

SAMPLES = "EKS_SPOT_SAMPLES"
# Workers take lab tests in order, so the longest go first and the shortest fill the gaps at the end.
LONGEST = (
    "test_placement.py",
    "test_stack_changes.py::test_a_pool_is_added",
    "test_cluster_life.py",
    "test_main_job.py",
    "test_existing_",
)
SHORTEST = ("test_stack_changes.py", "test_policy_pack.py", "test_kubernetes_writes.py")

go_offline(os.environ)
# With Pulumi's and moto's modules loaded, the usual pace of collection takes a large share of a test's time.
gc.set_threshold(50_000, 20, 20)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--lab", action="store_true", help="run the lab tests, on real programs, and no others")


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would order by the number of tests


def pytest_collection_modifyitems(config, items):
    lab = config.getoption("--lab")
    config.hook.pytest_deselected(items=[item for item in items if bool(item.get_closest_marker("lab")) != lab])
    items[:] = [item for item in items if bool(item.get_closest_marker("lab")) == lab]
    if lab:
        for item in filter(_shares_a_lab, items):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
        items.sort(key=_turn)


def _shares_a_lab(item):
    return any(each[-1].scope == "module" for each in item._fixtureinfo.name2fixturedefs.values())


def _turn(item):
    name = item.nodeid.rpartition("/end_to_end/")[2]
    turns = {**dict(enumerate(LONGEST, -len(LONGEST))), **dict(enumerate(SHORTEST, 1))}
    return next((turn for turn, prefix in turns.items() if name.startswith(prefix)), 0), not _shares_a_lab(item)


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
