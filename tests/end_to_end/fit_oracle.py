"""Asks the real kube-scheduler which nodes would take each probe pod.

It tells an extender which nodes have passed all its filters. Ours notes them and turns them all down, so no probe is
bound or changes another's verdict. The scheduler starts last, and fills its caches before it tries a pod. No kubelet or
controller runs, so the objects stay as they were made.
"""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.programs import installed, wait_for


def build(plane, neighbourhoods):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: _build(plane, each), neighbourhoods))


def feasible_nodes(plane, processes, probes):
    """By the probe's name."""
    with _extender() as (url, passed):
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 1000, "burst": 1000},
            "percentageOfNodesToScore": 100,
            "podInitialBackoffSeconds": 3600,
            "podMaxBackoffSeconds": 3600,
            "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            "extenders": [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "60s"}],
        }
        (path := processes.folder / "asked-scheduler.json").write_text(json.dumps(config))
        flags = [f"--config={path}", "--leader-elect=false", "--secure-port=0"]
        processes.start("scheduler", [installed("kube-scheduler"), *flags])
        for probe in probes:
            path = f"{plane.collection_of(probe)}/{probe['metadata']['name']}"
            (condition,) = wait_for("a verdict", lambda path=path: plane.get(path)["status"].get("conditions"))
            assert condition["reason"] == "Unschedulable", condition
    return {name: passed.get(name, set()) for name in (probe["metadata"]["name"] for probe in probes)}


def _build(plane, neighbourhood):
    for each in neighbourhood.objects:
        plane.add(each)
        name = each["metadata"]["name"]
        path = f"{plane.collection_of(each)}/{name}"
        if each["kind"] == "Node":
            plane.patch(path, {"spec": each["spec"]})  # lifts the not-ready taint that admission adds
        if name in neighbourhood.statuses:
            plane.patch(f"{path}/status", {"status": neighbourhood.statuses[name]})
        if name in neighbourhood.relabelled:
            plane.patch(path, {"metadata": {"labels": neighbourhood.relabelled[name]}})
        if name in neighbourhood.deleted:
            plane.delete(path)


@contextmanager
def _extender():
    passed = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            passed[asked["Pod"]["metadata"]["name"]] = set(asked["NodeNames"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", passed
        finally:
            server.shutdown()
