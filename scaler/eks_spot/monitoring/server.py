"""/healthz and /metrics."""

import logging
import socket
import sys
from collections.abc import Callable
from http import HTTPStatus
from ipaddress import ip_address
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

from eks_spot.model.errors import BadInput

log = logging.getLogger(__name__)


class Server(ThreadingTCPServer):
    """Not an HTTPServer, which looks its own name up in DNS, and so starts slowly when the cluster's DNS is down."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, listen: str, registry: CollectorRegistry, ailment: Callable[[], str]) -> None:
        """`ailment` says why the process should be restarted, or nothing."""
        self.registry, self.ailment = registry, ailment
        self.address_family, host, port = _parsed(listen)
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise BadInput(
                f"--listen is {listen!r}, which cannot be used ({error.strerror}); "
                "give an address of this machine and a free port"
            ) from error

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is no news
            log.exception("Could not answer a request")


def _parsed(listen: str) -> tuple[socket.AddressFamily, str, int]:
    # Brackets are optional, so that "$(POD_IP):8086" serves in a cluster of either family.
    host, _, port = listen.rpartition(":")
    host = host[1:-1] if host.startswith("[") and host.endswith("]") else host
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
        if port.isdecimal() and 0 < int(port) < 2**16:
            return socket.AF_INET6 if address.version == 6 else socket.AF_INET, str(address), int(port)
    except ValueError:
        pass
    raise BadInput(f"--listen is {listen!r}; give an IP address and a port, such as 127.0.0.1:8086 or [::1]:8086")


class _Handler(MetricsHandler):
    server: Server
    timeout = 10  # or a client that says nothing would keep its thread for good

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                self.registry = self.server.registry
                super().do_GET()
            case "/healthz":
                ailment = self.server.ailment()
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE if ailment else HTTPStatus.OK, ailment or "ok")
            case _:
                self._answer(HTTPStatus.NOT_FOUND, "There are only /healthz and /metrics")

    def _answer(self, status: HTTPStatus, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())
