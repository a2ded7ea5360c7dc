"""What would only show once a cluster is under load."""

from collections.abc import Sequence
from contextlib import suppress

import pulumi
import pulumi_aws as aws

from eks_spot.catalog.pool_layout import PlannedGroup
from eks_spot.catalog.quotas import VcpuQuota, quotas_of
from eks_spot.model.errors import Unavailable
from eks_spot.model.groups import Market
from pulumi_eks_spot.inputs import derive
from pulumi_eks_spot.lookups import lookup_errors
from pulumi_eks_spot.pool_limits import PoolLimits

_MOST_GROUPS = 60


class PreviewWarnings:
    """Of one cluster."""

    def __init__(self, region: str, asking: pulumi.InvokeOptions) -> None:
        self._region, self._asking = region, asking
        self._groups = 0
        self._quotas: dict[VcpuQuota, float | None] = {}

    def note_pool(
        self, groups: Sequence[PlannedGroup], limits: pulumi.Input[PoolLimits], pool: pulumi.Resource
    ) -> None:
        before, self._groups = self._groups, self._groups + len(groups)
        if before <= _MOST_GROUPS < self._groups:
            pulumi.log.warn(
                f"With {groups[0].pool} the cluster has {self._groups} Auto Scaling groups, more than {_MOST_GROUPS}. "
                "The autoscaler tries each at every scale-up, and all share the account's rate of API calls. Use "
                "fewer shapes or zones, or on_demand_fallback=False where pods can wait.",
                pool,
            )
        derive(self._warn_of_quotas, [group for group in groups if group.market is Market.SPOT], limits, pool)

    def _warn_of_quotas(self, groups: Sequence[PlannedGroup], limits: PoolLimits, pool: pulumi.Resource) -> None:
        needs: dict[VcpuQuota, int] = {}
        for group in groups:
            for quota in quotas_of(group.described()):
                needs[quota] = max(needs.get(quota, 0), group.max_size(limits.size) * group.shape.vcpus)
        for quota, vcpus in sorted(needs.items()):
            if (allowed := self._allowed_by(quota)) is not None and allowed < vcpus:
                pulumi.log.warn(
                    f"{groups[0].pool} may use {vcpus} spot vCPUs, and the account's quota {quota} is {allowed:.0f}. "
                    "Beyond it spot launches fail, and pods go to on-demand or wait. Lower max_vcpus, or run: "
                    f"aws service-quotas request-service-quota-increase --region {self._region} --service-code ec2 "
                    f"--quota-code {quota.code} --desired-value {vcpus}",
                    pool,
                )

    def _allowed_by(self, quota: VcpuQuota) -> float | None:
        """None without the right to read it."""
        if quota not in self._quotas:
            self._quotas[quota] = None
            with suppress(Unavailable), lookup_errors():
                found = aws.servicequotas.get_service_quota(
                    service_code="ec2", quota_code=quota.code, opts=self._asking
                )
                self._quotas[quota] = found.value
        return self._quotas[quota]
