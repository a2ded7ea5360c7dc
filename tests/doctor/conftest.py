import pytest

from eks_spot.doctor import diagnose, live_evidence, queues, saved_evidence
from tests.doctor.served import Served


@pytest.fixture(scope="session")
def _running():
    yield (running := Served())
    running.stop()


@pytest.fixture
def served(_running, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", _running.url)
    monkeypatch.setattr(queues, "SECOND_LOOK_SECONDS", 0)
    return _running


@pytest.fixture
def live(served):
    return lambda world: diagnose(live_evidence(served.connection(world)))


@pytest.fixture
def by_hand(tmp_path):
    return lambda world: diagnose(saved_evidence(world.write_by_hand(tmp_path)))
