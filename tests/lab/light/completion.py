"""What the API server demands, and a snapshot from `tests/builders.py` leaves out. A full object is left as it is."""

from copy import deepcopy

from eks_spot.model import keys
from tests.lab.workloads import controller_of

_GROUPS = {
    "apps/v1": "Deployment ReplicaSet StatefulSet DaemonSet",
    "batch/v1": "Job",
    "policy/v1": "PodDisruptionBudget",
    "scheduling.k8s.io/v1": "PriorityClass",
    "storage.k8s.io/v1": "StorageClass CSINode CSIDriver VolumeAttachment",
}
_VERSIONS = {kind: version for version, kinds in _GROUPS.items() for kind in kinds.split()}
_HASH = "pod-template-hash"
CONTROLLERS = ("ReplicaSet", "StatefulSet", "ReplicationController", "DaemonSet", "Job", "Deployment")
"""Each comes before any that may own it."""


def identity(item):
    return item["kind"], item["metadata"].get("namespace", ""), item["metadata"]["name"]


def owner_identity(item, reference):
    return reference.get("kind"), item["metadata"].get("namespace", ""), reference.get("name")


def version_of(item):
    return item.get("apiVersion") or _VERSIONS.get(item["kind"], "v1")


def completed(items):
    """A controller with no template takes that of its first pod. An owner that is only named is made up."""
    objects = {identity(item): deepcopy(item) for item in items}
    for kind in CONTROLLERS:
        owned = {key: [] for key in objects if key[0] == kind}
        for item in objects.values():
            if (key := owner_identity(item, controller_of(item)))[0] == kind:
                owned.setdefault(key, []).append(item)
        for key, children in owned.items():
            made_up = {"kind": kind, "metadata": {"namespace": key[1], "name": key[2]}}
            _complete_controller(objects.setdefault(key, made_up), children)
    for item in objects.values():
        item["apiVersion"] = version_of(item)
        if item["kind"] == "Pod":
            _complete_pod(item["spec"])
        elif item["kind"] == "Node":
            labels = {keys.HOSTNAME_LABEL: item["metadata"]["name"], keys.OS_LABEL: "linux"}
            item["metadata"]["labels"] = labels | item["metadata"].get("labels", {})
            item["status"].setdefault("capacity", item["status"]["allocatable"])
        elif item["kind"] == "PodDisruptionBudget" and not item["spec"].keys() & {"minAvailable", "maxUnavailable"}:
            item["spec"]["maxUnavailable"] = item["status"]["disruptionsAllowed"]
    return list(objects.values())


def _complete_controller(item, children):
    kind, spec = item["kind"], item.setdefault("spec", {})
    if not spec.get("template", {}).get("spec", {}).get("containers"):
        spec["template"] = _template_of(children[0], kind) if children else {"spec": {"containers": [{}]}}
    _complete_pod(spec["template"]["spec"])
    labels = spec["template"].setdefault("metadata", {}).setdefault("labels", {"app": item["metadata"]["name"]})
    item["metadata"].setdefault("labels", labels)
    spec.setdefault("selector", labels if kind == "ReplicationController" else {"matchLabels": labels})
    if kind == "Job":
        spec["manualSelector"] = True
        spec.setdefault("parallelism", len(children))
        spec["template"]["spec"].setdefault("restartPolicy", "Never")
    elif kind == "StatefulSet" and children and "updateStrategy" not in spec:
        # It would replace pods that lack its revision's hash, or that are not numbered from zero.
        spec["updateStrategy"] = {"type": "OnDelete"}
        spec["ordinals"] = {"start": min(int(child["metadata"]["name"].rpartition("-")[2]) for child in children)}
    elif kind == "Deployment":
        spec.setdefault("replicas", sum(child["spec"].get("replicas", 1) for child in children))


def _template_of(child, kind):
    source = deepcopy(child["spec"]["template"] if kind == "Deployment" else child)
    source["spec"].pop("nodeName", None)
    metadata = {key: value for key, value in source["metadata"].items() if key in ("labels", "annotations")}
    if kind == "Deployment":
        metadata["labels"].pop(_HASH, None)
    return {"metadata": metadata, "spec": source["spec"]}


def _complete_pod(spec):
    for number, container in enumerate([*spec["containers"], *spec.get("initContainers", [])]):
        container.setdefault("name", f"container-{number}")
        container.setdefault("image", "app")
        resources = container.get("resources", {})
        if extended := {name: amount for name, amount in resources.get("requests", {}).items() if "/" in name}:
            resources["limits"] = extended | resources.get("limits", {})
