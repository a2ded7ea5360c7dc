"""A new project's program, which needs no cloud. Its Deployment breaks the rule no-requests."""

import pulumi
import pulumi_kubernetes as k8s

import pulumi_eks_spot
from pulumi_eks_spot import placement

labels = {"app": "web"}
template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}}
k8s.apps.v1.Deployment(
    "web",
    spec={"selector": {"matchLabels": labels}, "template": placement.one_per_node(labels).apply(template)},
    opts=pulumi.ResourceOptions(provider=k8s.Provider("files", kubeconfig="", render_yaml_to_directory="rendered")),
)
pulumi.export("imported_from", pulumi_eks_spot.__file__)
