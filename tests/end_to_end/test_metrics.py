"""The running scaler, scraped."""

import json
import time
from contextlib import suppress

import httpx2
import pytest

from tests.builders import BIG, files, node, pods
from tests.lab.programs import free_port
from tests.scaler.monitored import samples

pytestmark = pytest.mark.lab


def test_a_scrape_shows_a_move_and_the_autoscalers_status(light_lab):
    lab, port = light_lab(files(node("dear", BIG, pods(3)))), free_port()

    def get(path):
        return httpx2.get(f"http://127.0.0.1:{port}{path}", trust_env=False, verify=False)

    def shown(name):
        with suppress(httpx2.ConnectError):
            return samples(get("/metrics").text).get(f"eks_spot_{name}")

    lab.start_autoscaler()
    scaler = lab.start_scaler("--listen", f"127.0.0.1:{port}")
    lab.wait_for("the move to be counted", lambda: shown('moves_total{purpose="saving",result="done"}') == 1)
    lab.wait_for("the old node to go", lambda: shown('nodes{market="spot",pool="(other groups)"}') == 1)
    lab.wait_for("the autoscaler's first loop", lambda: shown("autoscaler_initializing") == 0)

    assert shown('evictions_total{cause="saving"}') == 3
    assert shown('cost_usd_per_hour{market="spot",pool="(other groups)"}') == pytest.approx(lab.cloud.cost())
    assert shown("move_savings_usd_per_hour_total") == pytest.approx(0.16 - lab.cloud.cost())
    assert 0 <= time.time() - shown("autoscaler_status_timestamp_seconds") < 300
    assert (shown("leader"), get("/healthz").status_code) == (1, 200)
    lines = [json.loads(line) for line in (lab.processes.folder / f"{scaler.name}.log").read_text().splitlines()]
    assert any(line["message"].startswith("Starting a move") for line in lines)
