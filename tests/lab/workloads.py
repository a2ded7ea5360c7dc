"""Workloads to put on the lab's cluster, and a record of how they fare."""

import json
import threading
from collections import defaultdict
from contextlib import suppress

import httpx2

DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
PODS = "/api/v1/namespaces/default/pods"
ALL_PODS = "/api/v1/pods"


def workload(name, cpu, memory, replicas=None, start_time="1s", **pod_spec):
    """A Deployment or, with no replicas, a DaemonSet."""
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": cpu, "memory": memory}}}
    template = {
        "metadata": {"labels": {"app": name}, "annotations": {"lab/start-time": start_time}},
        "spec": {"containers": [container], **pod_spec},
    }
    counted = {} if replicas is None else {"replicas": replicas}
    return {
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template, **counted},
    }


def job(name, cpu, count):
    template = workload(name, cpu, "256Mi", restartPolicy="Never")["spec"]["template"]
    return {"metadata": {"name": name}, "spec": {"parallelism": count, "completions": count, "template": template}}


def is_ready(item):
    conditions = item.get("status", {}).get("conditions", [])
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready and "deletionTimestamp" not in item["metadata"]


def controller_of(item):
    return next((each for each in item["metadata"].get("ownerReferences", []) if each.get("controller")), {})


def is_daemon(pod):
    return controller_of(pod).get("kind") == "DaemonSet"


class Availability:
    """From every change to a pod, the fewest ready pods that each workload has had since this was made.

    Workloads outside the default namespace go by "namespace/name". DaemonSets are left out.
    """

    def __init__(self, plane, pods=PODS):
        listing = plane.get(pods)
        self._plane, self._path, self._version = plane, pods, listing["metadata"]["resourceVersion"]
        self._workloads, self._ready, self._evicted = {}, defaultdict(set), set()
        for pod in listing["items"]:
            self._count(pod, is_ready(pod))
        self._fewest = {name: len(ready) for name, ready in self._ready.items() if ready}
        self._stopping, self._failure = threading.Event(), None
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self._thread.join()

    def finish(self):
        """The fewest for each workload, and the number of evictions."""
        self.stop()
        assert self._failure is None, self._failure
        return self._fewest, len(self._evicted)

    def _follow(self):
        while not self._stopping.wait(0.1) and not self._failure:
            params = {"watch": "true", "resourceVersion": self._version, "timeoutSeconds": "3"}
            with suppress(httpx2.TransportError), self._plane.api.stream("GET", self._path, params=params) as reply:
                if reply.status_code == 410:
                    self._failure = reply.read()
                # An API server that is starting refuses for a moment.
                for line in reply.iter_lines() if reply.is_success else ():
                    self._note(json.loads(line))

    def _note(self, event):
        if event["type"] == "ERROR":
            self._failure = event
            return
        pod = event["object"]
        self._version = pod["metadata"]["resourceVersion"]
        self._count(pod, event["type"] != "DELETED" and is_ready(pod))
        reasons = [each.get("reason") for each in pod["status"].get("conditions", [])]
        if "EvictionByEvictionAPI" in reasons and not is_daemon(pod):
            self._evicted.add(pod["metadata"]["uid"])
        self._fewest = {name: min(fewest, len(self._ready[name])) for name, fewest in self._fewest.items()}

    def _count(self, pod, ready):
        if not is_daemon(pod):
            uid = pod["metadata"]["uid"]
            # As first seen, since a pod that is released loses its owner and goes on serving.
            pods = self._ready[self._workloads.setdefault(uid, _workload_of(pod))]
            (pods.add if ready else pods.discard)(uid)


def _workload_of(pod):
    metadata = pod["metadata"]
    labels = metadata.get("labels", {})
    name = controller_of(pod).get("name") or labels.get("app") or metadata["name"]
    if "pod-template-hash" in labels:
        name = name.removesuffix(f"-{labels['pod-template-hash']}")
    return name if metadata["namespace"] == "default" else f"{metadata['namespace']}/{name}"
