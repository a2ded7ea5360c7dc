from contextlib import ExitStack, contextmanager

import pytest

from tests.lab.control_plane import KUBERNETES_VERSION, ControlPlane
from tests.lab.light import running_light_lab
from tests.lab.programs import Processes


@contextmanager
def started_lab(folder):
    # Imported here, since it patches moto and is slow to load.
    from tests.lab.lab import running_lab

    with running_lab(folder) as started:
        started.stack.create(kubernetesVersion=KUBERNETES_VERSION, scalerPreset="eager")
        yield started
        assert not started.problems


@pytest.fixture
def lab(tmp_path):
    with started_lab(tmp_path) as started:
        yield started


@pytest.fixture
def light_lab(tmp_path):
    """Starts a light lab from a snapshot's folder or from `builders.files(...)`, with running_light_lab's options."""
    with ExitStack() as cleanup:

        def start(snapshot, **options):
            if hasattr(snapshot, "write"):
                (tmp_path / "snapshot").mkdir()
                snapshot = snapshot.write(tmp_path / "snapshot")
            lab = cleanup.enter_context(running_light_lab(tmp_path, snapshot, **options))
            cleanup.callback(lab.check)
            return lab

        yield start


@pytest.fixture
def foreign(lab):
    from tests.lab.foreign import Foreign

    return Foreign(lab)


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    processes = Processes(tmp_path_factory.mktemp("plane"))
    try:
        started = ControlPlane(processes.folder, processes)
        started.start()
        yield started
    finally:
        processes.stop()
