"""A resource that does nothing until it is deleted, between a cluster's nodes and its control plane.

A resource hook would need `pulumi destroy --run-program`. Every stack's state holds the path of this module and the
name LeftoversProvider, and the inputs below: none of them may change.
"""

import sys
from collections.abc import Sequence
from typing import Any

import pulumi
from pulumi import dynamic

_INPUTS = ("name", "arn", "vpc_id", "security_group_id", "owns_vpc", "system_nodes", "profile", "role_arn")


class InTheWay(Exception):
    """Leftovers that the destroy would wait for in vain."""


class LeftoversProvider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        return dynamic.CreateResult(props["name"], props)

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.DiffResult:
        """The pickled provider is no input: its bytes differ between versions of Python."""
        changed = [key for key in _INPUTS if _olds.get(key) != _news.get(key)]
        return dynamic.DiffResult(changes=bool(changed), replaces=[key for key in changed if key == "arn"])

    def update(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(_news)

    def delete(self, _id: str, _props: dict[str, Any]) -> None:
        # Only a destroy needs boto3, which would add a quarter of a second to every program.
        from eks_spot.aws.leftovers import ClusterSite
        from eks_spot.aws.leftovers_report import clear_up

        report = clear_up(ClusterSite(**{key: _props[key] for key in _INPUTS if key in _props}))
        if report.notes:
            # Pulumi shows what a dynamic provider prints. Its log has no engine to go to here.
            sys.stderr.write(f"{report.notes}\n")
        if report.obstacles:
            raise InTheWay(report.obstacles)


class Leftovers(dynamic.Resource, module="eks-spot", name="Leftovers"):
    """Every node must depend on it. `after` is all that must outlast the nodes."""

    def __init__(
        self,
        name: str,
        *,
        cluster_name: pulumi.Input[str],
        cluster_arn: pulumi.Input[str],
        vpc_id: pulumi.Input[str],
        security_group_id: pulumi.Input[str],
        owns_vpc: bool,
        system_nodes: str,
        profile: pulumi.Input[str | None],
        role_arn: pulumi.Input[str] | None,
        after: Sequence[pulumi.Resource],
        parent: pulumi.Resource,
    ) -> None:
        values = (cluster_name, cluster_arn, vpc_id, security_group_id, owns_vpc, system_nodes, profile, role_arn)
        opts = pulumi.ResourceOptions(parent=parent, depends_on=list(after))
        super().__init__(LeftoversProvider(), name, dict(zip(_INPUTS, values, strict=True)), opts)
