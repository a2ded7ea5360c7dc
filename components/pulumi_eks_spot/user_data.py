"""The user data with which an Amazon Linux 2023 node joins."""

import json

from pulumi_eks_spot.node_kinds import NodeKind


def user_data(kind: NodeKind, cluster_name: str, endpoint: str, certificate_authority: str, service_cidr: str) -> str:
    flags = ["--node-labels=" + ",".join(f"{key}={value}" for key, value in sorted(kind.labels.items()))]
    if kind.taints:
        taints = (f"{taint.key}={taint.value}:{taint.effect}" for taint in kind.taints)
        flags.append("--register-with-taints=" + ",".join(sorted(taints)))
    node_config = {
        "apiVersion": "node.eks.aws/v1alpha1",
        "kind": "NodeConfig",
        "spec": {
            "cluster": {
                "name": cluster_name,
                "apiServerEndpoint": endpoint,
                "certificateAuthority": certificate_authority,
                "cidr": service_cidr,
            },
            "kubelet": {
                # Both: nodeadm would otherwise reserve memory by each type's own pod limit, whatever maxPods says.
                "config": {
                    "maxPods": kind.allocatable.pods,
                    "kubeReserved": kind.shape.kube_reserved(kind.settings.max_pods).quantities(),
                },
                "flags": flags,
            },
        },
    }
    return (
        "MIME-Version: 1.0\n"
        'Content-Type: multipart/mixed; boundary="PART"\n\n'
        "--PART\n"
        "Content-Type: application/node.eks.aws\n\n"
        f"{json.dumps(node_config, indent=2)}\n\n"
        "--PART--\n"
    )
