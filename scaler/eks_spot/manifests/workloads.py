"""The Deployments: the autoscaler with its sidecar, and the scaler alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from eks_spot.manifests.objects import PRICE_CONFIG_MAP, PRICE_FOLDER, Manifest, labels_of, new_object
from eks_spot.model import keys

_ON_SYSTEM_NODES_TOO = [{"key": keys.SYSTEM_TAINT, "operator": "Exists"}]
SYSTEM_PLACEMENT: Manifest = {"nodeSelector": {keys.SYSTEM_LABEL: "true"}, "tolerations": _ON_SYSTEM_NODES_TOO}
# By what a node is not, since the on-demand nodes of a cluster that others built may have no label to say so.
_NOT_SPOT = [{"key": key, "operator": "NotIn", "values": list(values)} for key, values in keys.SPOT_LABELS.items()]
OFF_SPOT_PLACEMENT: Manifest = {
    "nodeSelector": {keys.OS_LABEL: "linux"},
    "affinity": {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": _NOT_SPOT}]}
        }
    },
    "tolerations": _ON_SYSTEM_NODES_TOO,
}

_LABELS = labels_of(keys.AUTOSCALER)
_CONFINED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "readOnlyRootFilesystem": True,
}


@dataclass(frozen=True, slots=True)
class Container:
    image: object
    args: object


@dataclass(frozen=True, slots=True)
class ScalerContainer(Container):
    mounts_prices: bool = False


def disruption_budget() -> Manifest:
    # A crashing scaler makes both pods unready, which must not stop AWS from rolling the system nodes.
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": _LABELS}, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    return new_object("policy/v1", "PodDisruptionBudget", keys.AUTOSCALER, keys.AUTOSCALER, spec=spec)


def deployment(region: object, autoscaler: Container, scaler: ScalerContainer | None, placement: Manifest) -> Manifest:
    container = {
        **_container(keys.AUTOSCALER, autoscaler, region),
        "command": ["/cluster-autoscaler"],
        "ports": [{"name": "metrics", "containerPort": 8085}],
        "livenessProbe": {"httpGet": {"path": "/health-check", "port": 8085}, "initialDelaySeconds": 30},
        "resources": {"requests": {"cpu": "100m", "memory": "600Mi"}},
    }
    # Soft, since a rollout puts a third pod on the two system nodes.
    spread = {
        "maxSkew": 1,
        "topologyKey": keys.HOSTNAME_LABEL,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": _LABELS},
        "matchLabelKeys": ["pod-template-hash"],
    }
    return _deployment(
        keys.AUTOSCALER,
        [container, *([_scaler_container(scaler, region)] if scaler else [])],
        {"topologySpreadConstraints": [spread], **_volumes(scaler), **placement},
        replicas=2,
        # A bad image leaves the old pods running. With no readiness probe, a crash takes a moment to show.
        strategy={"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        minReadySeconds=15,
    )


def scaler_deployment(region: object, scaler: ScalerContainer, placement: Manifest) -> Manifest:
    # With Recreate an update only ends once the old pod has handed the cluster back, and can then take its rights.
    containers, more = [_scaler_container(scaler, region)], {**_volumes(scaler), **placement}
    return _deployment(keys.SCALER, containers, more, replicas=1, strategy={"type": "Recreate"})


def _deployment(name: str, containers: Sequence[Manifest], more_of_pod: Manifest, **rollout: object) -> Manifest:
    pod = {
        "serviceAccountName": name,
        "priorityClassName": "system-cluster-critical",
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": list(containers),
        **more_of_pod,
    }
    template = {"metadata": {"labels": labels_of(name)}, "spec": pod}
    spec = {"selector": {"matchLabels": labels_of(name)}, "template": template, **rollout}
    return new_object("apps/v1", "Deployment", name, name, spec=spec)


def _scaler_container(scaler: ScalerContainer, region: object) -> Manifest:
    # No readiness probe, which could hold back the autoscaler, and no CPU limit, which would slow a drain.
    resources = {"requests": {"cpu": "50m", "memory": "200Mi"}, "limits": {"memory": "1Gi"}}
    container = _container("scaler", scaler, region)
    own_address = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
    # Patient, since a restart in the middle of an interruption costs more than a slow answer.
    probe = {"initialDelaySeconds": 30, "periodSeconds": 15, "timeoutSeconds": 5, "failureThreshold": 4}
    # The whole folder: the kubelet does not update a file that is mounted by itself.
    mount = {"name": "prices", "mountPath": PRICE_FOLDER, "readOnly": True}
    return {
        **container,
        "env": [*container["env"], own_address],
        "ports": [{"name": "scaler-metrics", "containerPort": keys.SCALER_PORT}],
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": keys.SCALER_PORT}, **probe},
        "resources": resources,
        **({"volumeMounts": [mount]} if scaler.mounts_prices else {}),
    }


def _volumes(scaler: ScalerContainer | None) -> Manifest:
    # Optional, or without it the autoscaler's container could not start either.
    prices = {"name": "prices", "configMap": {"name": PRICE_CONFIG_MAP, "optional": True}}
    return {"volumes": [prices]} if scaler and scaler.mounts_prices else {}


def _container(name: str, container: Container, region: object) -> Manifest:
    # Pods cannot reach the instance metadata service to ask for the region.
    environment = [{"name": variable, "value": region} for variable in ("AWS_REGION", "AWS_DEFAULT_REGION")]
    return {
        "name": name,
        "image": container.image,
        "args": container.args,
        "env": environment,
        "securityContext": _CONFINED,
    }
