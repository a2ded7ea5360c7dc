"""Workloads to put on the lab's cluster, and a record of how they fare."""

import json
import threading
from collections import Counter
from contextlib import suppress

import httpx2

DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
PODS = "/api/v1/namespaces/default/pods"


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


class Availability:
    """From every change to a pod, the fewest ready pods that each app has had since this was made."""

    def __init__(self, plane):
        listing = plane.get(PODS)
        self._plane, self._version = plane, listing["metadata"]["resourceVersion"]
        self._pods = {pod["metadata"]["uid"]: pod for pod in listing["items"]}
        self._fewest, self._evicted = dict(self._ready()), set()
        self._stopping, self._failure = threading.Event(), None
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def finish(self):
        """The fewest for each app, and the number of evictions."""
        self._stopping.set()
        self._thread.join()
        assert self._failure is None, self._failure
        return self._fewest, len(self._evicted)

    def _ready(self):
        return Counter(pod["metadata"]["labels"]["app"] for pod in self._pods.values() if is_ready(pod))

    def _follow(self):
        while not self._stopping.is_set() and not self._failure:
            params = {"watch": "true", "resourceVersion": self._version, "timeoutSeconds": "3"}
            with suppress(httpx2.TransportError), self._plane.api.stream("GET", PODS, params=params) as reply:
                for line in reply.iter_lines():
                    self._note(json.loads(line))

    def _note(self, event):
        if event["type"] == "ERROR":
            self._failure = event
            return
        pod = event["object"]
        uid, self._version = pod["metadata"]["uid"], pod["metadata"]["resourceVersion"]
        self._pods[uid] = pod
        if event["type"] == "DELETED":
            del self._pods[uid]
        if any(each.get("reason") == "EvictionByEvictionAPI" for each in pod["status"].get("conditions", [])):
            self._evicted.add(uid)
        ready = self._ready()
        self._fewest = {app: min(fewest, ready[app]) for app, fewest in self._fewest.items()}
