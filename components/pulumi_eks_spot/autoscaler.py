"""ClusterAutoscaler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s
from msgspec.structs import replace

from eks_spot import manifests
from eks_spot.model import keys
from eks_spot.model.settings import Mode, Preset
from eks_spot.ranking import priorities_text, static_ranking
from pulumi_eks_spot.arguments import check_name, check_whole_number
from pulumi_eks_spot.iam import pod_role
from pulumi_eks_spot.image import build_image, require_docker
from pulumi_eks_spot.node_kinds import real_group_name
from pulumi_eks_spot.pool_registry import PoolEntry
from pulumi_eks_spot.scaler import Scaler
from pulumi_eks_spot.system_nodes import SYSTEM_NODE_COUNT

if TYPE_CHECKING:
    from pulumi_eks_spot.cluster import SpotCluster

_CLASSES: Mapping[str, Callable[..., pulumi.CustomResource]] = {
    "ClusterRole": k8s.rbac.v1.ClusterRole,
    "ClusterRoleBinding": k8s.rbac.v1.ClusterRoleBinding,
    "ConfigMap": k8s.core.v1.ConfigMap,
    "Deployment": k8s.apps.v1.Deployment,
    "Lease": k8s.coordination.v1.Lease,
    "PodDisruptionBudget": k8s.policy.v1.PodDisruptionBudget,
    "Role": k8s.rbac.v1.Role,
    "RoleBinding": k8s.rbac.v1.RoleBinding,
    "ServiceAccount": k8s.core.v1.ServiceAccount,
}
_PARAMETERS = {"apiVersion": "api_version", "roleRef": "role_ref"}


class ClusterAutoscaler(pulumi.ComponentResource):
    """The Cluster Autoscaler with the priority expander, and the scaler beside it.

    A SpotCluster makes its own, unless it is given `autoscaler=False`.

    :param autoscaler_image: By default, the release that matches the cluster's version.
    :param max_nodes_total: By default, the system nodes plus each pool's `max_nodes`. 0 is no limit.
    """

    def __init__(
        self,
        name: str,
        *,
        cluster: SpotCluster,
        scaler: Scaler | None = None,
        autoscaler_image: pulumi.Input[str] | None = None,
        max_nodes_total: int | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        scaler = scaler or Scaler()
        check_name(name, longest=48)
        if max_nodes_total is not None:
            check_whole_number("max_nodes_total", max_nodes_total, 0, 1_000_000)
        autoscaler_image = autoscaler_image or manifests.autoscaler_image(cluster.kubernetes_version)
        if scaler.builds_image and not cluster.docker_checked:
            require_docker()
        super().__init__("eks-spot:index:ClusterAutoscaler", name, None, cluster.options_for_dependent(opts))
        self._resource_name, mode, preset = name, Mode(scaler.mode), Preset(scaler.preset)
        child = pulumi.ResourceOptions(parent=self)

        granted = pod_role(
            name,
            cluster_name=cluster.cluster_name,
            service_account=keys.AUTOSCALER,
            partition=cluster.partition,
            parent=self,
        )
        self.role = granted.role
        document = cluster.cluster_name.apply(lambda cluster_name: manifests.iam_policy(cluster_name, mode))
        policy = aws.iam.RolePolicy(name, role=self.role.id, policy=pulumi.Output.json_dumps(document), opts=child)

        self._kubernetes = cluster.system_provider
        access = [self._declare(each) for each in manifests.access(cluster.kubernetes_version, mode)]
        records = [self._declare(each) for each in manifests.records(mode)]
        facts = pulumi.Output.all(cluster_name=cluster.cluster_name, pools=cluster.pools.when_complete())
        self.static_priorities = facts.apply(lambda known: _static_priorities(**known))
        self.priority_config_map = self._priority_config_map(mode, access)

        def arguments(cluster_name: str, pools: Sequence[PoolEntry]) -> list[str]:
            every_node = SYSTEM_NODE_COUNT + sum(pool.max_nodes for pool in pools)
            return manifests.autoscaler_args(
                cluster_name, mode, every_node if max_nodes_total is None else max_nodes_total
            )

        sidecar = None
        if mode is not Mode.OFF:
            sidecar = manifests.Container(
                scaler.image or build_image(name, cluster.system_architecture, self),
                cluster.cluster_name.apply(lambda cluster_name: manifests.scaler_args(cluster_name, mode, preset)),
            )
        autoscaler = manifests.Container(autoscaler_image, facts.apply(lambda known: arguments(**known)))
        needed = [*access, *records, self.priority_config_map, policy, *granted.grants, cluster.addons["coredns"]]
        self.deployment = self._declare(manifests.deployment(cluster.region, autoscaler, sidecar), depends_on=needed)
        self._declare(manifests.disruption_budget())
        self.register_outputs({"role_arn": self.role.arn})

    def _priority_config_map(self, mode: Mode, access: Sequence[pulumi.Resource]) -> pulumi.CustomResource:
        manifest = manifests.priority_config_map(self.static_priorities)
        if mode is Mode.ON:
            return self._declare(manifest, depends_on=access, ignore_changes=["data"])
        # Takes the text back from an earlier scaler, once that has lost the right to write it.
        manifest["metadata"]["annotations"] = {"pulumi.com/patchForce": "true"}
        return self._declare(manifest, depends_on=access)

    def _declare(self, manifest: manifests.Manifest, **options: Any) -> pulumi.CustomResource:
        name = f"{self._resource_name}-{manifest['metadata']['name']}".removesuffix(f"-{keys.AUTOSCALER}")
        return _CLASSES[manifest["kind"]](
            name,
            **{_PARAMETERS.get(key, key): value for key, value in manifest.items()},
            opts=pulumi.ResourceOptions(parent=self, provider=self._kubernetes, **options),
        )


def _static_priorities(cluster_name: str, pools: Sequence[PoolEntry]) -> str:
    groups = (replace(group, name=real_group_name(group.name, cluster_name)) for pool in pools for group in pool.groups)
    return priorities_text(static_ranking(groups))
