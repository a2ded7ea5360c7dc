"""More objects for tests/builders.py's clusters: Deployments, Services, volumes, and rules between pods."""

from tests.builders import controller, pod

HASH = "pod-template-hash"
HOST, ZONE_KEY = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def deployed_pod(app="api", *args, **kwargs):
    item = pod(app, *args, **kwargs)
    item["metadata"]["labels"][HASH] = "7d9f8"
    return item


def deployment(app="api", replicas=1, min_ready_seconds=0, status=(), **spec):
    """With its ReplicaSet."""
    return [
        controller("ReplicaSet", app, parent=app, replicas=replicas, minReadySeconds=min_ready_seconds),
        controller("Deployment", app, replicas=replicas, status=status, **spec),
    ]


def in_shop(kind, name, annotations=(), **body):
    return {"kind": kind, "metadata": {"namespace": "shop", "name": name, "annotations": dict(annotations)}, **body}


def budget_of(labels, spec, allowed=0, healthy=1, desired=1):
    status = {"disruptionsAllowed": allowed, "currentHealthy": healthy, "desiredHealthy": desired}
    return in_shop("PodDisruptionBudget", "limit", spec={"selector": {"matchLabels": labels}, **spec}, status=status)


def mounting(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def volume(claim, zone="us-east-1a", mode="ReadWriteOnce", attached_to=None):
    term = {"matchExpressions": [{"key": ZONE_KEY, "operator": "In", "values": [zone]}]}
    spec = {"csi": {"driver": "ebs.csi.aws.com"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    attachment = {"attacher": "ebs.csi.aws.com", "nodeName": attached_to, "source": {"persistentVolumeName": claim}}
    return [
        in_shop("PersistentVolumeClaim", claim, spec={"volumeName": claim, "accessModes": [mode]}),
        in_shop("PersistentVolume", claim, spec=spec),
        *([in_shop("VolumeAttachment", claim, spec=attachment)] if attached_to else []),
    ]


def _term(app, key):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def near(app, key=ZONE_KEY):
    return {"affinity": {"podAffinity": {_REQUIRED: [_term(app, key)]}}}


def apart_from(app, key=HOST):
    return {"affinity": {"podAntiAffinity": {_REQUIRED: [_term(app, key)]}}}


def rather_apart_from(app, key=HOST):
    terms = [{"weight": 100, "podAffinityTerm": _term(app, key)}]
    return {"affinity": {"podAntiAffinity": {_REQUIRED.replace("required", "preferred"): terms}}}


def spread(app, key=HOST, when="DoNotSchedule", **fields):
    return {"topologySpreadConstraints": [{**_term(app, key), "maxSkew": 1, "whenUnsatisfiable": when, **fields}]}
