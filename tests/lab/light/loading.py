"""Starts a control plane on a snapshot's objects, so that the controllers adopt them and replace nothing."""

from tests.lab.light.completion import CONTROLLERS, completed, identity, owner_identity, version_of
from tests.lab.light.machines import NODES
from tests.lab.workloads import ALL_PODS, is_daemon

_ORDER = ("Namespace", "", *reversed(CONTROLLERS), "Pod")
_KEPT_METADATA = ("name", "namespace", "labels", "annotations")


def start_loaded(plane, items, scoring):
    """Every object is new, every node becomes Ready and every pod that has a node starts."""
    plane.start_api_server()
    # A DaemonSet knows its own pods by a hash that a snapshot need not have, so it makes them anew.
    objects = completed([item for item in items if not (item["kind"] == "Pod" and is_daemon(item))])
    uids = {}
    for item in sorted([*objects, *_implied(objects)], key=_rank):
        path = f"{plane.collection_of(item)}/{item['metadata']['name']}"
        existing = identity(item) in uids or (
            item["kind"] in ("Namespace", "Service", "PriorityClass") and plane.get(path)
        )
        if not existing:
            uids[identity(item)] = plane.add(_to_create(item, uids))["metadata"]["uid"]
    plane.start_kubelets()
    plane.wait_for("the pods to start", lambda: not _starting(plane), 300)
    plane.start_controllers(scoring)
    plane.wait_for("the controllers to catch up", lambda: _caught_up(plane), 300)


def _implied(objects):
    for item in objects:
        if namespace := item["metadata"].get("namespace"):
            yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
        if item["kind"] == "Pod":
            account = {"namespace": namespace, "name": item["spec"].get("serviceAccountName", "default")}
            yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}


def _rank(item):
    return _ORDER.index(item["kind"] if item["kind"] in _ORDER else "")


def _to_create(item, uids):
    metadata = {key: value for key, value in item["metadata"].items() if key in _KEPT_METADATA}
    # An owner of a kind that the API server lacks is never found missing, so its pods stay.
    metadata["ownerReferences"] = [
        {**each, "apiVersion": version_of(each), "uid": uids.get(owner_identity(item, each), each["name"])}
        for each in item["metadata"].get("ownerReferences", [])
    ]
    return {**item, "metadata": metadata}


def _starting(plane):
    return plane.items(ALL_PODS, fieldSelector="status.phase=Pending,spec.nodeName!=", limit=1)


def _caught_up(plane):
    taints = (taint["key"] for node in plane.items(NODES) for taint in node["spec"].get("taints", []))
    daemons = [each["status"] for each in plane.items("/apis/apps/v1/daemonsets")]
    counted = ["apps/v1/deployments", "apps/v1/replicasets", "apps/v1/daemonsets", "policy/v1/poddisruptionbudgets"]
    return (
        "node.kubernetes.io/not-ready" not in taints
        and all("observedGeneration" in each["status"] for kind in counted for each in plane.items(f"/apis/{kind}"))
        and all(each["numberReady"] == each["desiredNumberScheduled"] for each in daemons)
        and not _starting(plane)
    )
