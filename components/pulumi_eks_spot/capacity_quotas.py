"""What holds the autoscaler to the pools' limits: a quota for each, or else totals for the cluster."""

from collections.abc import Sequence

import pulumi
import pulumi_kubernetes as k8s

from eks_spot import manifests
from eks_spot.manifests import Quotas
from eks_spot.model import keys
from eks_spot.model.capacity_quotas import quota_resources
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.pool_registry import PoolEntry, PoolRegistry


class PoolQuotas:
    """They are the autoscaler's children, and wait for no pool, so that either may depend on the other."""

    def __init__(
        self, name: str, choice: Quotas, pools: PoolRegistry, provider: pulumi.ProviderResource, parent: pulumi.Resource
    ) -> None:
        self.definitions: list[pulumi.Resource] = []
        self.by_pool: dict[str, k8s.apiextensions.CustomResource] = {}
        self._name, self._options = name, pulumi.ResourceOptions(parent=parent, provider=provider)
        if choice is Quotas.INSTALL:
            manifest = manifests.quota_definition()
            definition = k8s.apiextensions.v1.CustomResourceDefinition(
                f"{self._name}-quotas", metadata=manifest["metadata"], spec=manifest["spec"], opts=self._options
            )
            self.definitions.append(definition)
        if choice is not Quotas.OFF:
            pools.for_each(self._declare_for)

    def _declare_for(self, pool: str, entry: pulumi.Input[PoolEntry]) -> None:
        manifest = manifests.quota(pool, derive(lambda known: quota_resources(known.limits.size), entry))
        self.by_pool[pool] = k8s.apiextensions.CustomResource(
            f"{self._name}-{pool}",
            api_version=manifest["apiVersion"],
            kind=manifest["kind"],
            metadata=manifest["metadata"],
            spec=manifest["spec"],
            opts=self._options.merge(pulumi.ResourceOptions(depends_on=self.definitions)),
        )


def total_flags(system_vcpus: int, pools: Sequence[PoolEntry]) -> dict[str, str]:
    """For an autoscaler without quotas, on a cluster whose every node is a system node or one of these pools'."""
    flags = {}
    if any(pool.limits.vcpus for pool in pools):
        flags["cores-total"] = f"0:{system_vcpus + sum(int(pool.largest.vcpus) for pool in pools)}"
    if any(pool.limits.gpus for pool in pools):
        flags["gpu-total"] = f"{keys.ACCELERATOR}:0:{sum(int(pool.largest.gpus) for pool in pools)}"
    return flags
