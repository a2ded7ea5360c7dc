"""The Kubernetes objects and the IAM policy of the Cluster Autoscaler and its scaler, as plain data.

Parameters typed `object` are only placed in the result, so they may be Pulumi outputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from eks_spot.model import keys
from eks_spot.model.errors import BadInput, listed
from eks_spot.model.settings import Mode, Preset

Manifest = dict[str, Any]

AUTOSCALER_RELEASES = {"1.32": "1.32.7", "1.33": "1.33.6", "1.34": "1.34.5", "1.35": "1.35.2", "1.36": "1.36.1"}
"""By Kubernetes version. The autoscaler embeds that version's scheduler, so the minors must match."""

SYSTEM_PLACEMENT: Manifest = {
    "nodeSelector": {keys.SYSTEM_LABEL: "true"},
    "tolerations": [{"key": keys.SYSTEM_TAINT, "operator": "Exists"}],
}

_LABELS = {"app.kubernetes.io/name": keys.AUTOSCALER}
_RBAC = "rbac.authorization.k8s.io"
_READ = ("get", "list", "watch")
_CONFINED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "readOnlyRootFilesystem": True,
}


@dataclass(frozen=True, slots=True)
class Container:
    image: object
    args: object


def autoscaler_image(kubernetes_version: str) -> str:
    if kubernetes_version not in AUTOSCALER_RELEASES:
        raise BadInput(
            f"kubernetes_version is {kubernetes_version!r}, and this release knows a Cluster Autoscaler only for "
            f"{listed(AUTOSCALER_RELEASES)}; give autoscaler_image with a v{kubernetes_version} tag"
        )
    return f"registry.k8s.io/autoscaling/cluster-autoscaler:v{AUTOSCALER_RELEASES[kubernetes_version]}"


def autoscaler_args(cluster: str, mode: Mode, max_nodes_total: int) -> list[str]:
    args = [
        "--cloud-provider=aws",
        f"--namespace={keys.NAMESPACE}",
        f"--node-group-auto-discovery=asg:tag={keys.ENABLED_TAG},{keys.cluster_tag(cluster)}",
        "--expander=priority,least-waste",
        f"--max-nodes-total={max_nodes_total}",
    ]
    if mode is Mode.ON:
        args += [
            # Together these confine it to empty nodes. Utilisation thresholds would not.
            "--max-drain-parallelism=0",
            "--max-bulk-soft-taint-count=0",
            # Time for the scaler to rank the groups for a new pod.
            "--new-pod-scale-up-delay=5s",
        ]
    return args


def scaler_args(cluster: str, mode: Mode, preset: Preset) -> list[str]:
    return ["run", f"--cluster={cluster}", f"--mode={mode}", f"--preset={preset}"]


def access(kubernetes_version: str, mode: Mode) -> list[Manifest]:
    """The service account that both containers share, and its rights."""
    subjects = [{"kind": "ServiceAccount", "name": keys.AUTOSCALER, "namespace": keys.NAMESPACE}]
    objects = [_object("v1", "ServiceAccount", keys.AUTOSCALER)]
    for kind, rules in [("ClusterRole", _cluster_rules(kubernetes_version, mode)), ("Role", _namespace_rules(mode))]:
        role = {"apiGroup": _RBAC, "kind": kind, "name": keys.AUTOSCALER}
        objects += [
            _object(f"{_RBAC}/v1", kind, keys.AUTOSCALER, rules=rules),
            _object(f"{_RBAC}/v1", f"{kind}Binding", keys.AUTOSCALER, roleRef=role, subjects=subjects),
        ]
    return objects


def records(mode: Mode) -> list[Manifest]:
    """Objects that the containers fill in. They are declared, empty, so that they go when the stack does."""
    leases = [keys.AUTOSCALER] if mode is Mode.OFF else [keys.AUTOSCALER, keys.SCALER_LEASE]
    state = [] if mode is Mode.OFF else [_object("v1", "ConfigMap", keys.STATE_CONFIG_MAP)]
    return [*(_object("coordination.k8s.io/v1", "Lease", name) for name in leases), *state]


def priority_config_map(text: object) -> Manifest:
    return _object("v1", "ConfigMap", keys.PRIORITY_CONFIG_MAP, data={keys.PRIORITY_KEY: text})


def disruption_budget() -> Manifest:
    # A crashing scaler makes both pods unready, which must not stop AWS from rolling the system nodes.
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": _LABELS}, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    return _object("policy/v1", "PodDisruptionBudget", keys.AUTOSCALER, spec=spec)


