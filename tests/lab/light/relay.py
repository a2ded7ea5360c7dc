"""Stands between a scaler and the API server, as a load balancer does, and breaks its watches on request."""

import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


class Relay:
    def __init__(self, plane):
        self.withholding = False
        """While true, what the open watches report is lost."""
        self._watches, self._lock = set(), threading.Lock()
        self._upstream = plane.client(timeout=None)
        relay = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def forward(self):
                self.close_connection = True
                with suppress(httpx2.TransportError, OSError):
                    relay._forward(self)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.request_queue_size = 128  # every watch comes back at once
        self._server.server_bind()
        self._server.server_activate()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def drop_watches(self):
        self._end_watches(b"")

    def expire_watches(self):
        """As the API server does, with an error in a stream that began well."""
        status = {"kind": "Status", "status": "Failure", "message": "too old", "reason": "Expired", "code": 410}
        event = json.dumps({"type": "ERROR", "object": status})
        self._end_watches(_chunk(f"{event}\n".encode()) + _chunk(b""))

    def _end_watches(self, last_words):
        with self._lock:
            for connection in self._watches:
                with suppress(OSError):
                    connection.sendall(last_words)
                    connection.shutdown(socket.SHUT_RDWR)
            self._watches.clear()
            self.withholding = False

    def _forward(self, request):
        url, connection = httpx2.URL(request.path), request.connection
        watching = url.params.get("watch") == "true"
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        headers = {key: request.headers[key] for key in ("Authorization", "Content-Type") if key in request.headers}
        with self._upstream.stream(request.command, url, content=body, headers=headers) as reply:
            request.send_response(reply.status_code)
            request.send_header("Transfer-Encoding", "chunked")
            request.send_header("Connection", "close")
            request.end_headers()
            with self._lock:
                if watching:
                    self._watches.add(connection)
            for chunk in reply.iter_bytes():
                with self._lock:
                    if not (watching and self.withholding):
                        connection.sendall(_chunk(chunk))
            connection.sendall(_chunk(b""))


def _chunk(content):
    return b"%x\r\n%s\r\n" % (len(content), content)
