import pytest


@pytest.fixture
def lab(tmp_path):
    # Imported here, since it patches moto and is slow to load.
    from tests.lab.lab import KUBERNETES_VERSION, running_lab

    with running_lab(tmp_path) as started:
        started.stack.create(kubernetesVersion=KUBERNETES_VERSION, scalerPreset="eager")
        yield started
        assert not started.problems