def deployment(region: object, autoscaler: Container, scaler: Container | None) -> Manifest:
    # Pods cannot reach the instance metadata service to ask for the region.
    environment = [{"name": name, "value": region} for name in ("AWS_REGION", "AWS_DEFAULT_REGION")]
    containers = [
        {
            "name": keys.AUTOSCALER,
            "image": autoscaler.image,
            "command": ["/cluster-autoscaler"],
            "args": autoscaler.args,
            "env": environment,
            "ports": [{"name": "metrics", "containerPort": 8085}],
            "livenessProbe": {"httpGet": {"path": "/health-check", "port": 8085}, "initialDelaySeconds": 30},
            "resources": {"requests": {"cpu": "100m", "memory": "600Mi"}},
            "securityContext": _CONFINED,
        }
    ]
    if scaler:
        # No readiness probe, which could hold back the autoscaler, and no CPU limit, which would slow a drain.
        containers.append(
            {
                "name": "scaler",
                "image": scaler.image,
                "args": scaler.args,
                "env": environment,
                "resources": {"requests": {"cpu": "50m", "memory": "200Mi"}, "limits": {"memory": "1Gi"}},
                "securityContext": _CONFINED,
            }
        )
    # Soft, since a rollout puts a third pod on the two system nodes.
    spread = {
        "maxSkew": 1,
        "topologyKey": keys.HOSTNAME_LABEL,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": _LABELS},
        "matchLabelKeys": ["pod-template-hash"],
    }
    pod = {
        "serviceAccountName": keys.AUTOSCALER,
        "priorityClassName": "system-cluster-critical",
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
        "topologySpreadConstraints": [spread],
        "containers": containers,
        **SYSTEM_PLACEMENT,
    }
    spec = {
        "replicas": 2,
        "selector": {"matchLabels": _LABELS},
        # A bad image leaves the old pods running. With no readiness probe, a crash takes a moment to show.
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "minReadySeconds": 15,
        "template": {"metadata": {"labels": _LABELS}, "spec": pod},
    }
    return _object("apps/v1", "Deployment", keys.AUTOSCALER, spec=spec)


def iam_policy(cluster: str, mode: Mode) -> Manifest:
    # AWS cannot narrow these to some resources.
    reading = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeAutoScalingInstances",
        "autoscaling:DescribeLaunchConfigurations",
        "autoscaling:DescribeScalingActivities",
        "autoscaling:DescribeTags",
        "ec2:DescribeImages",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeLaunchTemplateVersions",
        "ec2:GetInstanceTypesFromInstanceRequirements",
        "eks:DescribeNodegroup",
        *([] if mode is Mode.OFF else ["ec2:DescribeSpotPriceHistory", "pricing:GetProducts"]),
    ]
    resizing = {
        "Effect": "Allow",
        "Action": ["autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup"],
        "Resource": "*",
        "Condition": {"StringEquals": {f"aws:ResourceTag/{keys.cluster_tag(cluster)}": "owned"}},
    }
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": reading, "Resource": "*"}, resizing]}


def _cluster_rules(kubernetes_version: str, mode: Mode) -> list[Manifest]:
    core = ["namespaces", "pods", "services", "replicationcontrollers", "persistentvolumeclaims", "persistentvolumes"]
    storage = ["storageclasses", "csinodes", "csidrivers", "csistoragecapacities", "volumeattachments"]
    rules = [
        _rule("", core, _READ),
        _rule("", ["nodes"], [*_READ, "update", *(["patch"] if mode is Mode.ON else [])]),
        _rule("", ["pods/eviction"], ["create"]),
        _rule("", ["events"], ["create", "patch"]),
        _rule("apps", ["statefulsets", "replicasets", "daemonsets"], _READ),
        _rule("batch", ["jobs"], _READ),
        _rule("policy", ["poddisruptionbudgets"], _READ),
        _rule("storage.k8s.io", storage, _READ),
    ]
    # From 1.35 it never starts its loop without these, yet reports itself healthy. 1.34 is where they became stable.
    if int(kubernetes_version.split(".")[1]) >= 34:
        rules.append(_rule("resource.k8s.io", ["deviceclasses", "resourceslices", "resourceclaims"], _READ))
    return rules


def _namespace_rules(mode: Mode) -> list[Manifest]:
    rules = [
        _rule("", ["configmaps"], ["create", *_READ]),
        _rule("", ["configmaps"], ["update", "delete"], "cluster-autoscaler-status"),
        _rule("coordination.k8s.io", ["leases"], ["create"]),
        _rule("coordination.k8s.io", ["leases"], ["get", "update"], keys.AUTOSCALER),
    ]
    if mode is not Mode.OFF:
        rules.append(_rule("coordination.k8s.io", ["leases"], ["get", "patch"], keys.SCALER_LEASE))
    if mode is Mode.ON:
        rules.append(_rule("", ["configmaps"], ["patch"], keys.PRIORITY_CONFIG_MAP, keys.STATE_CONFIG_MAP))
    return rules


def _rule(group: str, resources: Sequence[str], verbs: Sequence[str], *names: str) -> Manifest:
    rule = {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)}
    return {**rule, "resourceNames": list(names)} if names else rule


def _object(api_version: str, kind: str, name: str, **body: object) -> Manifest:
    place = {} if kind.startswith("Cluster") else {"namespace": keys.NAMESPACE}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **place, "labels": _LABELS}, **body}
