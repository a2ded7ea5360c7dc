from contextlib import contextmanager

import pytest


@contextmanager
def started_lab(folder):
    # Imported here, since it patches moto and is slow to load.
    from tests.lab.lab import KUBERNETES_VERSION, running_lab

    with running_lab(folder) as started:
        started.stack.create(kubernetesVersion=KUBERNETES_VERSION, scalerPreset="eager")
        yield started
        assert not started.problems


@pytest.fixture
def lab(tmp_path):
    with started_lab(tmp_path) as started:
        yield started


@pytest.fixture
def foreign(lab):
    from tests.lab.foreign import Foreign

    return Foreign(lab)
