"""How a Pulumi plugin is served: it prints its port, and ends on SIGINT."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import grpc

ANY_SIZE = [("grpc.max_receive_message_length", -1)]


def lead_process_group():
    """Children that ignore SIGINT, as the Terraform provider does, would otherwise outlive each run."""
    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, lambda *_: os.killpg(os.getpid(), signal.SIGKILL))


def serve(add_service, servicer):
    server = grpc.server(ThreadPoolExecutor(64), options=ANY_SIZE)
    add_service(servicer, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    parent = os.getppid()
    while server.wait_for_termination(timeout=1):
        if os.getppid() != parent:  # the engine was killed
            os.killpg(os.getpid(), signal.SIGKILL)
