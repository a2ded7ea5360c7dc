"""Rules about the Cluster Autoscaler's own pod."""

from collections.abc import Iterator

from eks_spot.rules.autoscaler import (
    AUTOSCALER_ON_SPOT,
    AUTOSCALER_VERSION,
    BY_PRICE,
    KEEP_OFF_SPOT,
    PRICE_EXPANDER,
    minor_of,
    other_version,
)
from eks_spot.rules.mistake import Fault, NotChecked
from pulumi_eks_spot_policies.reading.autoscalers import Autoscaler, read_autoscaler
from pulumi_eks_spot_policies.reading.kubernetes import way_onto_spot
from pulumi_eks_spot_policies.resources import Resource, Stack
from pulumi_eks_spot_policies.rule import Rule


def price_expander(autoscaler: Autoscaler) -> Iterator[Fault]:
    if "price" in autoscaler.expanders and autoscaler.flag("cloud-provider", "aws") == "aws":
        yield BY_PRICE


def autoscaler_version(autoscaler: Autoscaler, stack: Stack) -> Iterator[Fault]:
    if (cluster := _cluster_of(autoscaler, stack)) is None:
        return
    if not (version := cluster.setting("version").text()):
        raise NotChecked(f"{cluster.name} leaves its version to EKS")
    if autoscaler.container is None and not minor_of(autoscaler.tag):
        problem = "leaves its image to the chart, whatever the cluster's version"
        yield Fault(problem, f"set image.tag to a v{version} release")
    else:
        yield from other_version(autoscaler.tag, version)


def autoscaler_on_spot(autoscaler: Autoscaler, stack: Stack) -> Iterator[Fault]:
    if way := way_onto_spot(autoscaler.pod, stack):
        yield Fault(way, KEEP_OFF_SPOT)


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
        PRICE_EXPANDER,
        read=read_autoscaler,
        check=price_expander,
    ),
    Rule(
        AUTOSCALER_VERSION,
        read=read_autoscaler,
        check=autoscaler_version,
        needs_stack=True,
    ),
    Rule(
        AUTOSCALER_ON_SPOT,
        read=read_autoscaler,
        check=autoscaler_on_spot,
        needs_stack=True,
    ),
)
