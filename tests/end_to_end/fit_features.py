"""The features that bear on fit, each as the parts of the objects that express it.

A feature decides a verdict if the model answers otherwise once those parts are hidden from it.
"""

from tests.end_to_end.fit_cases import CORDON, DEVICE, GPU, HUGE_PAGES, OLDER_ZONE, REQUIRED, ZONE

_SPREADS = "topologySpreadConstraints"


def _at(*ends, within="", where=lambda _: True):
    """Parts whose path ends in one of these. A path starts with the object's kind, and holds list indices too."""
    ends = [end if isinstance(end, tuple) else (end,) for end in ends]
    return lambda path, part: (
        any(path[-len(end) :] == end for end in ends) and (not within or within in path) and where(part)
    )


def _item(within, **fields):
    return lambda path, part: isinstance(part, dict) and within in path and fields.items() <= part.items()


def _named(prefix):
    return lambda _, part: isinstance(part, dict) and part.get("name", "").startswith(prefix)


def _either(*features):
    return lambda path, part: any(feature(path, part) for feature in features)


def _own_label(field, within):
    """The API server also writes it into the selector."""
    operator = "In" if field == "matchLabelKeys" else "NotIn"
    return _either(_at(field, within=within), _item(within, key="track", operator=operator))


def _of_pods(feature, *, bound):
    return lambda path, part: path[0] == ("Pod" if bound else "Probe") and feature(path, part)


def _asked(resource):
    return _at(("requests", resource), ("limits", resource))


FEATURES = {
    "cpu": _asked("cpu"),
    "memory": _asked("memory"),
    "init containers": _named("init-"),
    "native sidecars": _at("restartPolicy", within="initContainers"),
    "overhead": _at("overhead"),
    "pod-level requests": _at(("spec", "resources")),
    "resized containers": _at("containerStatuses"),
    "resized sidecars": _at("initContainerStatuses"),
    "limits with no request": _named("limited-"),
    "finished pods": _at("phase", where=lambda phase: phase in ("Succeeded", "Failed")),
    "pod slots": _at(("allocatable", "pods")),
    "ephemeral storage": _asked("ephemeral-storage"),
    "GPUs": _asked(GPU),
    "extended resources": _asked(DEVICE),
    "huge pages": _asked(HUGE_PAGES),
    "node selectors": _at("nodeSelector"),
    **{
        f"node affinity: {operator}": _item("affinity", operator=operator, key=key)
        for key, operators in (("disk", ["In", "NotIn", "Exists", "DoesNotExist"]), ("cores", ["Gt", "Lt"]))
        for operator in operators
    },
    "node affinity: matchFields": _at("matchFields"),
    "node affinity: several terms": _at(("nodeSelectorTerms", 1)),
    "taints": _either(_item("taints", key="dedicated"), _item("taints", key="special")),
    "tolerations": _at("tolerations"),
    "tolerations: effect": _at("effect", within="tolerations"),
    "cordons": _either(_at("unschedulable"), _item("taints", **CORDON)),
    "affinity": _at("podAffinity"),
    "affinity: several terms": _at(("podAffinity", REQUIRED, 1)),
    "affinity: first pod": _of_pods(_at(("metadata", "labels")), bound=False),
    "anti-affinity: the pod's": _of_pods(_at("podAntiAffinity"), bound=False),
    "anti-affinity: its neighbours'": _of_pods(_at("podAntiAffinity"), bound=True),
    "anti-affinity: several terms": _at(("podAntiAffinity", REQUIRED, 1)),
    **{
        f"{rule}: {field}": hide(field, within=within)
        for rule, within in (("affinity", "podAffinity"), ("anti-affinity", "podAntiAffinity"))
        for hide, fields in (
            (_at, ["namespaces", "namespaceSelector"]),
            (_own_label, ["matchLabelKeys", "mismatchLabelKeys"]),
        )
        for field in fields
    },
    "terminating pods: counted by affinity": lambda path, part: path == ("Pod",) and _is_terminating(part),
    "terminating pods: not counted by spread": _at("deletionTimestamp"),
    "spread": _at(_SPREADS),
    **{
        f"spread: {field}": _at(field)
        for field in ("maxSkew", "minDomains", "nodeAffinityPolicy", "nodeTaintsPolicy", "whenUnsatisfiable")
    },
    "spread: matchLabelKeys": _own_label("matchLabelKeys", _SPREADS),
    "spread: several constraints": _at((_SPREADS, 1)),
    "spread: missing labels": _at(_SPREADS),
    "spread: empty selector": _at(_SPREADS, where=lambda rules: any(each.get("labelSelector") == {} for each in rules)),
    "host ports": _at("ports"),
    "host ports: protocol": _at("protocol"),
    "host ports: hostIP": _at("hostIP"),
    "host ports: hostNetwork": _named("host-networked"),
    "host ports: sidecars": _named("listening-sidecar"),
    "volumes: node affinity": _at(("PersistentVolume", "spec", "nodeAffinity")),
    "volumes: zone labels": _at(ZONE, OLDER_ZONE, within="PersistentVolume"),
    "volumes: in-tree EBS": _at("awsElasticBlockStore"),
    "volumes: attachment limits": _at("CSINode"),
    "volumes: lingering attachments": _at("VolumeAttachment"),
    "volumes: ReadWriteOncePod": _at("accessModes", where=lambda modes: modes == ["ReadWriteOncePod"]),
}


def without(feature, objects):
    hidden = FEATURES[feature]
    left = [_pruned(hidden, path, each) for each in objects if not hidden(path := (_role(each),), each)]
    # To leave these out would be the strictest value, and not the mildest.
    for each in left:
        if each["kind"] == "Node":
            each["status"]["allocatable"].setdefault("pods", "110")
        elif each["kind"] == "PersistentVolumeClaim":
            each["spec"].setdefault("accessModes", ["ReadWriteMany"])
    return left


def applies(feature, probe, node, fits):
    """For the features that are situations, and so have no parts of their own."""
    spec = probe["spec"]
    match feature:
        case "affinity: first pod":
            return fits and spec["affinity"].keys() == {"podAffinity"} and _SPREADS not in spec
        case "spread: missing labels":
            return any(each["topologyKey"] not in node["metadata"]["labels"] for each in spec.get(_SPREADS, []))
    return True


def _role(item):
    return "Probe" if item["kind"] == "Pod" and "nodeName" not in item["spec"] else item["kind"]


def _is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def _pruned(feature, path, part):
    if not isinstance(part, dict | list):
        return part
    children = part.items() if isinstance(part, dict) else enumerate(part)
    kept = {key: _pruned(feature, (*path, key), each) for key, each in children if not feature((*path, key), each)}
    return kept if isinstance(part, dict) else list(kept.values())
