"""Rules about the Cluster Autoscaler's own pod."""

import re
from collections.abc import Iterator

from pulumi_eks_spot_policies.reading.autoscalers import Autoscaler, read_autoscaler
from pulumi_eks_spot_policies.reading.kubernetes import way_onto_spot
from pulumi_eks_spot_policies.resources import NotChecked, Resource, Stack
from pulumi_eks_spot_policies.rule import Rule


def price_expander(autoscaler: Autoscaler) -> Iterator[str]:
    if "price" in autoscaler.expanders and autoscaler.flag("cloud-provider", "aws") == "aws":
        yield "has --expander=price; use --expander=priority,least-waste, and a scaler to rank the groups by price"


def autoscaler_version(autoscaler: Autoscaler, stack: Stack) -> Iterator[str]:
    if (cluster := _cluster_of(autoscaler, stack)) is None:
        return
    if not (version := cluster.setting("version").text()):
        raise NotChecked(f"{cluster.name} leaves its version to EKS")
    if minor := re.match(r"v?(1\.\d+)(?!\d)", autoscaler.tag):
        if minor[1] != version:
            yield f"runs {autoscaler.tag} on Kubernetes {version}; use the newest v{version} release"
    elif autoscaler.container is None:
        yield f"leaves its image to the chart, whatever the cluster's version; set image.tag to a v{version} release"
    else:
        raise NotChecked("the image's tag names no version")


def autoscaler_on_spot(autoscaler: Autoscaler, stack: Stack) -> Iterator[str]:
    if way := way_onto_spot(autoscaler.pod, stack):
        yield f"{way}; give it a node selector for on-demand nodes"


def _cluster_of(autoscaler: Autoscaler, stack: Stack) -> Resource | None:
    clusters = stack.of_type("aws:eks/cluster:Cluster")
    if len(clusters) < 2:
        return next(iter(clusters), None)
    for cluster in clusters:
        if cluster.setting("name").text() == autoscaler.cluster:
            return cluster
    raise NotChecked("its discovery tags name none of the stack's clusters")


RULES = (
    Rule(
        id="price-expander",
        finds="`--expander=price`",
        reason="The autoscaler has no prices for AWS, and exits at start-up.",
        read=read_autoscaler,
        check=price_expander,
        mandatory=True,
    ),
    Rule(
        id="autoscaler-version",
        finds="A minor version other than the cluster's",
        reason="Each release embeds one version's scheduler, and another may add no node while it looks healthy.",
        read=read_autoscaler,
        check=autoscaler_version,
        needs_stack=True,
    ),
    Rule(
        id="autoscaler-on-spot",
        finds="An autoscaler that may run on a spot node",
        reason="When its node is reclaimed, nothing is left to add the node that it needs.",
        read=read_autoscaler,
        check=autoscaler_on_spot,
        needs_stack=True,
    ),
)
