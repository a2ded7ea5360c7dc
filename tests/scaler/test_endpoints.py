import socket
import time

import httpx2
import pytest

from eks_spot.model.errors import BadInput
from tests.lab.programs import free_port
from tests.scaler.monitored import StatusServer, calm_cluster, leader, running, tick


def get(address, path):
    with httpx2.Client(trust_env=False, verify=False, timeout=30) as client:
        return client.get(f"http://{address}{path}")


def test_liveness_follows_the_main_loop_and_nothing_else(monkeypatch):
    server, address, real_clock = StatusServer(forbidden=True), f"127.0.0.1:{free_port()}", time.monotonic

    def after(seconds):
        monkeypatch.setattr(time, "monotonic", lambda: real_clock() + seconds)
        return get(address, "/healthz")

    with running(leader(server, address), server) as monitor:
        # It has never ticked, and Kubernetes refuses it.
        for seconds, leading in [(120, True), (240, True), (360, False)]:
            assert after(seconds).status_code == 200
            monitor.beat(leading=leading)
        stuck = after(600)
        assert (stuck.status_code, stuck.text[:28]) == (503, "The main loop has not turned")
        monitor.beat(leading=False)
        assert after(600).status_code == 200


def test_it_serves_metrics_beside_a_silent_client_and_frees_its_port():
    server, port = StatusServer(), free_port()
    with running(leader(server, f"localhost:{port}"), server) as monitor, socket.create_connection(("127.0.0.1", port)):
        tick(monitor, calm_cluster())
        assert 'eks_spot_nodes{market="spot",pool="general"} 2.0' in get(f"127.0.0.1:{port}", "/metrics").text
        assert get(f"127.0.0.1:{port}", "/").status_code == 404
    socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.parametrize("host", ["[::1]", "::1"])
def test_an_ipv6_host_needs_no_brackets(host):
    try:
        with socket.create_server(("::1", 0), family=socket.AF_INET6) as probe:
            port = probe.getsockname()[1]
    except OSError:
        pytest.skip("this machine has no IPv6")
    with running(leader(server := StatusServer(), f"{host}:{port}"), server):
        assert get(f"[::1]:{port}", "/healthz").text == "ok\n"


@pytest.mark.parametrize("listen", ["", "8086", "127.0.0.1", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65536", "[::1]"])
def test_a_bad_address_is_refused_with_an_example(listen):
    with pytest.raises(BadInput, match=r"--listen is .*such as 127\.0\.0\.1:8086"):
        leader(listen=listen)


def test_a_taken_port_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(BadInput, match=r"in use.*a free port"):
        leader(listen=f"127.0.0.1:{taken.getsockname()[1]}")
