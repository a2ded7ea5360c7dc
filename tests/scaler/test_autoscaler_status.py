import logging
from datetime import UTC, datetime
from threading import Event

import pytest
import yaml

from eks_spot.kube import wire
from eks_spot.kube.autoscaler_status import StatusWatch, read_status
from eks_spot.monitoring.autoscaler import AutoscalerHealth
from tests.scaler.monitored import AT, StatusServer, leader, running, scrape, soon, status_text

MOMENT = "2026-03-02 00:00:00"


def read(text):
    return read_status(wire.ConfigMap(data={"status": text}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (status_text(AT), (AT, False)),
        (status_text(AT, "Initializing"), (AT, True)),
        (f'time: "{MOMENT} +0000 UTC"\nautoscalerStatus: "Initializing"', (AT, True)),
        ("time: 2026-03-02 05:30:00.5 +0530 IST m=+238.2", (AT, False)),
        (f"message: |\n  time: {MOMENT} +0000 UTC\n  autoscalerStatus: Initializing\n", (None, False)),
        (f"Cluster-autoscaler status at {MOMENT}.68 +0000 UTC:\nCluster-wide:\n  Health: Healthy", (AT, False)),
        (f"Cluster-autoscaler status at {MOMENT}.68 +0000 UTC:\nInitializing", (AT, True)),
        (f"Cluster-autoscaler status at {MOMENT} +0000 UTC:\nCluster has no ready nodes.", (AT, True)),
        ("time: 2026-13-45 00:00:00 +0000 UTC", (None, False)),
        ("time: 2026-03-02 00:0", (None, False)),
        ("", (None, False)),
    ],
)
def test_the_time_and_the_state_are_read_in_either_format(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("name", "moment"),
    [
        ("issue-2287-eks-text-format.truncated.yaml", (2019, 9, 2, 14, 57, 47)),
        ("pr-6375-gke-yaml-format.truncated.yaml", (2023, 12, 20, 10, 52, 4)),
        ("upstream-fixture-yaml-format.yaml", (2023, 11, 24, 4, 28, 19)),
    ],
)
def test_real_statuses_are_read(samples, name, moment):
    text = (samples / "data/files/autoscaler-status" / name).read_text()
    status = yaml.safe_load(text).get("data", {}).get("status", text)
    assert read(status) == (datetime(*moment, tzinfo=UTC).timestamp(), False)


def test_the_metrics_follow_the_config_map():
    def shows(**expected):
        shown = {name.removeprefix("autoscaler_"): value for name, value in scrape(monitor).items()}
        return {name: value for name, value in shown.items() if name.startswith(("status", "init"))} == expected

    server = StatusServer(status_text(AT, "Initializing"))
    with running(leader(server), server) as monitor:
        soon(lambda: shows(status_readable=1, status_present=1, initializing=1, status_timestamp_seconds=AT))
        server.write(status_text(AT + 10))
        soon(lambda: shows(status_readable=1, status_present=1, initializing=0, status_timestamp_seconds=AT + 10))
        server.write(None)
        soon(lambda: shows(status_readable=1, status_present=0))
        server.forbidden = True
        server.hang_up()
        soon(lambda: shows(status_readable=0))
    assert {(url.path, url.params["fieldSelector"]) for url in server.requests} == {
        ("/api/v1/namespaces/scaling/configmaps", "metadata.name=cluster-autoscaler-status")
    }


@pytest.fixture
def said_after(caplog):
    """Takes the status at each minute, and returns the lines that were logged with their minutes."""
    caplog.set_level(logging.INFO, "eks_spot")
    server, lines = StatusServer(), []

    def play(texts):
        for minute, text in enumerate(texts):
            server.write(text)
            soon(lambda text=text: watch.current and watch.status == (None if text is None else read(text)))
            health.check(AT + 60 * minute)
            lines.extend((minute, record.levelname, record.getMessage()) for record in caplog.records)
            caplog.clear()
        return lines

    with running(StatusWatch(server.api, "scaling"), server) as watch:
        health = AutoscalerHealth(watch)
        yield play


@pytest.mark.parametrize(
    ("status_at", "why"),
    [
        (lambda minute: status_text(AT), "was last written 360 seconds ago"),
        (lambda minute: None, "is missing"),
        (lambda minute: "autoscalerStatus: Running", "has no time"),
        (lambda minute: status_text(AT + 60 * minute, "Initializing"), "still says Initializing"),
        (lambda minute: status_text(AT + 60 * minute, "Initializing") if minute % 2 else None, "is missing"),
    ],
    ids=["old", "missing", "no time", "initializing", "restarting"],
)
def test_r24_a_stale_autoscaler_is_logged_once_and_so_is_its_return(said_after, status_at, why):
    warning, recovery = said_after([*map(status_at, range(10)), None, status_text(AT + 660), status_text(AT + 720)])
    assert (warning[:2], recovery) == ((6, "WARNING"), (11, "INFO", "The autoscaler is at work again"))
    assert f"cluster-autoscaler-status {why}." in warning[2]


def test_a_restart_of_the_autoscaler_is_not_worth_a_line(said_after):
    working = [status_text(AT + 60 * minute) for minute in range(12)]
    assert said_after([*working[:2], None, status_text(AT + 180, "Initializing"), *working[4:]]) == []


def test_without_the_right_it_says_so_once_and_keeps_trying_slowly(caplog):
    server, pauses = StatusServer(status_text(AT), forbidden=True), []
    health = AutoscalerHealth(watch := StatusWatch(server.api, "scaling"))

    class AnHour(Event):
        def wait(self, timeout):
            pauses.append(timeout)
            health.check(AT + sum(pauses))
            if sum(pauses) > 3600:
                self.set()

    watch.run(AnHour())
    (line,) = caplog.messages
    assert line.startswith("Cannot tell whether the autoscaler is at work") and "403 configmaps is forbidden" in line
    assert 60 <= len(server.requests) < 70
