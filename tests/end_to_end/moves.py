"""What the tests of moves share: Deployments for a snapshot, and ways to see what the scaler did to them."""

import json
import threading
from contextlib import suppress

import httpx2

from eks_spot.model import keys
from tests.builders import controller, node, pod
from tests.lab.workloads import controller_of

PODS = "/api/v1/namespaces/shop/pods"
DEPLOYMENTS = "/apis/apps/v1/namespaces/shop/deployments"
BUDGETS = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets"
START_TIME = "lab/start-time"
HASH = "5d9f8c7b6"
_HAS_IP = {"lab/has-ip": "true"}


class App:
    """A Deployment whose present pods start at once, and whose later ones take `start_time`."""

    def __init__(self, name, replicas=1, cpu="500m", start_time="1s", strategy="RollingUpdate", **pod_spec):
        labels = {"app": name, keys.TEMPLATE_HASH_LABEL: HASH}
        self.pods = [pod(name, cpu, **pod_spec) for _ in range(replicas)]
        for each in self.pods:
            each["metadata"] |= {"labels": labels, "annotations": _HAS_IP}
        template = {
            "metadata": {"labels": labels, "annotations": {START_TIME: start_time, **_HAS_IP}},
            "spec": self.pods[0]["spec"],
        }
        self.objects = [
            controller("ReplicaSet", name, parent=name, replicas=replicas, template=template),
            controller("Deployment", name, strategy={"type": strategy}),
        ]


def staying(name, of, cpu="100m", memory="256Mi", others=()):
    """A node that a pod with no controller keeps."""
    return node(name, of, [pod(f"on-{name}", cpu, memory, owner=None), *others])


def in_shop(kind, name, **spec):
    return {"kind": kind, "metadata": {"namespace": "shop", "name": name}, "spec": spec}


def budget(app, **limit):
    return in_shop("PodDisruptionBudget", f"{app}-budget", selector={"matchLabels": {"app": app}}, **limit)


def name_of(item):
    return item["metadata"]["name"]


def is_released(item):
    return keys.RELEASED in item["metadata"].get("annotations", {})


def is_owned(item):
    return bool(controller_of(item)) and keys.TEMPLATE_HASH_LABEL in item["metadata"]["labels"]


def was_evicted(item):
    return any(each.get("reason") == "EvictionByEvictionAPI" for each in item["status"].get("conditions", []))


def marked_nodes(lab):
    """Those with any trace of the scaler."""
    return sorted(
        name
        for name, each in lab.nodes().items()
        if each["spec"].get("unschedulable")
        or each["spec"].get("taints")
        or each["metadata"].get("annotations", {}).keys() & {keys.MARKS, keys.SCALE_DOWN_DISABLED}
    )


def events_on(lab, item, reason):
    """Their messages, as `kubectl describe` finds them. It takes a node's name for its uid."""
    namespace = item["metadata"].get("namespace", "")
    subject = {"name": name_of(item), "namespace": namespace}
    subject |= {"uid": item["metadata"]["uid"]} if namespace else {"uid": name_of(item), "kind": "Node"}
    fields = ",".join(f"involvedObject.{key}={value}" for key, value in subject.items())
    path = f"/api/v1/namespaces/{namespace}/events" if namespace else "/api/v1/events"
    return [each["message"] for each in lab.plane.items(path, fieldSelector=fields) if each["reason"] == reason]


def version(item):
    """The lab has one etcd, so these put changes to objects of any kind in order."""
    return int(item["metadata"]["resourceVersion"])


class History:
    """Every version of a collection's objects, so that a state which lasts only a moment is not missed."""

    def __init__(self, lab, path):
        listing = lab.plane.get(path)
        self._lab, self._path, self._version = lab, path, version(listing)
        self._changes = [("ADDED", item) for item in listing["items"]]
        # It ends with the API server.
        threading.Thread(target=self._follow, daemon=True).start()

    def states(self):
        """The objects by name, at first and after each change up to now."""
        listing = self._lab.plane.get(self._path)
        now = {name_of(item): version(item) for item in listing["items"]}

        def caught_up():
            states = self._states(version(listing))
            return {name: version(item) for name, item in states[-1].items()} == now and states

        return self._lab.wait_for(f"the history of {self._path}", caught_up)

    def of(self, name):
        """Its versions up to now, the one that it was deleted with included."""
        self.states()
        return [item for _, item in list(self._changes) if name_of(item) == name]

    def _states(self, until):
        states = [{}]
        for kind, item in list(self._changes):
            if version(item) <= until:
                others = {name: each for name, each in states[-1].items() if name != name_of(item)}
                state = others if kind == "DELETED" else {**others, name_of(item): item}
                states = [state] if version(item) <= self._version else [*states, state]
        return states

    def _follow(self):
        params = {"watch": "true", "resourceVersion": self._version}
        opening = self._lab.plane.api.stream("GET", self._path, params=params, timeout=None)
        with suppress(httpx2.TransportError), opening as reply:
            for event in map(json.loads, reply.iter_lines()):
                self._changes.append((event["type"], event["object"]))
