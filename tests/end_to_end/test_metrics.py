"""The running scaler, scraped and asked for its status."""

import json
import time
from contextlib import suppress

import httpx2
import pytest

from tests.builders import BIG, files, node, pods
from tests.command import eks_spot, eks_spot_json
from tests.lab.light.cloud import SCALER
from tests.lab.programs import free_port
from tests.scaler.monitored import samples

pytestmark = pytest.mark.lab


def test_a_scrape_and_the_status_show_a_move(light_lab, monkeypatch):
    lab, port = light_lab(files(node("dear", BIG, pods(3)))), free_port()

    def get(path):
        return httpx2.get(f"http://127.0.0.1:{port}{path}", trust_env=False, verify=False)

    def shown(name):
        with suppress(httpx2.ConnectError):
            return samples(get("/metrics").text).get(f"eks_spot_{name}")

    for name, value in lab.environment(SCALER, lab.plane.kubeconfig).items():
        monkeypatch.setenv(name, value)
    status = ("status", "--cluster", lab.snapshot.cluster, "--prices", lab.plane.kubeconfig.with_name("prices.csv"))
    before = eks_spot_json(*status)
    assert (before["scaler"]["state"], before["saved"], before["total"]["cost"]) == ("absent", None, 0.16)

    lab.start_autoscaler()
    scaler = lab.start_scaler("--listen", f"127.0.0.1:{port}")
    (move,) = lab.wait_for("a move in the status", lambda: lab.move() and eks_spot_json(*status)["moves"])
    assert (move["purpose"], move["remove"], move["launch"][0]["group"]) == ("saving", ["dear"], "small")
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

    after = eks_spot_json(*status)
    assert (after["scaler"]["state"], after["scaler"]["mode"], after["moves"]) == ("alive", "on", [])
    assert after["total"]["cost"] == pytest.approx(lab.cloud.cost())
    assert (after["saved"]["moves"], after["saved"]["moves_usd_per_hour"]) == (
        1,
        pytest.approx(0.16 - lab.cloud.cost()),
    )
    assert after["saved"]["overlap_usd"] > 0

    eks_spot("pause", "--reason", "a sale")
    scaler.process.terminate()
    scaler.process.wait(30)
    stopped = eks_spot_json(*status)
    assert (stopped["scaler"]["state"], stopped["pause_reason"], stopped["saved"]["moves"]) == ("stopped", "a sale", 1)
