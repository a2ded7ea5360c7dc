"""NVIDIA's device plugin. EKS's GPU image has the drivers, but without this a node offers no GPU."""

import pulumi
import pulumi_kubernetes as k8s

from eks_spot.model import keys

_IMAGE = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"
_SOCKETS = "/var/lib/kubelet/device-plugins"


def nvidia_device_plugin(pool: str, opts: pulumi.ResourceOptions) -> k8s.apps.v1.DaemonSet:
    labels = {"app.kubernetes.io/name": "nvidia-device-plugin", "app.kubernetes.io/instance": pool}
    container: k8s.core.v1.ContainerArgsDict = {
        "name": "nvidia-device-plugin",
        "image": _IMAGE,
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
        "security_context": {"allow_privilege_escalation": False, "capabilities": {"drop": ["ALL"]}},
        "volume_mounts": [{"name": "sockets", "mount_path": _SOCKETS}],
    }
    pod: k8s.core.v1.PodSpecArgsDict = {
        "node_selector": {keys.POOL_LABEL: pool, keys.ACCELERATOR_LABEL: keys.ACCELERATOR},
        "tolerations": [{"operator": "Exists"}],
        "priority_class_name": "system-node-critical",
        "containers": [container],
        "volumes": [{"name": "sockets", "host_path": {"path": _SOCKETS}}],
    }
    return k8s.apps.v1.DaemonSet(
        f"{pool}-nvidia-device-plugin".lower().replace("_", "-"),
        # The pool starts with no node to wait for.
        metadata={"namespace": keys.NAMESPACE, "annotations": {"pulumi.com/skipAwait": "true"}},
        spec={"selector": {"match_labels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        opts=opts,
    )
