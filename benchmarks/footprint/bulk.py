"""Gives generated pods and nodes the bulk of real ones: about 5 kB and 7 kB of JSON, most of which the scaler skips."""

import hashlib
from typing import Any

from benchmarks.documents import Document
from tests.builders import LONG_AGO

_POD_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
_IMAGES_A_NODE = 20
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
]
_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{name}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for name in ("not-ready", "unreachable")
]


def filled_out(item: Document) -> Document:
    owners = [
        {**each, "apiVersion": "apps/v1", "uid": f"uid-{each['name']}", "blockOwnerDeletion": True}
        for each in item["metadata"].get("ownerReferences", [])
    ]
    item = {**item, "metadata": {**item["metadata"], "ownerReferences": owners}}
    if item["kind"] == "Pod":
        return _pod(item)
    if item["kind"] == "Node":
        return _node(item)
    if template := item["spec"].get("template"):
        item["spec"] = {**item["spec"], "template": _as_written(template)}
    return item


def node_conditions(heartbeat: str) -> list[Document]:
    times = {"lastHeartbeatTime": heartbeat, "lastTransitionTime": LONG_AGO}
    return [
        *({"type": name, "status": "False", "reason": f"KubeletHasNo{name}", **times} for name in _PRESSURES),
        {"type": "Ready", "status": "True", "reason": "KubeletReady", **times},
    ]


def _as_written(pod: Document) -> Document:
    """A pod or a template, with what its author would add. It differs from one workload to the next."""
    metadata, (container,) = pod["metadata"], pod["spec"]["containers"]
    app = metadata["labels"]["app"]
    labels = {"app.kubernetes.io/name": app, "app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": f"{app}-1.4.2"}
    annotations = {"checksum/config": _digest(app), "prometheus.io/scrape": "true"}
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    container = {
        **container,
        "image": f"registry.example.com/{app}:1.4.2",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": f"SETTING_{number}", "value": f"{app}-{number}"} for number in range(4)],
        "readinessProbe": probe,
        "livenessProbe": probe,
    }
    return {
        **pod,
        "metadata": {**metadata, "labels": labels | metadata["labels"], "annotations": annotations},
        "spec": {**pod["spec"], "containers": [container]},
    }


def _pod(pod: Document) -> Document:
    pod = _as_written(pod)
    metadata, spec = pod["metadata"], pod["spec"]
    (container,), digest = spec["containers"], _digest(metadata["name"])
    volume = f"kube-api-access-{digest[:5]}"
    mounts = [{"name": volume, "readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}]
    running = {
        "name": container["name"],
        "state": {"running": {"startedAt": LONG_AGO}},
        "ready": True,
        "started": True,
        "restartCount": 0,
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{_digest(container['image'])}",
        "containerID": f"containerd://{digest}",
    }
    status = {
        **pod["status"],
        "conditions": [{"type": name, "status": "True", "lastTransitionTime": LONG_AGO} for name in _POD_CONDITIONS],
        "hostIP": _address(spec["nodeName"]),
        "podIP": _address(metadata["name"]),
        "containerStatuses": [running],
        "qosClass": "Burstable",
    }
    managers = [
        _managed("kube-controller-manager", {"metadata": {"labels": metadata["labels"]}, "spec": spec}),
        _managed("kubelet", {"status": status}) | {"subresource": "status"},
    ]
    admitted = {
        "containers": [{**container, "volumeMounts": mounts}],
        "volumes": [{"name": volume, "projected": {"sources": _TOKEN_SOURCES}}],
        "tolerations": spec.get("tolerations") or _TOLERATIONS,
        "serviceAccountName": "default",
        "priority": 0,
    }
    return {**pod, "metadata": {**metadata, "managedFields": managers}, "spec": spec | admitted, "status": status}


def _node(node: Document) -> Document:
    name = node["metadata"]["name"]
    images = [f"registry.example.com/app-{number}" for number in range(_IMAGES_A_NODE)]
    status = {
        **node["status"],
        "capacity": node["status"]["allocatable"],
        "conditions": node_conditions(LONG_AGO),
        "addresses": [{"type": "InternalIP", "address": _address(name)}, {"type": "Hostname", "address": name}],
        "nodeInfo": {"machineID": _digest(name)[:32], "kubeletVersion": "v1.34.3", "osImage": "Amazon Linux 2023"},
        "images": [
            {"names": [f"{each}@sha256:{_digest(each)}", f"{each}:1.4.2"], "sizeBytes": 10**8} for each in images
        ],
    }
    managers = [_managed("kubelet", {"metadata": {"labels": node["metadata"]["labels"]}, "status": status})]
    return {**node, "metadata": {**node["metadata"], "managedFields": managers}, "status": status}


def _managed(manager: str, fields: Document) -> Document:
    kind = {"operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    return {"manager": manager, "time": LONG_AGO, **kind, "fieldsV1": _outline(fields)}


def _outline(value: Any) -> Document:
    if isinstance(value, dict):
        return {f"f:{key}": _outline(each) for key, each in value.items()}
    for key in ("name", "type"):
        if isinstance(value, list) and value and key in value[0]:
            return {f'k:{{"{key}":"{each[key]}"}}': _outline(each) for each in value}
    return {}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _address(name: str) -> str:
    return "10.{}.{}.{}".format(*bytes.fromhex(_digest(name)[:6]))
